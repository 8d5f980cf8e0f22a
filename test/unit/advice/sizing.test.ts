import { expect, test } from "bun:test";
import { stepKeyId } from "../../../agent/model/step-key.ts";
import { noBounds } from "../../../agent/sizing/admission.ts";
import { advise } from "../../../agent/sizing/advice.ts";
import { sizeCpu, sizeMemory } from "../../../agent/sizing/formula.ts";
import { idOf } from "../../../agent/sizing/totals.ts";
import { containerUsage, GI, MI, podUsage, rowsOf, totalsOfAll } from "./runs.ts";

const memory = (request, limit) => ({ request: request * MI, limit: limit && limit * MI });
const both = (memoryBytes, cpuCores) => ({ requests: { memoryBytes, cpuCores }, limits: { memoryBytes, cpuCores } });
const short = { samples: 3, lowerBounds: ["peakBytes"] };
const unbounded = { samples: 3, lowerBounds: ["peakBytes", "peakWithCacheBytes"] };
const killed = {
  oomKilled: true,
  peakBytes: 100 * MI,
  peakWithCacheBytes: 128 * MI,
  hitLimitBytes: 128 * MI,
  ...both(128 * MI),
};
const throttled = {
  throttledShare: 0.9,
  cpuSeconds: 360,
  peakCores: 0.1,
  requests: { cpuCores: 0.05 },
  limits: { cpuCores: 0.1 },
};
const failed = { succeeded: false };

const noLimit = { limits: {} };
const nothing = { requests: {}, limits: {} };
const byNode = { oomKilled: true, peakWithCacheBytes: 200 * MI };
const cores = (peakCores, burstCores = peakCores) => ({ cpuSeconds: 1, peakCores, burstCores });

