import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { parseQuantity } from "../../../agent/base/units.ts";
import { stepKeyId } from "../../../agent/model/step-key.ts";
import { noBounds } from "../../../agent/sizing/admission.ts";
import { advise } from "../../../agent/sizing/advice.ts";
import { TIES } from "../../../proto/snapshot.ts";
import { containerUsage, MI, podUsage, rowsOf } from "./runs.ts";

/** Random pods are run, sized, and judged by a model of Kubernetes that shares no code with the advice. */

const UNITS = { memory: "memoryBytes", cpu: "cpuCores" };
const BOTH = ["memory", "cpu"];
const { STEPWARDEN_SEED = "7", STEPWARDEN_RUNS = "1500" } = process.env;

const pair = (unit) =>
  fc
    .tuple(fc.constantFrom(0, 1, 3, 16, 40), fc.constantFrom(0, 1, 1, 1.25, 4))
    .map(([n, by]) => ({ request: n * unit, limit: n * unit * by }));
const anyRun = fc.record({
  share: fc.integer({ min: 1, max: 99 }).map((n) => n / 100),
  busyShare: fc.integer({ min: 1, max: 100 }).map((n) => n / 100),
  isShort: fc.constantFrom(false, false, false, true),
  trouble: fc.constantFrom(...Array(6).fill("none"), "failed", "killed", "throttled"),
});
const anyContainer = fc.record({
  memory: pair(64 * MI),
  cpu: pair(0.1),
  role: fc.constantFrom("main", "main", "init", "sidecar", "helper"),
  ties: fc.oneof(fc.constant([]), fc.subarray([...TIES])),
  runs: fc.array(anyRun, { minLength: 2, maxLength: 2 }),
});
/** How far a bound lies from what the pod has now, which it must admit. */
const slack = fc.constantFrom(undefined, undefined, undefined, 1, 1.3, 3);
const anyBounds = fc.record({ min: slack, max: slack, ratio: slack });
const anyCase = fc.record({
  containers: fc.array(anyContainer, { minLength: 1, maxLength: 4 }),
  kind: fc.constantFrom("Job", "TaskRun"),
  nodeSlack: fc.constantFrom(1, 1.5, 20),
  hasPodResources: fc.constantFrom(false, false, false, true),
  ranges: fc.record({ container: anyBounds, pod: anyBounds }),
  tightLimits: fc.boolean(),
  unfinishedPods: fc.constantFrom(0, 0, 0, 1),
});

const sum = (amounts) => amounts.reduce((a, b) => a + b, 0);
const total = (containers, resource, which) => {
  const amounts = (isInit) =>
    containers.filter(({ role }) => (role === "init") === isInit).map((c) => c[resource][which]);
  return Math.max(sum(amounts(false)), ...amounts(true));
};
const qosOf = (containers) => {
  const sizes = containers.flatMap(({ memory, cpu }) => [memory, cpu]);
  if (sizes.every(({ request }) => request === 0)) return "BestEffort";
  return sizes.every(({ request, limit }) => limit > 0 && request === limit) ? "Guaranteed" : "Burstable";
};

/** Kubernetes refuses a container with no limit under a maximum, so only a pod that has all of its own gets one. */
function boundsAround(containers, ranges) {
  const bounds = noBounds();
  for (const resource of BOTH) {
    const own = containers.map((each) => each[resource]);
    const pod = [{ request: total(containers, resource, "request"), limit: total(containers, resource, "limit") }];
    const round = resource === "cpu" ? (cores) => Math.round(cores * 1000) / 1000 : Math.round;
    for (const [type, sizes] of Object.entries({ container: own, pod })) {
      const { min, max, ratio } = ranges[type];
      const bound = bounds[resource][type];
      if (min) bound.min = round(Math.min(...sizes.map(({ request }) => request)) / min);
      if (own.some(({ limit }) => !limit)) continue;
      if (max) bound.max = round(Math.max(...sizes.map(({ limit }) => limit)) * max);
      if (ratio) bound.ratio = Math.max(...sizes.map(({ request, limit }) => limit / request)) * ratio;
    }
  }
  return bounds;
}

