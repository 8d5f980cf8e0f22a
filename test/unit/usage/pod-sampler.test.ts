import { expect, onTestFinished, test } from "bun:test";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PodMeter } from "../../../agent/node/sources/usage/pod-meter.ts";
import { PodSampler } from "../../../agent/node/sources/usage/pod-sampler.ts";
import { ZERO } from "../../../agent/node/sources/usage/run-meter.ts";

const MiB = 2 ** 20;

test.each([
  ["fills 30 MiB", 30, true],
  ["only ticks over", 0.1, false],
])("a pod that %s in 10 ms of CPU time is sampled again only if its memory has moved", (_, mib, isWanted) => {
  const counters = { ...ZERO, cpuMs: 10, heldBytes: 29 * MiB, chargedBytes: 29 * MiB };
  const reader = {
    all: () => ({ ...counters }),
    cpuMs: () => counters.cpuMs,
    chargedBytes: () => counters.chargedBytes,
    nodeHugeBytes: () => 0,
  };
  const cgroups = { podFolder: () => "/no/such/cgroup", watchContainers: () => () => {} };
  const sampler = new PodSampler("a", new PodMeter(undefined), cgroups, reader, () => {}, 0);
  sampler.sample(0, true);
  Object.assign(counters, { cpuMs: 20, chargedBytes: (29 + mib) * MiB });
  expect(sampler.poll(250)).toBe(isWanted);
});

test("quiet pods are polled together, whenever they came, and one that begins to work is polled every second", () => {
  const counters = { ...ZERO };
  const reader = { all: () => ({ ...counters }), cpuMs: () => counters.cpuMs, nodeHugeBytes: () => 0 };
  const cgroups = { podFolder: () => "/no/such/cgroup", watchContainers: () => () => {} };
  const samplers = [60_000, 62_500, 69_000, 69_700].map((now) => {
    const sampler = new PodSampler("a", new PodMeter(undefined), cgroups, reader, () => {}, now);
    sampler.poll(now);
    return sampler;
  });
  expect(samplers.map(({ dueAt }) => dueAt)).toEqual([70_000, 70_000, 70_000, 80_000]);
  counters.cpuMs = 500;
  samplers[0].poll(70_000);
  expect(samplers[0].dueAt).toBe(71_000);
});

test.each([
  ["after a long wait is not spread over that wait", (second) => (second > 20 ? 1000 : 0), 1],
  ["that trickles on is no burst", () => 4, 0.004],
])("work %s", (_, cpuMsIn, peakCores) => {
  const folder = mkdtempSync(join(tmpdir(), "pod-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, "a".repeat(64)));
  const counters = { ...ZERO };
  const reader = {
    all: () => ({ ...counters }),
    cpuMs: () => counters.cpuMs,
    chargedBytes: () => 0,
    nodeHugeBytes: () => 0,
  };
  const cgroups = { podFolder: () => folder, watchContainers: () => () => {} };
  const sampler = new PodSampler("a", new PodMeter(undefined), cgroups, reader, () => {}, 0);
  sampler.sample(0, true);
  for (let second = 1; second <= 25; second++) {
    counters.cpuMs += cpuMsIn(second);
    if (second % 5 === 0 && sampler.poll(1000 * second)) sampler.sample(1000 * second, false);
  }
  expect([...sampler.meter.runs.values()][0].usage.peakCores).toBeCloseTo(peakCores, 3);
});

test("a pod that does not run at all is sampled once more to show that, and again as soon as it has run", () => {
  const folder = mkdtempSync(join(tmpdir(), "pod-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, "a".repeat(64)));
  const counters = { ...ZERO };
  let descriptors = 0;
  const keepOpen = () => ++descriptors && (() => descriptors--);
  const reader = { all: () => ({ ...counters }), cpuMs: () => counters.cpuMs, nodeHugeBytes: () => 0, keepOpen };
  const cgroups = { podFolder: () => folder, watchContainers: () => () => {} };
  const sampler = new PodSampler("a", new PodMeter(undefined), cgroups, reader, () => {}, 0);
  const sampledAt = [];
  for (let second = 0; second <= 900; second += 10) {
    if (second === 600) counters.cpuMs += 0.1;
    if (sampler.poll(1000 * second) && sampler.sample(1000 * second, false)) sampledAt.push(second);
  }
  expect([sampledAt, descriptors]).toEqual([[0, 30, 600], 1]);
  sampler.stop();
  expect(descriptors).toBe(0);
});