// Each row has the advice by default, and with `--limits` where that differs.
test.each(
  [
    ["a roomy step", [podUsage()], memory(240, 4096), memory(240, 416)],
    ["the highest of its runs", [podUsage({ peakBytes: GI }), podUsage()], memory(1280, 4096), memory(1280, 2048)],
    ["a tiny step", [podUsage({ peakBytes: MI })], memory(32, 4096), memory(32, 128)],
    ["a tiny step that asks for less than the floor", [podUsage({ peakBytes: MI, ...both(16 * MI) })], memory(16, 16)],
    ["a step with no limit", [podUsage(noLimit)], memory(240), memory(240, 416)],
    ["a BestEffort step", [podUsage(nothing)], memory(0)],
    ["a request that equals its limit", [podUsage(both(2 * GI))], memory(240, 2048), memory(320, 320)],
    ["a Guaranteed step", [podUsage(both(2 * GI, 1))], memory(2048, 2048), memory(320, 320)],
    ["a step at 78% of its limit", [podUsage(both(256 * MI))], memory(240, 256)],
    ["a step at 83% of its limit", [podUsage(both(240 * MI))], memory(480, 480)],
    ["a step that thrashed", [podUsage({ ...both(256 * MI), hitLimitBytes: 256 * MI })], memory(512, 512)],
    ["a heap", [podUsage({ ties: ["heap"] })], memory(240, 4096)],
    ["a heap with no limit", [podUsage({ ties: ["heap"], ...noLimit })], memory(240)],
    ["a memory volume", [podUsage({ ties: ["memory-volume"], ...both(GI) })], memory(240, 1024)],
    ["a limit in the downward API", [podUsage({ ties: ["limits.memory"] })], memory(240, 4096)],
    ["a request in the downward API", [podUsage({ ties: ["requests.memory"] })], memory(2048, 4096)],
    ["a run that 0.1.0 measured", [podUsage({ ties: undefined })], memory(240, 4096)],
    [
      "files that an init container left",
      [podUsage({ leftBytes: 300 * MI, ties: ["memory-volume"] })],
      memory(640, 4096),
    ],
    [
      "a long run that may have had a burst",
      [podUsage({ ...short, samples: 30 })],
      memory(240, 4096),
      memory(240, 1408),
    ],
    ["a short run, by the kernel's peak", [podUsage(short)], memory(1152, 4096), memory(1152, 1920)],
    [
      "a short run that fills its limit with page cache",
      [podUsage({ ...short, peakWithCacheBytes: 4 * GI })],
      undefined,
    ],
    ["a short run with no upper bound", [podUsage(unbounded)], undefined],
    ["such a run beside a measured one", [podUsage(unbounded), podUsage()], memory(2048, 4096)],
    [
      "a short run, by its pod's peak",
      [podUsage(unbounded, { pod: { peakWithCacheBytes: GI } })],
      memory(1280, 4096),
      memory(1280, 2048),
    ],
    ["a pod's peak that was read too early", [podUsage(unbounded, { pod: { peakWithCacheBytes: MI } })], undefined],
    ["a failed run", [podUsage({}, failed)], undefined],
    [
      "a failed run that used more",
      [podUsage({ peakBytes: GI }, failed), podUsage()],
      memory(1280, 4096),
      memory(1280, 2048),
    ],
    ["a throttled run", [podUsage(throttled)], undefined],
    ["an OOM-killed run", [podUsage(killed, failed)], memory(256, 256)],
    [
      "the same from 0.1.0",
      [podUsage({ ...killed, hitLimitBytes: undefined, ties: undefined }, failed)],
      memory(256, 256),
    ],
    [
      "an OOM kill that a later run explains",
      [podUsage(killed, failed), podUsage()],
      memory(240, 4096),
      memory(240, 416),
    ],
    [
      "an OOM kill above every whole run",
      [podUsage({ ...killed, peakWithCacheBytes: GI }, failed), podUsage()],
      memory(2048, 4096),
    ],
    ["a step that its node's OOM killer took", [podUsage(byNode, failed)], memory(2048, 4096)],
    ["the same, with no request", [podUsage({ ...byNode, ...nothing }, failed)], memory(416)],
  ].map(([name, pods, usual, tight = usual]) => [name, pods, usual, tight]),
)("memory of %s", (_, pods, usual, tight) => {
  expect(sizeMemory(totalsOfAll(...pods))).toEqual(usual);
  expect(sizeMemory(totalsOfAll(...pods), { tightLimits: true })).toEqual(tight);
});

test.each(
  [
    ["a roomy step, by its busy phase and not its average", [podUsage()], { request: 1.1 }],
    ["an idle step", [podUsage(cores(0.001))], { request: 0.05 }],
    ["a step that uses just what it asks for", [podUsage(cores(2.02))], { request: 2 }],
    ["a step that uses more than it asks for", [podUsage(cores(4))], { request: 4 }],
    ["a burst between two samples", [podUsage(cores(0.4, 4))], { request: 2 }],
    [
      "the same from 0.1.0",
      [podUsage({ peakCores: 0.4, burstCores: undefined, cpuSeconds: 4, seconds: 47, samples: 8 })],
      { request: 2 },
    ],
    ["a step with a limit, which stays", [podUsage({ limits: { cpuCores: 4 } })], { request: 1.1, limit: 4 }],
    ["a request in the downward API", [podUsage({ ties: ["requests.cpu"] })], { request: 2 }],
    ["a BestEffort step", [podUsage(nothing)], { request: 0 }],
    ["a Guaranteed step", [podUsage(both(GI, 8))], { request: 8, limit: 8 }, { request: 2, limit: 2 }],
    [
      "the same, whose limit is in the downward API",
      [podUsage({ ...both(GI, 8), ties: ["limits.cpu"] })],
      { request: 8, limit: 8 },
    ],
    [
      "a Guaranteed step with a late burst",
      [podUsage({ ...both(GI, 1.8), ...cores(0.4, 4) })],
      { request: 1.8, limit: 1.8 },
    ],
    ["a throttled step", [podUsage(throttled)], { request: 0.1, limit: 0.2 }],
    ["a throttled Guaranteed step", [podUsage({ ...throttled, ...both(GI, 0.5) })], { request: 1, limit: 1 }],
    ["a step with short bursts", [podUsage({ ...throttled, throttledShare: 0.05 })], { request: 0.1, limit: 0.1 }],
    ["a step whose limit has since gone", [podUsage(throttled), podUsage()], { request: 1.1 }],
    ["a failed run", [podUsage({}, failed)], undefined],
    ["an OOM-killed run", [podUsage(killed)], undefined],
    ["a short run whose end was missed", [podUsage({ samples: 2, lowerBounds: ["cpuSeconds"] })], undefined],
    ["a run of unknown length", [podUsage({ seconds: undefined })], undefined],
  ].map(([name, pods, usual, tight = usual]) => [name, pods, usual, tight]),
)("CPU of %s", (_, pods, usual, tight) => {
  expect(sizeCpu(totalsOfAll(...pods))).toEqual(usual);
  expect(sizeCpu(totalsOfAll(...pods), { tightLimits: true })).toEqual(tight);
});