function sizeCase({ containers, kind, nodeSlack, hasPodResources, ranges, tightLimits, unfinishedPods }) {
  const before = containers.map((each, index) => ({ ...each, name: `c${index}` }));
  const amounts = (amount) =>
    Object.fromEntries(BOTH.map((resource) => [UNITS[resource], amount(resource) || undefined]));
  const node = amounts(
    (resource) => Math.max(total(before, resource, "request"), resource === "cpu" ? 1 : 1024 * MI) * nodeSlack,
  );
  const podResources = hasPodResources
    ? {
        requests: amounts((resource) => total(before, resource, "request")),
        limits: amounts((resource) => Math.max(total(before, resource, "limit"), total(before, resource, "request"))),
      }
    : undefined;
  const measure = ({ name, role, ties, memory, cpu, runs }, index) => {
    const { share, busyShare, isShort, trouble } = runs[index];
    const oomKilled = trouble === "killed" && memory.limit > 0;
    const peakBytes = Math.round((memory.limit || 512 * MI) * (oomKilled ? 1 : share));
    const burstCores = Math.min(cpu.limit || Infinity, node.cpuCores) * busyShare;
    return containerUsage({
      ...{ name, role, ties, oomKilled, burstCores, peakWithCacheBytes: peakBytes },
      ...(isShort ? { samples: 2, peakBytes: Math.round(peakBytes / 3), lowerBounds: ["peakBytes"] } : { peakBytes }),
      hitLimitBytes: oomKilled ? memory.limit : undefined,
      peakCores: isShort ? burstCores / 4 : burstCores,
      cpuSeconds: burstCores * 100,
      throttledShare: trouble === "throttled" && cpu.limit ? 0.8 : 0,
      requests: amounts((resource) => ({ memory, cpu })[resource].request),
      limits: amounts((resource) => ({ memory, cpu })[resource].limit),
    });
  };
  const pods = [0, 1].map((index) => {
    const succeeded = before.every(({ runs }) => runs[index].trouble !== "failed");
    return podUsage(
      {},
      {
        containers: before.map((each) => measure(each, index)),
        owner: { kind, name: "a" },
        node,
        podResources,
        succeeded,
      },
    );
  });
  const bounds = boundsAround(before, ranges);
  const withoutFigures = new Map([[stepKeyId({ namespace: "ci", ...pods[0] }), { unfinishedPods, unmeasuredPods: 0 }]]);
  const rows = advise(rowsOf(...pods), { tightLimits, bounds: new Map([["ci", bounds]]), withoutFigures });
  const after = before.map((each) => {
    const { requests, limits } = rows.find(({ container }) => container === each.name)?.resources ?? {};
    const read = (resource) => ({
      request: parseQuantity(requests[resource] ?? "0"),
      limit: parseQuantity(limits[resource] ?? "0"),
    });
    return requests ? { ...each, memory: read("memory"), cpu: read("cpu") } : each;
  });
  const changes = before.map((old, index) => ({
    old,
    now: after[index],
    runs: pods.map((pod) => pod.containers[index]),
  }));
  return { before, after, changes, pods, node, podResources, bounds };
}

const forAll = (check) =>
  fc.assert(
    fc.property(anyCase, (input) => void check(sizeCase(input), input)),
    { seed: Number(STEPWARDEN_SEED), numRuns: Number(STEPWARDEN_RUNS) },
  );
/** Allows for the binary fractions of cores. */
const atMost = (amount, most) => expect(amount).toBeLessThanOrEqual(most * (1 + 1e-9));

