import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { advise } from "../../../agent/sizing/advice.ts";
import { sizeCpu, sizeMemory } from "../../../agent/sizing/formula.ts";
import { GI, MI, podUsage, totalsOfAll } from "./runs.ts";

const memory = (request, limit) => ({ request: request * MI, limit: limit && limit * MI });
const both = (memoryBytes, cpuCores) => ({ requests: { memoryBytes, cpuCores }, limits: { memoryBytes, cpuCores } });
const short = { samples: 3, lowerBounds: ["peakBytes"] };
const unbounded = { samples: 3, lowerBounds: ["peakBytes", "peakWithCacheBytes"] };
const killed = { oomKilled: true, peakBytes: 100 * MI, peakWithCacheBytes: 128 * MI, ...both(128 * MI) };
const throttled = { throttledShare: 0.9, cpuSeconds: 360, requests: { cpuCores: 0.05 }, limits: { cpuCores: 0.1 } };
const failed = { succeeded: false };

test.each([
  ["a roomy step", [podUsage()], memory(240, 416)],
  ["the highest of its runs", [podUsage({ peakBytes: GI }), podUsage()], memory(1280, 2048)],
  ["a tiny step", [podUsage({ peakBytes: MI })], memory(32, 128)],
  ["a tiny step that asks for less than the floor", [podUsage({ peakBytes: MI, ...both(16 * MI) })], memory(16, 16)],
  ["a step that asks for nothing", [podUsage({ requests: {}, limits: {} })], memory(240, 416)],
  ["a request that equals its limit", [podUsage(both(2 * GI))], memory(320, 320)],
  ["a step that fills its limit with page cache", [podUsage({ peakWithCacheBytes: 4 * GI })], memory(240, 416)],
  ["a long run that may have had a burst", [podUsage({ ...short, samples: 30 })], memory(240, 1408)],
  ["the same, at its limit", [podUsage({ ...short, samples: 30, peakWithCacheBytes: 4 * GI })], memory(240, 4096)],
  ["the same, with equal request and limit", [podUsage({ ...short, samples: 30, ...both(GI) })], memory(1024, 1024)],
  ["a short run, by the kernel's peak", [podUsage(short)], memory(1152, 1920)],
  ["a short run that fills its limit with page cache", [podUsage({ ...short, peakWithCacheBytes: 4 * GI })], undefined],
  ["a short run with much page cache and no request", [podUsage({ ...short, requests: {}, limits: {} })], undefined],
  ["a short run that was sized so", [podUsage({ ...short, ...both(1408 * MI) })], memory(1408, 1408)],
  ["a short run with no upper bound", [podUsage(unbounded)], undefined],
  ["a short run, by its pod's peak", [podUsage(unbounded, { pod: { peakWithCacheBytes: GI } })], memory(1280, 2048)],
  ["a pod's peak that was read too early", [podUsage(unbounded, { pod: { peakWithCacheBytes: MI } })], undefined],
  ["a failed run", [podUsage({}, failed)], undefined],
  ["a failed run that used more", [podUsage({ peakBytes: GI }, failed), podUsage()], memory(1280, 2048)],
  ["a throttled run", [podUsage(throttled)], undefined],
  ["an OOM-killed run", [podUsage(killed, failed)], memory(192, 192)],
  ["an OOM kill that a later run explains", [podUsage(killed, failed), podUsage()], memory(240, 416)],
  [
    "an OOM kill above every whole run",
    [podUsage({ ...killed, peakWithCacheBytes: GI, ...both(GI) }, failed), podUsage()],
    memory(2048, 4096),
  ],
  ["a step that its node's OOM killer took", [podUsage({ oomKilled: true }, failed)], memory(2048, 4096)],
  ["an OOM kill with no limit", [podUsage({ ...killed, requests: {}, limits: {} }, failed)], memory(160, undefined)],
])("memory of %s", (_, pods, expected) => {
  expect(sizeMemory(totalsOfAll(...pods))).toEqual(expected);
});

test.each([
  ["a roomy step, which gets no limit", [podUsage()], { request: 0.3 }],
  ["an idle step", [podUsage({ cpuSeconds: 1 })], { request: 0.05 }],
  ["a step that uses more than it asks for", [podUsage({ cpuSeconds: 4 * 3600 })], { request: 4.8 }],
  ["a step with a limit, which stays", [podUsage({ limits: { cpuCores: 4 } })], { request: 0.3, limit: 4 }],
  ["a Guaranteed step", [podUsage(both(GI, 8))], { request: 2, limit: 2 }],
  ["a small Guaranteed step", [podUsage({ ...both(GI, 0.5), peakCores: 0.01 })], { request: 0.5, limit: 0.5 }],
  ["a throttled step", [podUsage(throttled)], { request: 0.15, limit: 0.2 }],
  ["a throttled Guaranteed step", [podUsage({ ...throttled, ...both(GI, 0.5) })], { request: 1, limit: 1 }],
  ["a step with short bursts", [podUsage({ ...throttled, throttledShare: 0.05 })], { request: 0.1, limit: 0.1 }],
  ["a step whose limit has since gone", [podUsage(throttled), podUsage()], { request: 0.3 }],
  ["a failed run", [podUsage({}, failed)], undefined],
  ["an OOM-killed run", [podUsage(killed)], undefined],
  ["a short run whose end was missed", [podUsage({ samples: 2, lowerBounds: ["cpuSeconds"] })], undefined],
  ["a run of unknown length", [podUsage({ seconds: undefined })], undefined],
])("CPU of %s", (_, pods, expected) => {
  expect(sizeCpu(totalsOfAll(...pods))).toEqual(expected);
});

