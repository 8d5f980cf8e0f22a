import { describe, expect, test } from "bun:test";
import { paceOf } from "../../../agent/node/sources/usage/pace.ts";
import { PodMeter, UNSEEN } from "../../../agent/node/sources/usage/pod-meter.ts";
import { ZERO } from "../../../agent/node/sources/usage/run-meter.ts";
import { summarize } from "../../../agent/node/sources/usage/summary.ts";
import { exited, pod, SUCCEEDED } from "../rules/snapshots.ts";

const MiB = 2 ** 20;

/** Sizes in MiB. Unless it is said otherwise, the cgroup is at its peak, and has allocated only what it holds. */
function counters({ cpuMs = 0, held = 0, cache = 0, peak = held + cache, faulted = held, limit = 4096, ...more }) {
  const sizes = {
    heldBytes: held,
    cacheBytes: cache,
    chargedBytes: held + cache,
    peakChargedBytes: peak,
    faultedBytes: faulted,
  };
  const bytes = Object.entries({ ...sizes, limitBytes: limit }).map(([name, mib]) => [name, mib * MiB]);
  return { ...ZERO, cpuMs, ...Object.fromEntries(bytes), ...more };
}

/** Each sample is `[pod, containers]`, a second after the one before. */
function meterOf(samples, earlier?) {
  const meter = new PodMeter(earlier);
  samples.forEach(([whole, parts = { main: whole }], index) => {
    const containers = new Map(Object.entries(parts).map(([id, part]) => [id, counters(part)]));
    meter.add({ pod: counters(whole), containers, nodeHugeBytes: 0, at: index * 1000 });
  });
  return meter;
}

function figuresOf(meter, id = "main", hasExactIo = true) {
  const step = { pod: pod("a", SUCCEEDED, { containers: [exited("main", "main")] }), facts: {} };
  const runs = [{ ...meter.runs.get(id).usage, name: "main" }];
  return summarize(step, runs, meter.last.pod, hasExactIo).containers[0];
}

const GONE = {};