test("advice is against the latest run's requests, and the largest saving comes first", () => {
  const step = (name, ...pods) => ({ namespace: "ci", template: "t", step: name, totals: totalsOfAll(...pods) });
  const sized = { requests: { memoryBytes: 240 * MI, cpuCores: 1.1 } };
  const rows = advise([
    step("unknown", podUsage({}, failed)),
    step("killed", podUsage(killed, failed)),
    step("mended", podUsage(), podUsage(sized)),
    step("wasteful", podUsage(sized), podUsage()),
  ]);
  expect(rows.map(({ step }) => step)).toEqual(["wasteful", "mended", "killed", "unknown"]);
  expect(rows[0].memory.freedHours).toBeCloseTo(2 * (2 - 240 / 1024));
  expect(rows[0].cpu.freedHours).toBeCloseTo(2 * 0.9);
  expect(rows[0].resources).toEqual({ requests: { memory: "240Mi", cpu: "1.1" }, limits: { memory: "4Gi" } });
  expect([rows[1].memory.freedHours, rows[1].cpu.freedHours]).toEqual([0, 0]);
  expect(rows[2].memory).toMatchObject({ used: 128 * MI, isLowerBound: true });
  expect(rows[3].resources).toEqual({ requests: { memory: "2Gi", cpu: "2" }, limits: { memory: "4Gi" } });
});

test.each([
  [{ unfinishedPods: 2, unmeasuredPods: 0 }, "nothing is lowered, since 2 pods have not finished"],
  [{ unfinishedPods: 0, unmeasuredPods: 1 }, "nothing is lowered, since 1 pod has finished with no figures"],
])("with %j, the row says why it stays", (counts, note) => {
  const rows = rowsOf(podUsage());
  const [row] = advise(rows, { tightLimits: true, withoutFigures: new Map([[stepKeyId(rows[0]), counts]]) });
  expect(row).toMatchObject({
    resources: { requests: { memory: "2Gi", cpu: "2" }, limits: { memory: "4Gi" } },
    notes: [note],
  });
});

test("a LimitRange's minimum is kept to, to the byte", () => {
  const bounds = noBounds();
  bounds.memory.container.min = 500e6;
  const [row] = advise(rowsOf(podUsage()), { bounds: new Map([["ci", bounds]]) });
  expect([row.resources.requests.memory, row.notes]).toEqual(["500M", ["a LimitRange allows no lower memory request"]]);
});

test.each([
  ["leaves room on its node", { memoryBytes: 8 * GI, cpuCores: 2 }, "1.575"],
  ["stays within what it was seen to use, on a node of unknown size", undefined, "1.05"],
])("a throttled Guaranteed step %s", (_, node, cpu) => {
  const [row] = advise(rowsOf(podUsage({ ...throttled, peakCores: 1.05, ...both(GI, 1.05) }, { node })));
  expect(row.resources).toEqual({ requests: { memory: "1Gi", cpu }, limits: { memory: "1Gi", cpu } });
  expect(row.notes).toContain("its cpu limit should be 2.1, which its node or its namespace does not allow");
});

