import { expect, test } from "bun:test";
import { ProgressSender } from "../../../agent/node/sinks/progress/progress-sender.ts";
import { ProgressRate } from "../../../agent/node/sources/progress/rate.ts";
import { ARGO, fakeSinks, ok, refusal, stateOf } from "./fake-sinks.ts";

function step(sinks, name, pod, isFromLog = false) {
  const file = { content: undefined, reads: 0, intervalMs: () => 5000, isFromLog: () => isFromLog };
  const state = stateOf(name, pod);
  const sender = new ProgressSender(sinks, state, file, undefined);
  file.read = () => {
    file.reads += 1;
    sender.value = file.content;
  };
  const write = (content) => {
    file.content = content;
    sender.noteChange();
  };
  const change = (fields) => {
    state.pod = { ...state.pod, ...fields };
    sender.reconciler.trigger();
  };
  return { file, state, write, change };
}

const sent = ({ body }) => body.progress ?? Object.values(body.metadata.annotations)[0];
const patches = (calls) => calls.filter(({ verb }) => verb === "patch");
const executors = (fields, owner = "uid-flow") => ({
  metadata: { uid: "r", labels: { "workflows.argoproj.io/workflow": "flow" }, ownerReferences: [{ uid: owner }] },
  ...fields,
});

test("the first change goes at once, a burst is read and sent once, and then nothing is left running", async () => {
  const { sinks, clock, calls } = fakeSinks();
  const { file, write } = step(sinks, "a");
  for (let i = 1; i <= 40; i++) {
    write(`${i}/40`);
    await clock.advanceAsync(100);
  }
  await clock.advanceAsync(60_000);
  expect(calls.map((call) => [call.at, sent(call)])).toEqual([
    [0, "1/40"],
    [5000, "40/40"],
  ]);
  expect([file.reads, clock.pending]).toEqual([2, 0]);
});

test("pods that go while they wait for their turn cost no write", async () => {
  const { sinks, clock, calls } = fakeSinks();
  const steps = Array.from({ length: 50 }, (_, i) => step(sinks, `p${i}`));
  for (const { write } of steps) write("1/2");
  await clock.advanceAsync(500);
  for (const { state } of steps) state.gone = true;
  await clock.advanceAsync(60_000);
  expect(calls).toHaveLength(5);
});

test.each(["get", "patch"])("a step that ends while %s is forbidden has its last value sent later", async (denied) => {
  const { sinks, clock, calls } = fakeSinks(({ verb, resource }) =>
    resource.plural !== "pods" && verb === denied && clock.now() < 200_000 ? refusal(403) : ok(executors()),
  );
  const { write, change } = step(sinks, "a", ARGO);
  write("8/9");
  change({ phase: "Succeeded" });
  await clock.advanceAsync(600_000);
  expect(patches(calls).filter(({ at }) => at >= 200_000)).toMatchObject([
    { name: "flow-1", body: { progress: "8/9" } },
  ]);
  expect(clock.pending).toBe(0);
});

test("110 busy pods take even turns, and a quiet pod's change waits for none of them", async () => {
  const { sinks, clock, calls } = fakeSinks();
  const steps = Array.from({ length: 110 }, (_, i) => step(sinks, `p${i}`));
  const quiet = step(sinks, "quiet");
  for (let second = 1; second <= 110; second++) {
    for (const { write } of steps) write(`${second}/999`);
    if (second === 60) quiet.write("1/2");
    await clock.advanceAsync(1000);
  }
  const counts = steps.map((_, i) => calls.filter(({ name }) => name === `p${i}`).length);
  expect(Math.max(...counts) - Math.min(...counts)).toBeLessThanOrEqual(2);
  expect(Math.min(...counts)).toBeGreaterThanOrEqual(4);
  expect(calls.find(({ name }) => name === "quiet").at).toBeLessThanOrEqual(60_000);
});

test("an older value that Argo's executor writes over ours is put right", async () => {
  let progress = "0/9";
  const { sinks, clock, calls } = fakeSinks(({ body }) => {
    progress = body?.progress ?? progress;
    return ok(executors({ progress }));
  });
  step(sinks, "a", ARGO).write("5/9");
  await clock.advanceAsync(2000);
  progress = "4/9";
  await clock.advanceAsync(600_000);
  expect([progress, patches(calls).length, clock.pending]).toEqual(["5/9", 2, 0]);
});

test("a value from the log, which Argo's executor cannot write over, is not read back", async () => {
  const { sinks, clock, calls } = fakeSinks(() => ok(executors()));
  step(sinks, "a", ARGO, true).write("5/9");
  await clock.advanceAsync(600_000);
  expect(calls.map(({ verb }) => verb)).toEqual(["get", "patch"]);
});

