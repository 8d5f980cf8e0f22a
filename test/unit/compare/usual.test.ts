import { expect, test } from "bun:test";
import { nightly } from "./nights.ts";

const begin = nightly();

test("nothing is usual before five good runs, and then a slow run has its step named, against earlier runs alone", async () => {
  const n = await begin();
  await n.repeat(4, (night) => ({ seconds: 20 + night }));
  await n.play({ exits: [3] });
  await n.play({ seconds: 22 });
  expect((await n.ask()).timing.usualSeconds).toBeUndefined();
  await n.play({ seconds: 24 });
  expect(await n.say()).toEqual(["Usual: It usually takes 32s (30s to 33s in the last 5 good runs)."]);
  const slow = await n.play({ seconds: 90, stays: true });
  const expected = {
    timing: { seconds: 100, usualSeconds: 32 },
    comparison: { slow: { step: { name: "train", seconds: 90, usualSeconds: 22 } }, lastGood: { name: "night-7" } },
    changes: [],
  };
  expect(await n.ask()).toMatchObject(expected);
  expect((await n.ask()).recentRuns.map(({ seconds }) => seconds)).toEqual([30, 31, 32, 33, 30, 32, 34, 100]);
  // The template forgets the runs before it, and slow becomes usual.
  await n.repeat(32, () => ({ seconds: 90 }));
  expect((await n.ask()).comparison.slow).toBeUndefined();
  expect(await n.ask(slow)).toMatchObject(expected);
  n.c.remove("workflows", slow);
  expect(await n.ask(slow)).toMatchObject({ ...expected, recorded: expect.any(String) });
});

test("the phase that lost the time is named", async () => {
  const n = await begin();
  await n.repeat(8);
  const slowed = async (run) => (await n.say(await n.play(run))).find((line) => line.startsWith("Slow"));
  const lost = 'Slow: It has taken 1m longer than usual. Step "train" took 1m20s';
  expect(await slowed({ seconds: 80, unscheduled: 60 })).toBe(
    `${lost} instead of 20s, with 1m of scheduling instead of 0s.`,
  );
  expect(await slowed({ seconds: 40, exits: [3, 0] })).toBe(
    `${lost} in 2 attempts instead of 20s, with 1m20s of work instead of 20s.`,
  );
});

test("a run that is under way gets an end, unless its step is overdue and reports no progress", async () => {
  const n = await begin();
  await n.repeat(5, () => ({ seconds: 60 }));
  await n.play({ runs: 15 });
  expect((await n.say()).at(-1)).toBe("Ends: It should end in about 45s.");
  await n.play({ runs: 100 });
  expect((await n.ask()).comparison).toMatchObject({ slow: { step: { name: "train" } }, endsAt: undefined });
  await n.play({ runs: 30, progress: "10/100" });
  expect(await n.say()).toContain("Ends: It should end in about 4m30s.");
});

test("the end follows from the count, whatever words stand beside it, unless a restart has put the pace in doubt", async () => {
  const n = await begin();
  await n.repeat(5, () => ({ seconds: 60 }));
  const askTrain = async () => (await n.ask()).steps.find(({ verdict }) => verdict === "running");
  await n.play({ runs: 30, written: "10/100", progress: "0/100" });
  expect(await askTrain()).toMatchObject({ progress: "10/100, 0/100", units: { done: 10, total: 100 } });
  expect(await n.say()).toContain("Ends: It should end in about 4m30s.");
  const status = { restartCount: 1, lastState: { terminated: { exitCode: 1, reason: "Error" } } };
  await n.play({ runs: 100, progress: "10/100", status });
  expect(await askTrain()).toMatchObject({ progress: expect.stringMatching(/^10\/100, /), units: undefined });
  expect((await n.ask()).comparison.endsAt).toBeUndefined();
});

