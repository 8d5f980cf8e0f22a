import { expect, test } from "bun:test";
import { MINUTE } from "../../../agent/base/clock.ts";
import { UsageWriter } from "../../../agent/node/sinks/usage-writer.ts";
import { fakeSinks, ok, refusal, stateOf } from "./fake-sinks.ts";

const USAGE = { version: 1, containers: [], pod: {}, template: "etl", step: "load", succeeded: true };

/** `denied` holds verbs: `patch` annotates the pod, and `create` makes the Event. */
function rig(denied, status = 403) {
  const stored = [];
  const { sinks, clock, calls } = fakeSinks(({ verb }) => {
    if (denied.includes(verb)) return refusal(status);
    stored.push(verb);
    return ok();
  });
  const writer = new UsageWriter(sinks);
  return { clock, calls, stored, write: (name) => writer.write(stateOf(name), USAGE) };
}

test("usage that could be written nowhere is written once the rights are back", async () => {
  const denied = ["patch", "create"];
  const { clock, stored, write } = rig(denied);
  write("a");
  await clock.advanceAsync(2 * MINUTE);
  denied.length = 0;
  await clock.advanceAsync(3 * MINUTE);
  expect(stored).toEqual(["create", "patch"]);
});

test.each(["patch", "create"])("usage that is stored one way does not wait for the right to %s", async (verb) => {
  const { clock, calls, stored, write } = rig([verb]);
  write("a");
  await clock.advanceAsync(10 * MINUTE);
  expect([calls.length, stored.length]).toEqual([2, 1]);
});

test("steps that wait for a right ask for it together, and give up in the end", async () => {
  const { clock, calls, write } = rig(["patch", "create"]);
  for (let step = 0; step < 100; step += 1) write(`s${step}`);
  await clock.advanceAsync(60 * MINUTE);
  expect(calls.filter(({ verb, at }) => verb === "create" && at > MINUTE).length).toBeWithin(1, 50);
  expect(calls.at(-1).at).toBeLessThanOrEqual(10 * MINUTE);
});

test("a webhook that fails each update of a pod does not hold up the Event", async () => {
  const { clock, calls, stored, write } = rig(["patch"], 500);
  write("a");
  await clock.advanceAsync(MINUTE);
  expect(stored).toEqual(["create"]);
  await clock.advanceAsync(60 * MINUTE);
  expect(calls.at(-1).at).toBeLessThanOrEqual(10 * MINUTE);
});

test("usage outlasts an hour in which no write succeeds", async () => {
  const failing = ["patch", "create"];
  const { clock, stored, write } = rig(failing, 503);
  write("a");
  await clock.advanceAsync(60 * MINUTE);
  failing.length = 0;
  await clock.advanceAsync(MINUTE);
  expect(stored.sort()).toEqual(["create", "patch"]);
});
