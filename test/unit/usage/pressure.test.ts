import { expect, onTestFinished, test } from "bun:test";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PodMeter } from "../../../agent/node/sources/usage/pod-meter.ts";
import { PodSampler } from "../../../agent/node/sources/usage/pod-sampler.ts";
import { readPressure } from "../../../agent/node/sources/usage/pressure.ts";
import { ZERO } from "../../../agent/node/sources/usage/run-meter.ts";
import { readPeriod, toTemplateTotals } from "../../../agent/runs/template-totals.ts";
import { sizeCpu } from "../../../agent/sizing/formula.ts";
import { listNotes } from "../../../agent/sizing/notes.ts";
import { podUsage, totalsOfAll } from "../advice/runs.ts";
import { at, exited, meta, pod, show } from "../explain/objects.ts";

test("only the time in which none of a pod's threads ran is read, and a kernel without the files gives nothing", () => {
  const dir = mkdtempSync(join(tmpdir(), "pressure-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  expect(readPressure(dir)).toBeUndefined();
  const line = (kind, us) => `${kind} avg10=1.00 avg60=0.50 avg300=0.10 total=${us}\n`;
  writeFileSync(join(dir, "cpu.pressure"), line("some", 9e6));
  writeFileSync(join(dir, "io.pressure"), line("some", 5e6) + line("full", 4e6));
  expect(readPressure(dir)).toEqual({ diskWaitSeconds: 4 });
  writeFileSync(join(dir, "cpu.pressure"), line("some", 9e6) + line("full", 250_000));
  expect(readPressure(dir)).toEqual({ cpuWaitSeconds: 0.25, diskWaitSeconds: 4 });
});

/** Each second gives the milliseconds that "main" ran, waited and was throttled, and the length of its throttled periods. An idle "proxy" runs beside it. */
function meterOf(seconds) {
  const meter = new PodMeter(undefined);
  const sum = { cpuMs: 0, waitMs: 0, throttledMs: 0, cappedMs: 0 };
  for (const [index, [cpuMs, waitMs, throttledMs, isGone, cappedMs = throttledMs]] of [
    [0, 0, 0],
    ...seconds,
  ].entries()) {
    sum.cpuMs += cpuMs;
    sum.waitMs += waitMs;
    sum.throttledMs += throttledMs;
    sum.cappedMs += cappedMs;
    const containers = new Map([["proxy", ZERO]]);
    if (!isGone) containers.set("main", { ...ZERO, ...sum });
    const pressure = { cpuWaitSeconds: sum.waitMs / 1000, diskWaitSeconds: index / 10 };
    meter.add({ pod: { ...ZERO, cpuMs: sum.cpuMs }, containers, nodeHugeBytes: 0, at: index * 1000, pressure });
  }
  return meter;
}

const times = (count, ...seconds) => Array.from({ length: count }, () => seconds).flat();

test.each([
  ["on a busy node", times(20, [200, 800, 0]), 16, 0.8],
  ["that ends on a busy node", [...times(19, [200, 800, 0]), [200, 800, 0, true]], 16, 0.8],
  ["at its own limit", times(20, [200, 800, 800]), 0, undefined],
  ["whose throttling is counted late", times(10, [200, 800, 880], [200, 800, 720]), 0, undefined],
  ["that gets all of its limit from a busy node", times(20, [200, 800, 250, false, 1000]), 0, undefined],
  ["at its limit on a busy node", times(20, [100, 900, 300]), 12, 0.6],
  ["that meets its limit only as it ends", [...times(19, [200, 0, 0]), [200, 800, 800, true]], 0, undefined],
  ["whose node has calmed down", [...times(10, [200, 800, 0]), ...times(10, [1000, 0, 0])], 8, undefined],
])("a step %s", (_, seconds, waited, share) => {
  const { runs, pressure } = meterOf(seconds);
  expect(runs.get("main").usage.cpuWaitSeconds).toBeCloseTo(waited);
  expect(runs.get("main").usage.diskWaitSeconds).toBeCloseTo(2);
  expect(runs.get("main").usage.memoryWaitSeconds).toBeUndefined();
  expect(runs.get("proxy").usage.cpuWaitSeconds).toBeUndefined();
  expect(pressure.starved).toEqual(share && { id: "main", pace: { share } });
});

test("a quiet pod's pressure is not read again", () => {
  const counters = { ...ZERO };
  let reads = 0;
  const reader = {
    all: () => ({ ...counters }),
    nodeHugeBytes: () => 0,
    pressure: () => ({ diskWaitSeconds: reads++ }),
  };
  const cgroups = { podFolder: () => "/no/such/cgroup", watchContainers: () => () => {} };
  const sampler = new PodSampler("a", new PodMeter(undefined), cgroups, reader, () => {}, 0);
  for (const minute of [0, 1, 2]) sampler.sample(minute * 60_000, false);
  expect(reads).toBe(1);
  counters.cpuMs = 500;
  sampler.sample(180_000, false);
  expect(reads).toBe(2);
});

const starved = { cpuWaitSeconds: 1800 };

test.each([
  ["a run that hardly waited", [{ cpuWaitSeconds: 30 }], 1.1],
  ["a starved run", [starved], 2],
  ["a starved run among others", [{}, starved, {}], 2],
  ["a run that was starved in its one burst", [{ cpuSeconds: 10, cpuWaitSeconds: 10 }], 2],
  ["a starved run that got more than it asked for", [{ ...starved, requests: { cpuCores: 0.1 } }], 0.9],
  [
    "a starved Guaranteed run",
    [{ ...starved, requests: { memoryBytes: 1, cpuCores: 8 }, limits: { memoryBytes: 1, cpuCores: 8 } }],
    8,
  ],
])("the CPU request after %s", (_, runs, request) => {
  const totals = totalsOfAll(...runs.map((run) => podUsage(run)));
  expect(sizeCpu(totals, { tightLimits: true }).request).toBe(request);
  const notes = listNotes({ totals, memory: {}, cpu: {} });
  expect(notes.some((note) => note.includes("starved"))).toBe(request !== 1.1);
});

test.each([
  [starved, true],
  [{ throttledShare: 0.9, cpuWaitSeconds: 2, diskWaitSeconds: 1800 }, false],
])("explain blames the node for %j: %p", async (figures, isBlamed) => {
  const annotations = { "stepwarden/usage": JSON.stringify(podUsage(figures)) };
  const pods = [pod(meta("p", undefined, { annotations }), "Succeeded", { main: exited(0) })];
  const text = (await show("pod/p", { pods })).join(" ").replace(/\s+/g, " ");
  expect(/was slow because its node.* was busy\. It waited 30m for CPU/.test(text)).toBe(isBlamed);
  expect(text).toContain(`waited 1800s for ${isBlamed ? "its node's CPU" : "disk"}`);
});

test("history remembers that a run was starved, however little CPU time it got", () => {
  const brief = { seconds: 3, cpuSeconds: 0.3, peakCores: 0.1, burstCores: 0.1, cpuWaitSeconds: 2.7 };
  const usage = podUsage(brief, { pod: { cpuSeconds: 0.3 } });
  const run = { kind: "Workflow", template: "etl", verdict: "succeeded", finishedAt: at(9), seconds: 9 };
  const attempt = { name: "load", verdict: "succeeded", pod: { name: "p" }, findings: [], usage };
  const { steps, figures } = toTemplateTotals(run, [attempt]);
  expect(sizeCpu(readPeriod(steps[0].containers[0].periods[0], figures))).toEqual({ request: 2 });
});