test("the advice is admitted, is scheduled on the same node, and keeps the QoS class", () => {
  forAll(({ before, after, node, podResources, bounds }) => {
    if (!podResources) expect(qosOf(after)).toBe(qosOf(before));
    for (const resource of BOTH) {
      const pod = { request: total(after, resource, "request"), limit: total(after, resource, "limit") };
      const own = after.map((each) => each[resource]);
      for (const [type, all] of Object.entries({ container: own, pod: [pod] })) {
        const { min, max, ratio } = bounds[resource][type];
        for (const { request, limit } of all) {
          atMost(min, request);
          atMost(limit, max);
          if (ratio < Infinity) atMost(limit, request * ratio);
        }
      }
      for (const { request, limit } of own) {
        atMost(request, limit || Infinity);
        atMost(limit, podResources?.limits[UNITS[resource]] ?? Infinity);
      }
      atMost(pod.request, podResources?.requests[UNITS[resource]] ?? node[UNITS[resource]]);
    }
  });
});

test("a limit is added or lowered only on request, when nothing depends on it and every run fits", () => {
  forAll(({ changes }, { tightLimits }) => {
    for (const { old, now, runs } of changes) {
      if (!old.cpu.limit) expect(now.cpu.limit).toBe(0);
      const isTighter = (resource) => (now[resource].limit || Infinity) < (old[resource].limit || Infinity) - 1e-9;
      if (isTighter("memory")) {
        expect(tightLimits).toBe(true);
        expect(old.ties.filter((tie) => /heap|volume|limits.memory/.test(tie))).toEqual([]);
        for (const run of runs)
          atMost(run.samples > 2 ? 1.25 * run.peakBytes : run.peakWithCacheBytes, now.memory.limit);
      }
      if (isTighter("cpu")) expect([tightLimits, old.ties.includes("limits.cpu")]).toEqual([true, false]);
    }
  });
});

test("nothing is lowered while a pod is unfinished, or on the word of failed runs alone", () => {
  forAll(({ changes, pods }, { unfinishedPods }) => {
    if (unfinishedPods === 0 && pods.some(({ succeeded }) => succeeded)) return;
    for (const { old, now } of changes) {
      for (const resource of BOTH) {
        atMost(old[resource].request, now[resource].request);
        atMost(old[resource].limit || Infinity, now[resource].limit || Infinity);
      }
    }
  });
});

test("what is reserved for a step is never lowered below its peak, or below its busy phase", () => {
  forAll(({ changes, pods }, { kind }) => {
    const takesTurns = ({ old }) => kind === "TaskRun" && old.role === "main";
    for (const change of changes.filter(({ old }) => old.role !== "helper")) {
      const sharers = takesTurns(change) ? changes.filter(takesTurns) : [change];
      const whole = change.runs.filter((run, index) => pods[index].succeeded && !run.throttledShare && !run.oomKilled);
      for (const [resource, figure] of Object.entries({ memory: "peakWithCacheBytes", cpu: "burstCores" })) {
        const reserved = (when) => sum(sharers.map((each) => each[when][resource].request));
        atMost(Math.min(reserved("old"), Math.max(0, ...whole.map((run) => run[figure]))), reserved("now"));
      }
    }
  });
});

test("where nothing stands in the way, a limit that was hit is doubled, and a roomy request is halved", () => {
  let [doubled, halved] = [0, 0];
  const open = { min: undefined, max: undefined, ratio: undefined };
  const free = {
    kind: "Job",
    nodeSlack: 100,
    hasPodResources: false,
    ranges: { container: open, pod: open },
    unfinishedPods: 0,
  };
  forAll((_, input) => {
    const { changes, pods } = sizeCase({ ...input, ...free, tightLimits: true });
    for (const { old, now, runs } of changes.filter(({ old }) => old.role !== "helper")) {
      if (runs.some(({ oomKilled }) => oomKilled)) {
        expect(now.memory.limit).toBe(2 * old.memory.limit);
        doubled += 1;
      }
      const isRoomy = (run, index) =>
        pods[index].succeeded && !run.throttledShare && 4 * run.peakWithCacheBytes < old.memory.request;
      if (runs.every(isRoomy) && old.ties.length === 0 && old.memory.request >= 256 * MI) {
        atMost(now.memory.request, old.memory.request / 2);
        halved += 1;
      }
    }
  });
  expect(Math.min(doubled, halved)).toBeGreaterThan(0);
});