describe("a container's figures", () => {
  test("page cache counts in the kernel's peak alone", () => {
    const copying = { cpuMs: 500, held: 20, cache: 900 };
    const figures = figuresOf(
      meterOf([[{ held: 20 }], [copying], [{ ...copying, held: 0, peak: 920, faulted: 20 }, GONE]]),
    );
    expect(figures).toMatchObject({ peakBytes: 20 * MiB, peakWithCacheBytes: 920 * MiB });
    expect(figures.lowerBounds).toBeUndefined();
  });

  test("a burst between two samples is read from the kernel's peak", () => {
    const meter = meterOf([[{ held: 10 }], [{ cpuMs: 300, held: 10, peak: 310, faulted: 310 }]]);
    expect(figuresOf(meter).peakBytes).toBe(310 * MiB);
  });

  test("memory that an exiting process is still charged for is not taken for cache", () => {
    const meter = meterOf([[{ held: 1 }], [{ held: 1, peak: 300, faulted: 300, chargedBytes: 290 * MiB }]]);
    expect(figuresOf(meter).peakBytes).toBe(298 * MiB);
  });

  test("cache that came and went between two samples is no burst", () => {
    expect(figuresOf(meterOf([[{ held: 10 }], [{ cpuMs: 300, held: 10, peak: 310 }]])).peakBytes).toBe(10 * MiB);
  });

  test("a burst that may have taken the cache's place makes the peak a lower bound", () => {
    const full = { held: 10, cache: 502, limit: 512 };
    expect(figuresOf(meterOf([[full], [{ ...full, faulted: 300 }]])).lowerBounds).toEqual(["peakBytes"]);
  });

  test("the last interval is what the pod gained, less what its other containers did", () => {
    const meter = meterOf([
      [
        { cpuMs: 110, held: 30 },
        { main: { cpuMs: 100, held: 10 }, wait: { cpuMs: 10, held: 20 } },
      ],
      [{ cpuMs: 950, held: 20, peak: 220, faulted: 220, writtenBytes: 7 }, { wait: { cpuMs: 50, held: 20 } }],
    ]);
    expect(figuresOf(meter)).toMatchObject({ cpuSeconds: 0.9, peakBytes: 200 * MiB, writtenBytes: 7 });
    expect(figuresOf(meter, "wait")).toMatchObject({ cpuSeconds: 0.05, peakBytes: 20 * MiB });
  });

  test("two containers that end in one interval have only lower bounds", () => {
    const part = { cpuMs: 100, held: 10 };
    const meter = meterOf([
      [
        { cpuMs: 200, held: 20 },
        { main: part, other: part },
      ],
      [{ cpuMs: 900, peak: 20 }, GONE],
    ]);
    expect(figuresOf(meter)).toMatchObject({ cpuSeconds: 0.1, lowerBounds: expect.arrayContaining(["cpuSeconds"]) });
  });

  test("one that came and went unseen gets the pod's totals", () => {
    const meter = meterOf([
      [{}, GONE],
      [{ cpuMs: 400, peak: 50, faulted: 50 }, GONE],
    ]);
    expect(figuresOf(meter, UNSEEN)).toMatchObject({ cpuSeconds: 0.4, peakBytes: 50 * MiB });
  });

  test.each([
    ["in its containers", { main: { cpuMs: 5000 } }, true],
    ["in its sandbox", { main: {}, sandbox: { cpuMs: 5000 } }, false],
    ["in a VM", {}, false],
  ])("a pod whose work is %s", (_, parts, shows) => {
    const meter = meterOf([[{ cpuMs: 5000 }, parts]]);
    if (parts.main) meter.runs.get("main").usage.name = "main";
    expect(meter.showsContainers).toBe(shows);
  });

  test("an old peak of page cache does not blame the container's limit for the node's shortage", () => {
    const meter = meterOf([[{ held: 200, cache: 3000 }], [{ held: 200, peak: 3200 }]]);
    meter.runs.get("main").noteMemory(counters({}));
    expect(meter.runs.get("main").usage.memory.scope).toBe("node");
  });

  test("a step that exits 0 when it is deleted has not succeeded", () => {
    const runs = [{ ...meterOf([[{ held: 1 }]]).runs.get("main").usage, name: "main" }];
    const told = (interrupted) =>
      summarize({ pod: pod("a", SUCCEEDED), facts: {}, interrupted }, runs, undefined, true);
    expect([told(false).succeeded, told(true).succeeded]).toEqual([true, false]);
  });

  test("what cannot be known is absent, not zero", () => {
    const old = { cpuMs: 100, held: 10, peakChargedBytes: undefined, lacksIo: true };
    const figures = JSON.parse(JSON.stringify(figuresOf(meterOf([[old], [old]]))));
    expect(figures).not.toContainAnyKeys(["peakWithCacheBytes", "readBytes", "writtenBytes"]);
    expect(figuresOf(meterOf([[{ held: 1, readBytes: 5 }]]), "main", false)).toMatchObject({
      ...{ readBytes: 5, writtenBytes: undefined },
      lowerBounds: ["readBytes"],
    });
  });

  test.each([
    ["has not moved, the journal's peak stands", 100, undefined],
    ["has risen, the journal's peak is a lower bound", 400, ["peakBytes"]],
  ])("after a restart, where the kernel's peak %s", (_, peak, lowerBounds) => {
    const earlier = { main: meterOf([[{ cpuMs: 100, held: 100 }]]).runs.get("main").usage };
    const figures = figuresOf(meterOf([[{ cpuMs: 700, held: 5, peak }]], earlier));
    expect([figures.peakBytes, figures.cpuSeconds, figures.lowerBounds]).toEqual([100 * MiB, 0.7, lowerBounds]);
  });
});