test("pods that wait for the budget are written in batches, which use all of it", async () => {
  const { sinks, clock, calls } = fakeSinks();
  for (let i = 0; i < 100; i++) {
    step(sinks, `p${i}`).write("1/2");
    await clock.advanceAsync(100);
  }
  await clock.advanceAsync(10_000);
  expect(calls).toHaveLength(100);
  expect(new Set(calls.slice(50).map(({ at }) => at)).size).toBeLessThanOrEqual(20);
});

test("a task result that does not come is not polled for, but is looked for on a change and at the end", async () => {
  const { sinks, clock, calls } = fakeSinks(({ verb }) => (verb === "get" ? refusal(404) : ok({})));
  const { write, change } = step(sinks, "a", ARGO);
  const looksAfter = async (act) => {
    const before = calls.length;
    act();
    await clock.advanceAsync(3_600_000);
    return calls.slice(before).filter(({ verb }) => verb === "get").length;
  };
  expect(await looksAfter(() => write("1/9"))).toBe(7);
  expect(await looksAfter(() => write("2/9"))).toBe(1);
  expect(await looksAfter(() => change({ phase: "Succeeded" }))).toBe(1);
  expect(clock.pending).toBe(0);
});

test("a task result of another workflow is never patched", async () => {
  const { sinks, clock, calls } = fakeSinks(() => ok(executors({}, "uid-of-another")));
  step(sinks, "a", ARGO).write("5/9");
  await clock.advanceAsync(600_000);
  expect(patches(calls).map(({ resource }) => resource.plural)).toEqual(["pods"]);
});

test("a 403 is remembered for the namespace, and tried again later", async () => {
  let isForbidden = true;
  const { sinks, clock, calls, lines } = fakeSinks(({ resource }) =>
    resource.plural !== "pods" && isForbidden ? refusal(403) : ok(executors()),
  );
  const steps = Array.from({ length: 30 }, (_, i) => step(sinks, `p${i}`, { ...ARGO, argo: { nodeId: `flow-${i}` } }));
  for (const { write } of steps) write("1/2");
  await clock.advanceAsync(600_000);
  const tries = () => calls.filter(({ resource }) => resource.plural !== "pods");
  expect(tries().length).toBeLessThan(70);
  expect(patches(calls)).toHaveLength(30);
  expect(lines).toHaveLength(1);

  isForbidden = false;
  await clock.advanceAsync(150_000);
  expect(new Set(patches(tries()).map(({ name }) => name)).size).toBe(30);
});

test("with its annotation forbidden, a pod still has its task result kept current, and does not spin", async () => {
  const { sinks, clock, calls } = fakeSinks(({ resource }) =>
    resource.plural === "pods" ? refusal(403) : ok(executors({ progress: calls.length > 1 ? "2/2" : undefined })),
  );
  const marks = { progress: "0/100" };
  sinks.writtenFieldsOf = () => marks;
  step(sinks, "a", ARGO).write("2/2");
  await clock.advanceAsync(600_000);
  expect(sent(patches(calls)[0])).toBe("2/2");
  expect(calls.length).toBeLessThan(20);
});

test("an older value that Argo's executor writes over the annotation is put right", async () => {
  let marks = {};
  const { sinks, clock, calls } = fakeSinks(({ resource, body }) => {
    if (resource.plural !== "pods") return refusal(403);
    marks = { progress: sent({ body }) };
    return ok();
  });
  sinks.writtenFieldsOf = () => marks;
  const { write, change } = step(sinks, "a", ARGO);
  write("5/9");
  await clock.advanceAsync(2000);
  marks = { progress: "4/9" };
  change({});
  await clock.advanceAsync(60_000);
  expect(patches(calls).map((call) => [call.at, sent(call)])).toEqual([
    [0, "5/9"],
    [5000, "5/9"],
  ]);
});

test.each([
  ["gets the last value", true, ["5/9"]],
  ["is looked for once more, if it never comes", false, []],
])("a task result that is made as the step ends %s", async (_, isMade, values) => {
  const { sinks, clock, calls } = fakeSinks(({ resource }) =>
    resource.plural === "pods" || (isMade && clock.now() >= 40_000) ? ok(executors()) : refusal(404),
  );
  const { write, change } = step(sinks, "a", ARGO);
  write("5/9");
  await clock.advanceAsync(40_000);
  change({ phase: "Failed" });
  await clock.advanceAsync(600_000);
  const late = calls.filter(({ at }) => at >= 40_000);
  expect([patches(late).map(sent), late.length - values.length, clock.pending]).toEqual([values, 1, 0]);
});

test("the time left follows the recent rate, grows in a silence, and starts over with a new total", () => {
  const rate = new ProgressRate();
  rate.add("10/100", 0);
  expect(rate.estimate(0)).toEqual({ done: 10, total: 100 });
  rate.add("20/100", 5000);
  expect(rate.estimate(6000)).toEqual({ done: 20, total: 100, perSecond: 2, leftMs: 40_000 });
  expect(rate.estimate(25_000).leftMs).toBe(160_000);
  rate.add("1/5", 26_000);
  expect(rate.estimate(26_000)).toEqual({ done: 1, total: 5 });
});