test("failures are counted among all runs, whichever records have been pruned", async () => {
  const n = await begin();
  const exits = { 1: [3, 0], 3: [3, 0], 9: [3, 3], 12: [7], 20: [3, 0], 25: [3, 0] };
  await n.repeat(33, (night) => ({ exits: exits[night] }));
  for (const { metadata, spec } of n.c.all("runrecords"))
    if (spec.verdict === "succeeded") n.c.remove("runrecords", metadata.name);
  await n.restart();
  await n.play({ exits: [3, 3] });
  expect((await n.say())[0]).toBe(
    'Flaky: Step "train" failed like this in 4 of the last 30 runs, and a retry cured 3.',
  );
  await n.play({ exits: [5] });
  expect((await n.say())[0]).toBe('New: Step "train" did not fail like this in the last 30 runs.');
  await n.play({ exits: [7, 0] });
  expect((await n.say())[0]).toBe(
    'Flaky: Step "train" failed like this in 1 of the last 30 runs. A retry cured it this time.',
  );
  await n.play();
  expect((await n.ask()).comparison.failures).toBeUndefined();
});

test("failures are alike only with the same cause and exit code, and exit code 1 is said to prove little", async () => {
  const n = await begin();
  const fail = async (run) => (await n.say(await n.play(run)))[0];
  await n.play({ exits: [1] });
  expect(await fail({ exits: [139] })).toStartWith("New");
  expect(await fail({ exits: [134] })).toStartWith("New");
  expect(await fail({ exits: [1], reason: "OOMKilled" })).toStartWith("New");
  expect(await fail({ exits: [137], reason: "OOMKilled" })).toStartWith("Again");
  expect(await fail({ exits: [1] })).toBe(
    'Again: Step "train" failed like this in 1 of the last 5 runs. They share exit code 1, which different errors give.',
  );
});

test("runs that end together are each compared with those before", async () => {
  const n = await begin();
  await n.repeat(3, (night) => ({ seconds: 20 + night, exits: [3], hasEnded: true }));
  await n.c.pass(4);
  expect(n.c.records().at(-1).answer.comparison.failures).toMatchObject([{ runs: 2, alike: 2 }]);
});

const [good, bad] = [(node) => ({ nodes: [node] }), (node) => ({ nodes: [node], exits: [3] })];
const five = (run) => Array(5).fill(run);
test.each([
  [
    "keep to one node",
    [...five(good("a")), bad("b"), good("c"), bad("b"), bad("b")],
    { name: "b", failures: 3, successesElsewhere: 6 },
  ],
  ["are on two nodes", [...five(good("a")), bad("b"), good("c"), bad("c"), bad("b"), bad("b")], undefined],
  ["are on the node that runs nearly all", [...five(good("b")), bad("b"), good("a"), bad("b"), bad("b")], undefined],
  [
    "began when the step moved, and it has run nowhere else since",
    [...five(good("a")), bad("b"), bad("b"), bad("b")],
    undefined,
  ],
])("failures that %s", async (_, runs, node) => {
  const n = await begin();
  for (const run of runs) await n.play(run);
  expect((await n.ask()).comparison.failures[0].node).toEqual(node);
});

test("growth toward a limit or a deadline is told before the run that fails", async () => {
  const n = await begin();
  await n.repeat(6, (night) => ({ peakMi: 500 + 70 * night, seconds: 20 + 4 * night, deadline: 60 }));
  expect((await n.say()).filter((line) => line.startsWith("Growing"))).toEqual([
    'Growing: The memory of step "train" has grown from 500Mi to 850Mi over 6 runs. At that pace it reaches its limit of 1Gi in about 3 runs.',
    'Growing: The duration of step "train" has grown from 20s to 40s over 6 runs. At that pace it reaches its deadline of 1m in about 5 runs.',
  ]);
  expect((await n.ask("night-4")).comparison.growth).toBeUndefined();
});

test.each([
  ["is far from its bound", (night) => ({ peakMi: 100 + 20 * night, seconds: 20 + night, deadline: 600 })],
  ["is near and steady", (night) => ({ peakMi: 980 + (night % 3) * 10, seconds: 55 + (night % 2), deadline: 60 })],
  ["has levelled off", (night) => ({ peakMi: 600 + 100 * Math.min(night, 3) })],
])("a step that %s gets no warning", async (_, make) => {
  const n = await begin();
  await n.repeat(8, make);
  expect((await n.ask()).comparison).toEqual({ usual: expect.anything() });
});