describe("the pace of ten seconds", () => {
  const pace = (to, before = {}) => paceOf(counters({}), counters({ limit: 100, ...to }), 10_000, before);
  const rereading = { cpuMs: 3000, rereadBytes: 500 * MiB };

  test.each([
    ["an engine's polling", { cpuMs: 30 }, { activity: "idle" }],
    ["light work", { cpuMs: 300 }, {}],
    ["a copy that uses no CPU", { readBytes: 100 * MiB }, { activity: "busy" }],
    ["a tiny limit", { cpuMs: 50, throttledMs: 9900 }, { activity: "busy", throttled: { share: 0.99 } }],
    ["a burst against the limit", { cpuMs: 1000, throttledMs: 2000 }, { activity: "busy" }],
    ["streaming", { ...rereading, held: 10, cache: 90 }, { activity: "busy" }],
    ["streaming beside a large heap", { ...rereading, held: 12_500, limit: 16_384 }, { activity: "busy" }],
    ["a full heap", { cpuMs: 3000, held: 95 }, { activity: "busy" }],
    [
      "re-reading beside a full heap",
      { ...rereading, held: 95 },
      { activity: "busy", thrashing: { heldBytes: 95 * MiB, rereadBytesPerSecond: 50 * MiB } },
    ],
  ])("%s", (_, to, expected) => expect(pace(to)).toEqual(expected));

  test("a state near its threshold does not flap, and keeps its first figures", () => {
    const throttled = { share: 0.55 };
    expect(pace({ throttledMs: 4500 }, { throttled }).throttled).toEqual(throttled);
    expect(pace({ throttledMs: 4500 }).throttled).toBeUndefined();
  });
});

test.each([
  ["are counted once they arrive", 208, 200],
  ["are not made up where page cache came and went", 108, 100],
])("the last page faults of a container, which reach its pod's counters late, %s", (_, faulted, peak) => {
  const inMiB = (cpuMs, held, faults, charged, peakCharged) => ({
    ...{ ...ZERO, cpuMs, heldBytes: held * MiB, faultedBytes: faults * MiB },
    ...{ chargedBytes: charged * MiB, peakChargedBytes: peakCharged * MiB },
  });
  const meter = new PodMeter(undefined);
  const add = (at, pod, containers) => meter.add({ pod, containers: new Map(containers), nodeHugeBytes: 0, at });
  const sandbox = ["sandbox", inMiB(34, 0, 4, 0, 4)];
  add(0, inMiB(108, 100, 108, 101, 101), [sandbox, ["main", inMiB(74, 100, 104, 101, 101)]]);
  add(120, inMiB(186, 100, 108, 0, 201), [sandbox]);
  add(1500, inMiB(187, 0, faulted, 0, 201), []);
  expect(meter.runs.get("main").usage.peakBytes / MiB).toBeCloseTo(peak, -1);
});

test("a burst after a quiet spell is bounded by all the work since the last sample", () => {
  const meter = new PodMeter(undefined);
  for (const [at, cpuMs] of [
    [0, 0],
    [1000, 500],
    [11_000, 4500],
  ]) {
    meter.add({ pod: counters({ cpuMs }), containers: new Map([["main", counters({ cpuMs })]]), nodeHugeBytes: 0, at });
  }
  expect(figuresOf(meter)).toMatchObject({ peakCores: 0.5, burstCores: 4 });
});

test("a step that waited its turn is measured over that turn, and finds what the one before it left", () => {
  const files = { held: 300, sharedBytes: 300 * MiB };
  const waiting = Array(9).fill([files, { fetch: files, main: {} }]);
  const working = [0, 1, 2].map((n) => {
    const main = { cpuMs: n * 1000, throttledMs: n * 500, held: 50 };
    return [{ ...main, ...files, held: 350 }, { main }];
  });
  const runs = [...meterOf([...waiting, ...working]).runs].map(([name, { usage }]) => ({ ...usage, name }));
  const containers = [exited("fetch", "main"), exited("main", "main")];
  const summaryIn = (engine) =>
    summarize({ pod: pod("a", SUCCEEDED, { containers }), facts: {}, engine }, runs, undefined, true).containers[1];
  expect(summaryIn({ runsContainersInTurn: true })).toMatchObject({
    seconds: 11,
    turnSeconds: 2,
    throttledShare: 0.5,
    leftBytes: 300 * MiB,
  });
  expect(summaryIn({})).toMatchObject({ turnSeconds: undefined, throttledShare: 0.091 });
});
