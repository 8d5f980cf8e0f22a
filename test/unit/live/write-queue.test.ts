import { expect, test } from "bun:test";
import { Reconciler } from "../../../agent/base/reconciler.ts";
import { PODS } from "../../../agent/base/resources.ts";
import { fakeSinks, ok, refusal } from "./fake-sinks.ts";

const named = (name) => () => ({ verb: "patch", resource: PODS, name });
const mostInASecond = (calls) =>
  Math.max(...calls.map(({ at }) => calls.filter((other) => other.at >= at && other.at < at + 1000).length));

test("no second holds more than five writes of progress, or 25 of any kind", async () => {
  const { queue, clock, calls } = fakeSinks();
  for (let i = 0; i < 100; i++) for (const lane of ["progress", "event"]) queue.submit(lane, named(lane));
  await clock.advanceAsync(30_000);
  expect(calls).toHaveLength(200);
  expect(mostInASecond(calls.filter(({ name }) => name === "progress"))).toBe(5);
  expect(mostInASecond(calls)).toBe(25);
  expect(clock.pending).toBe(0);
});

test("a finding passes all the progress that waits", async () => {
  const { queue, clock, calls } = fakeSinks();
  for (let i = 0; i < 50; i++) queue.submit("progress", named("progress"));
  await clock.advanceAsync(300);
  await queue.submit("finding", named("finding"));
  expect(calls.at(-1)).toMatchObject({ name: "finding", at: 300 });
});

test("a turn with nothing to send is not spent", async () => {
  const { queue, clock, calls } = fakeSinks();
  for (let i = 0; i < 50; i++) expect(await queue.submit("progress", () => undefined)).toBeUndefined();
  await queue.submit("progress", named("real"));
  expect([calls.length, clock.now()]).toEqual([1, 0]);
});

test("a write that throws when its turn comes troubles its own sender alone, who backs off", async () => {
  const { queue, clock, calls } = fakeSinks();
  const faults = [];
  for (let i = 0; i < 10; i++) queue.submit("progress", named("before"));
  new Reconciler({ clock, onFault: (error) => faults.push(error) }, () =>
    queue.submit("progress", () => null.name),
  ).trigger();
  queue.submit("progress", named("after"));
  await clock.advanceAsync(60_000);
  expect(calls.at(-1).name).toBe("after");
  expect(faults.length).toBeWithin(2, 15);
});

test.each([
  ["a 429 holds back every write until Retry-After", { retryAfterSeconds: 7 }, [7000, 7300]],
  [
    "a disruption budget's 429 holds back no other",
    { retryAfterSeconds: 7, causes: [{ reason: "DisruptionBudget" }] },
    [0, 0],
  ],
])("%s", async (_, details, [earliest, latest]) => {
  const { queue, clock, calls } = fakeSinks(({ name }) => (name === "first" ? refusal(429, details) : ok()));
  await queue.submit("finding", named("first"));
  queue.submit("finding", named("second"));
  await clock.advanceAsync(10_000);
  expect(calls[1].at).toBeWithin(earliest, latest + 1);
});
