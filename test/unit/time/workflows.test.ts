import { expect, test } from "bun:test";
import { readRecordedAnswer, toRunRecord } from "../../../agent/runs/run-record.ts";
import { toChart } from "../../../agent/runs/timing/chart.ts";
import { namedShare, pathOf } from "../../harness/delays.ts";
import { at, event } from "../explain/objects.ts";
import { fakeClusters } from "../recorder/fake-cluster.ts";
import { dag, pulled, spansOf, timed } from "./runs.ts";

const newCluster = fakeClusters();
const noticed = (second) => event("Workflow/etl", "WorkflowNodeSucceeded", "", second, "Normal");
const LOCK = { synchronization: { mutexes: [{ name: "db" }] } };

test("a long gap is the controller's only if it noticed the step's end late", async () => {
  const tasks = { a: { times: [0, 0, 0, 10] }, b: { times: [70, 70, 70, 80], after: ["a"] } };
  const gap = async (events, spec?) => spansOf(await timed("etl", { ...dag(tasks, 80, { spec }), events }), "b");
  expect(await gap([noticed(70)])).toBe("controller 60, work 10");
  expect(await gap([noticed(20)], { suspend: false })).toBe("controller 10, suspended 50, work 10");
  expect(await gap([noticed(20)])).toBe("controller 10, unknown 50, work 10");
  expect(await gap([])).toBe("unknown 60, work 10");
});

test("a pod that came late waited for a lock only if its template has one", async () => {
  const tasks = { a: { times: [0, 40, 40, 50] } };
  expect(spansOf(await timed("etl", dag(tasks, 50, { template: LOCK })), "a")).toBe("queue 40, work 10");
  expect(spansOf(await timed("etl", dag(tasks, 50)), "a")).toBe("unknown 40, work 10");
});

test("a Workflow that was retried by hand did not wait for its lock since its creation", async () => {
  const run = (metadata) => dag({ a: { times: [60, 60, 60, 70] } }, 70, { spec: LOCK, started: 60, metadata });
  const managedFields = ["workflow-controller", "argo"].map((manager) => ({ manager, time: at(60) }));
  expect((await timed("etl", run({}))).timing.phases).toEqual({ queue: 60, work: 10 });
  expect((await timed("etl", run({ managedFields }))).timing.phases).toEqual({ work: 10 });
});

test("the path takes the step that was waited for, which may not be the slowest, or may be a hook", async () => {
  const either = {
    ...{ quick: { times: [0, 0, 0, 10] }, slow: { times: [0, 0, 0, 40] } },
    next: { times: [15, 15, 15, 60], after: ["quick", "slow"] },
  };
  expect(pathOf(await timed("etl", dag(either, 60)))).toEqual(["quick", "next"]);
  const hooked = {
    a: { times: [0, 0, 0, 10] },
    hook: { times: [10, 10, 10, 60], after: ["a"], node: { nodeFlag: { hooked: true } } },
    b: { times: [60, 60, 60, 70], after: ["a"] },
  };
  expect(pathOf(await timed("etl", dag(hooked, 70)))).toEqual(["a", "hook", "b"]);
});

test("a status with a circle in it gives the pods' times, and names nothing between them", async () => {
  const tasks = { a: { times: [0, 0, 0, 10], after: ["b"] }, b: { times: [20, 20, 20, 30], after: ["a"] } };
  expect((await timed("etl", dag(tasks, 30))).timing.phases).toEqual({ work: 20, unknown: 10 });
});

test("a change saves no more than the steps beside it allow", async () => {
  const saving = async (beside) => {
    const tasks = { a: { times: [0, 0, 30, 40] }, beside: { times: [0, 0, 0, beside] } };
    const last = { times: [40, 40, 40, 60], after: ["a", "beside"] };
    const objects = { ...dag({ ...tasks, last }, 60), events: [pulled("etl-work-0", 30, "30s")] };
    return (await timed("etl", objects)).timing.saving;
  };
  expect(await saving(5)).toMatchObject({
    phase: "pull",
    step: "a",
    seconds: 30,
    summary: 'Up to 30s, which went to pulling "app:1" in a.',
  });
  expect(await saving(25)).toMatchObject({
    seconds: 15,
    summary: 'Up to 15s of the 30s that went to pulling "app:1" in a.',
  });
  expect(await saving(39)).toMatchObject({ phase: "work", step: "last", seconds: 20 });
});

test("the run's own time after its last step is not put down to that step", async () => {
  const { saving } = (await timed("etl", dag({ clean: { times: [10, 10, 10, 12] } }, 21))).timing;
  expect(saving.summary).toBe("Up to 19s, which went to the controller's own delay in clean and at the run's end.");
  expect(saving.step).toBeUndefined();
});

