import { expect, test } from "bun:test";
import { tallyRun } from "../../../agent/runs/report/tally-run.ts";

const GI = 2 ** 30;
const at = (seconds) => new Date(Date.UTC(2030, 0, 1) + seconds * 1000).toISOString();
const run = { kind: "Workflow", template: "etl", verdict: "succeeded", startedAt: at(0), seconds: 500 };
const passed = (name, usage?) => ({ name, verdict: "succeeded", pod: { name }, usage });
const retried = (name, from, to, causeClass = "step") => ({
  ...{ name, verdict: "failed", excuse: "retried", cause: { class: causeClass } },
  ...{ started: at(from), since: at(to) },
});

function sumsOf(main) {
  const resources = { requests: { cpuCores: 2, memoryBytes: 4 * GI }, limits: { memoryBytes: 4 * GI } };
  const container = {
    name: "main",
    role: "main",
    seconds: 100,
    samples: 100,
    cpuSeconds: 50,
    peakBytes: GI,
    ...resources,
  };
  const containers = [
    { ...container, ...main },
    { ...container, name: "wait", role: "helper" },
  ];
  return tallyRun(run, [passed("load", { containers, pod: {}, succeeded: true })]).sums;
}

test("unused is a request less what was used, and is never claimed from a figure that may be too low", () => {
  expect(sumsOf({})).toEqual({
    ...{ pods: 1, cpuPods: 1, requestedCoreSeconds: 200, unusedCoreSeconds: 150 },
    ...{ memoryPods: 1, requestedByteSeconds: 400 * GI, unusedByteSeconds: 300 * GI },
  });
  expect(Object.keys(sumsOf({ cpuSeconds: 900, peakBytes: 5 * GI })).join()).not.toContain("unused");
  const brief = { samples: 2, lowerBounds: ["peakBytes", "cpuSeconds"] };
  expect(sumsOf(brief)).toEqual({ pods: 1 });
  expect(sumsOf({ ...brief, peakWithCacheBytes: 3 * GI }).unusedByteSeconds).toBe(100 * GI);
});

test("a raise saved a step only if the step passed its declared limit", () => {
  expect(sumsOf({ raisedToBytes: 8 * GI, peakBytes: 5 * GI }).savedSteps).toBe(1);
  expect(sumsOf({ raisedToBytes: 8 * GI, peakBytes: 3 * GI }).savedSteps).toBeUndefined();
});

test("an ended pod counts once, in the attempt at the run that it was in", () => {
  const pods = [-50, 10].map((seconds) => ({ ended: true, time: at(seconds) }));
  const answer = { pods: [...pods, { ended: false, time: at(10) }], notes: [] };
  expect(tallyRun(run, [], answer).sums).toEqual({ endedPods: 1, endedInGoodRuns: 1 });
  expect(tallyRun({ ...run, verdict: "failed" }, [], answer).sums).toEqual({ endedPods: 1, failedSeconds: 500 });
});

test("retries side by side lose their time once, and an eviction loses time without making its step flaky", () => {
  const fanOut = [retried("load(0)", 0, 100), retried("load(1)", 50, 120), passed("load(0)"), passed("load(1)")];
  const { sums, steps } = tallyRun(run, [...fanOut, retried("sum", 200, 230, "infrastructure"), passed("sum")]);
  expect(sums.retriedSeconds).toBe(150);
  expect(steps).toEqual([{ step: "load", failed: 0, passedNext: 0, cured: 1 }]);
});

test("a step that failed every retry was not cured, and a Job's step goes by its template", () => {
  const job = { ...run, kind: "Job", verdict: "failed", class: "step", step: "etl-29001" };
  const attempts = [retried("etl-29001", 0, 10), { ...retried("etl-29001", 20, 30), excuse: undefined }];
  expect(tallyRun(job, attempts).steps).toEqual([{ step: "etl", failed: 1, passedNext: 0, cured: 0 }]);
});

test("a step that is named after its run goes by the template, so that its runs add up", () => {
  const { steps } = tallyRun({ ...run, name: "etl-x7k2p" }, [retried("etl-x7k2p(0)", 0, 10), passed("etl-x7k2p(1)")]);
  expect(steps).toMatchObject([{ step: "etl", cured: 1 }]);
});