test("advice is against the latest run's requests, and the largest saving comes first", () => {
  const step = (name, ...pods) => ({ namespace: "ci", template: "t", step: name, totals: totalsOfAll(...pods) });
  const sized = { requests: { memoryBytes: 240 * MI, cpuCores: 0.3 }, limits: { memoryBytes: 416 * MI } };
  const rows = advise([
    step("unknown", podUsage({}, failed)),
    step("killed", podUsage(killed, failed)),
    step("mended", podUsage(), podUsage(sized)),
    step("wasteful", podUsage(sized), podUsage()),
  ]);
  expect(rows.map(({ step }) => step)).toEqual(["wasteful", "mended", "killed", "unknown"]);
  expect(rows[0].memory.freedHours).toBeCloseTo(2 * (2 - 240 / 1024));
  expect(rows[0].cpu.freedHours).toBeCloseTo(2 * 1.7);
  expect(rows[0].resources).toEqual({ requests: { memory: "240Mi", cpu: "300m" }, limits: { memory: "416Mi" } });
  expect([rows[1].memory.freedHours, rows[1].cpu.freedHours]).toEqual([0, 0]);
  expect(rows[2].memory).toMatchObject({ used: 128 * MI, isLowerBound: true });
  expect(rows[3].resources).toEqual({ requests: { memory: "2Gi", cpu: "2" }, limits: { memory: "4Gi" } });
});

const pair = (unit) =>
  fc.tuple(fc.constantFrom(0, 1, 3, 16, 80), fc.constantFrom(0, 1, 1, 4)).map(([n, by]) => [n * unit, n * unit * by]);
const settings = fc.tuple(pair(64 * MI), pair(0.125)).map(([bytes, cores]) => ({
  requests: { memoryBytes: bytes[0] || undefined, cpuCores: cores[0] || undefined },
  limits: { memoryBytes: bytes[1] || undefined, cpuCores: cores[1] || undefined },
}));
const anyRun = fc.record({
  peakBytes: fc.integer({ min: 1, max: 4000 }).map((n) => n * MI),
  cacheBytes: fc.constantFrom(0, 10 * MI, GI),
  cpuSeconds: fc.nat(20_000),
  samples: fc.constantFrom(1, 100),
  lowerBounds: fc.subarray(["peakBytes", "peakWithCacheBytes", "cpuSeconds"]),
  trouble: fc.constantFrom("none", "none", "failed", "killed", "throttled"),
});
const podOf = ({ cacheBytes, trouble, ...run }, resources) => {
  const signs = { oomKilled: trouble === "killed", throttledShare: trouble === "throttled" ? 0.8 : 0 };
  const container = { ...run, ...signs, ...resources, peakWithCacheBytes: run.peakBytes + cacheBytes };
  return podUsage(container, { succeeded: trouble !== "failed" });
};
const forAll = (check) =>
  fc.assert(fc.property(settings, fc.array(anyRun, { minLength: 1, maxLength: 4 }), check), { seed: 7, numRuns: 3000 });

test("a suggestion is a valid spec that covers every run, keeps the QoS class and adds no CPU limit", () => {
  forAll((resources, runs) => {
    const history = totalsOfAll(...runs.map((run) => podOf(run, resources)));
    const [bytes, cores] = [sizeMemory(history), sizeCpu(history)];
    const { requests, limits } = resources;
    for (const sizes of [bytes, cores].filter(Boolean)) {
      expect(sizes.request).toBeGreaterThan(0);
      expect(sizes.request).toBeLessThanOrEqual(sizes.limit ?? Number.MAX_SAFE_INTEGER);
    }
    for (const { peakBytes } of runs) expect(bytes?.limit ?? Infinity).toBeGreaterThanOrEqual(1.5 * peakBytes);
    if (limits.memoryBytes && limits.cpuCores && Bun.deepEquals(requests, limits)) {
      expect([bytes?.request, cores?.request]).toEqual([bytes?.limit, cores?.limit]);
    }
    if (!limits.cpuCores) expect(cores?.limit).toBeUndefined();
  });
});

test("a failed, OOM-killed or throttled run lowers nothing", () => {
  forAll((resources, [extra, ...runs]) => {
    fc.pre(extra.trouble !== "none");
    const pods = runs.map((run) => podOf(run, resources));
    for (const [size, unit] of [
      [sizeMemory, "memoryBytes"],
      [sizeCpu, "cpuCores"],
    ]) {
      const present = { request: resources.requests[unit] ?? 0, limit: resources.limits[unit] };
      const before = size(totalsOfAll(...pods));
      const after = size(totalsOfAll(...pods, podOf(extra, resources)));
      if (!after) continue;
      expect(after.request).toBeGreaterThanOrEqual((before ?? present).request);
      expect(after.limit ?? Infinity).toBeGreaterThanOrEqual((before ?? present).limit ?? 0);
    }
  });
});