test("a step is no straggler because the others failed early", async () => {
  const failed = { times: [0, 0, 0, 2, 1], node: { phase: "Failed" } };
  const tasks = { "load(0:x)": failed, "load(1:x)": failed, "load(2:x)": { times: [0, 0, 0, 30] } };
  const { fanOut } = toChart(await timed("etl", dag(tasks, 30))).rows[0];
  expect([fanOut.failed, fanOut.straggler]).toEqual([2, undefined]);
});

test("an attempt that failed did not waste its pull, which the next one would have needed", async () => {
  const retry = { type: "Retry", children: ["etl-1", "etl-2"] };
  const first = { times: [0, 0, 30, 35, 1], after: ["a"], node: { phase: "Failed" } };
  const tasks = {
    a: { times: [0, 0, 0, 45], node: retry },
    "a(0)": first,
    "a(1)": { times: [35, 35, 35, 45], after: ["a"] },
  };
  const { pods, ...objects } = dag(tasks, 45);
  const { timing } = await timed("etl", { ...objects, pods: pods.slice(1), events: [pulled("etl-work-1", 30, "30s")] });
  expect(timing.saving).toMatchObject({ phase: "pull", seconds: 30 });
});

test("a fan-out has a straggler only if one step stands far apart", async () => {
  const fanOut = async (...ends) => {
    const tasks = Object.fromEntries(ends.map((end, n) => [`load(${n}:x)`, { times: [0, 0, 0, end] }]));
    return toChart(await timed("etl", dag(tasks, 70))).rows[0].fanOut;
  };
  expect(await fanOut(10, 12, 60, 11)).toMatchObject({
    ...{ steps: 4, fastest: 10, median: 11, slowest: 60 },
    straggler: { name: "load(2:x)", seconds: 60, phase: "work", node: "n1" },
  });
  for (const ends of [
    [50, 55, 60, 65],
    [1, 1, 1, 4],
    [10, 10, 10, 60, 60, 60],
  ])
    expect((await fanOut(...ends)).straggler).toBeUndefined();
});

test("a record's times hold no item and no parameter", async () => {
  const secret = "hunter2-secret";
  const tasks = Object.fromEntries(
    [1, 2, 40].map((end, n) => [`load(${n}:${secret})`, { times: [0, 0, end - 1, end] }]),
  );
  const { nowMs, ...objects } = dag(tasks, 40, {
    spec: { arguments: { parameters: [{ name: "tag", value: secret }] } },
  });
  const events = [pulled("etl-work-2", 39, "39s", `app:${secret}`)];
  const c = newCluster(nowMs);
  for (const [plural, all] of Object.entries({ ...objects, events })) for (const object of all) c.put(plural, object);
  await c.startRecorder();
  await c.pass(8);
  const [{ answer }] = c.records();
  expect(answer.timing.saving.summary).toBe('Up to 38s of the 39s that went to pulling "app:[hidden]" in load.');
  expect(JSON.stringify(answer)).not.toContain(secret);
});

test.each([
  [
    "a chain",
    (n) => [`step-${n}`, { times: [n * 9, n * 9, n * 9 + 1, n * 9 + 7], after: n ? [`step-${n - 1}`] : undefined }],
    45_000,
  ],
  ["a fan-out", (n) => [`load(${n}:x)`, { times: [0, 0, 1, n === 4321 ? 200 : 10 + (n % 20)] }], 205],
])(
  "the record of %s of 5,000 steps is bounded, and keeps the totals, the path and the chart",
  async (_, task, ended) => {
    const objects = dag(Object.fromEntries(Array.from({ length: 5000 }, (_, n) => task(n))), ended);
    for (const { metadata } of objects.pods) metadata.uid = crypto.randomUUID();
    const answer = await timed("etl", objects);
    const record = toRunRecord(answer, { uid: "etl", template: "etl", startedAt: at(0) });
    const recorded = readRecordedAnswer(record);
    expect(record.spec.answer.length).toBeLessThanOrEqual(64 * 1024);
    expect(recorded.omittedSteps).toBeGreaterThan(2000);
    expect(recorded.timing).toEqual(answer.timing);
    expect(namedShare(recorded)).toBe(1);
    const { rows, omittedSteps = 0 } = toChart(recorded);
    expect(rows.reduce((sum, { fanOut, verdict }) => sum + (fanOut?.steps ?? Number(!!verdict)), omittedSteps)).toBe(
      5000,
    );
  },
  60_000,
);

test("a record from before runs were timed gives each step a bar of unknown time", async () => {
  const answer = await timed("etl", dag({ a: { times: [5, 5, 6, 25] } }, 30));
  expect(toChart({ ...answer, timing: { seconds: 30 } }).rows).toMatchObject([
    { name: "a", spans: [{ phase: "unknown", start: 5, seconds: 20 }] },
  ]);
});