test("a step that hit its pod's own limit is told to raise that", () => {
  const podResources = { requests: { memoryBytes: 128 * MI }, limits: { memoryBytes: 128 * MI } };
  const [row] = advise(rowsOf(podUsage({ ...killed, ...nothing }, { ...failed, podResources })));
  expect(row.resources).toEqual(nothing);
  expect(row.notes).toContain("set the pod's memory limit, in spec.resources, to 256Mi");
});

const task = (...steps) =>
  podUsage(
    {},
    {
      owner: { kind: "TaskRun", name: "t" },
      containers: steps.map((step, index) => containerUsage({ name: `step-${index}`, ...step })),
    },
  );
const requestsOf = (pod) =>
  advise(rowsOf(pod))
    .sort((a, b) => a.container.localeCompare(b.container))
    .map(({ resources }) => resources.requests);

test("steps that take turns reserve what the largest needs, and not the sum", () => {
  const pod = task(cores(0.05), { peakBytes: GI, ...cores(2), cpuSeconds: 120, turnSeconds: 60 }, cores(0.5));
  const idle = { memory: "32Mi", cpu: "50m" };
  expect(requestsOf(pod)).toEqual([idle, { memory: "1.25Gi", cpu: "2.4" }, idle]);
  expect(advise(rowsOf(pod))[0].taskResources).toEqual({
    requests: { memory: "1344Mi", cpu: "2.5" },
    limits: { memory: "4Gi" },
  });
});

test("a task whose one setting is split among its steps, and fits, is left as it is", () => {
  const step = {
    peakBytes: 1550 * MI,
    requests: { memoryBytes: 480 * MI, cpuCores: 0.25 },
    limits: { memoryBytes: 2 * GI },
  };
  expect(requestsOf(task(step, step, step, step))).toEqual(Array(4).fill({ memory: "480Mi", cpu: "250m" }));
});

test("Argo's artifact plugins are not the user's to size", () => {
  const roles = { "init-artifact-s3": "init", "artifact-plugin-s3": "sidecar", main: "main", proxy: "sidecar" };
  const containers = Object.entries(roles).map(([name, role]) => containerUsage({ name, role }));
  expect(rowsOf(podUsage({}, { containers })).map(({ container }) => container)).toEqual(["main", "proxy"]);
});

test("a run that filled its raise is named as that, and keeps other runs from lowering the memory", () => {
  const filled = podUsage({ peakBytes: 7 * GI, raisedToBytes: 8 * GI, filledRaise: true });
  expect(advise(rowsOf(filled))).toMatchObject([
    { unmeasuredPods: 0, notes: [expect.stringContaining("filled its raise in its only run")] },
  ]);
  expect(advise(rowsOf(filled, podUsage()))[0].memory.suggested).toEqual(memory(2048, 4096));
});

test("a GPU and a claim stay in the resources to paste, or the row says that they are missing", () => {
  const gpu = { "nvidia.com/gpu": "1" };
  const others = { requests: gpu, limits: gpu, claims: [{ name: "fpga" }] };
  const rows = rowsOf(podUsage({ otherResources: others }));
  const otherResources = new Map([[idOf(rows[0]), others]]);
  expect(advise(rows, { otherResources })).toMatchObject([
    { resources: { ...others, limits: { ...gpu, memory: "4Gi" } }, notes: [] },
  ]);
  expect(advise(rows)[0].notes).toEqual([expect.stringContaining("keep its other resources")]);
  expect(advise(rowsOf(podUsage()), { otherResources })[0].resources.limits).toEqual({ memory: "4Gi" });
});

test("the CPU is a lower bound where a burst may have fallen between two samples", () => {
  const isLowerBound = (figures) => advise(rowsOf(podUsage(figures)))[0].cpu.isLowerBound;
  expect([cores(0.4, 2), cores(0.4, 0.5)].map(isLowerBound)).toEqual([true, false]);
});
