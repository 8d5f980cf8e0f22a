import { expect, test } from "bun:test";
import { Terminal } from "../../../agent/cli/view/terminal.ts";
import { usageLines } from "../../../agent/cli/view/usage.ts";
import { advise } from "../../../agent/sizing/advice.ts";
import { GI, MI, podUsage, totalsOfAll } from "./runs.ts";

const both = (memoryBytes, cpuCores) => ({ requests: { memoryBytes, cpuCores }, limits: { memoryBytes, cpuCores } });
const step = (template, name, container, ...pods) => ({
  namespace: "ci",
  template,
  step: name,
  container,
  totals: totalsOfAll(...pods),
});
const killed = podUsage(
  { oomKilled: true, hitLimitBytes: GI, peakWithCacheBytes: GI, ...both(GI, 1) },
  { succeeded: false },
);
const short = {
  seconds: 2,
  samples: 1,
  cpuSeconds: 0.1,
  peakCores: 0.05,
  burstCores: 0.1,
  lowerBounds: ["peakBytes"],
  peakBytes: MI,
};
const STEPS = [
  step("etl", "load", "main", ...Array(12).fill(podUsage())),
  step("etl", "train", "main", podUsage(both(GI, 1)), killed),
  step("release", "build", "step-clone", podUsage({ ...short, peakWithCacheBytes: 40 * MI })),
  step(
    "release",
    "build",
    "step-compile",
    podUsage({ throttledShare: 0.9, cpuSeconds: 1790, peakCores: 0.5, ...both(GI, 0.5) }),
  ),
  step("backup", "backup", "main", podUsage({ requests: {}, limits: {} }, { succeeded: false })),
];
const table = (width, steps = STEPS, colour = false) => usageLines(advise(steps), new Terminal(width, colour), false);

test("at 80 columns a name stands above its figures", () => {
  expect(`\n${table(80).join("\n")}\n`).toMatchInlineSnapshot(`
    "
               USED             REQUEST          LIMIT        FREES
    etl/load  12 runs
      memory  200Mi █░░░░░░░░░      2Gi → 240Mi    4Gi           21 GiB-h
      cpu      900m █████░░░░░        2 → 1.1     none           11 core-h

    release/build (step-clone)  1 run
      memory  ≤40Mi █░░░░░░░░░      2Gi → 48Mi     4Gi        0.001 GiB-h
      cpu       50m █░░░░░░░░░        2 → 150m    none        0.001 core-h

    etl/train  2 runs
      memory   ≥1Gi ██████████      1Gi → 2Gi      1Gi → 2Gi     -2 GiB-h
      cpu      900m █████████░        1              1
      ! OOM-killed in 1 of 2 runs

    release/build (step-compile)  1 run
      memory ≥200Mi ██░░░░░░░░      1Gi            1Gi        not enough data
      cpu     ≥500m ██████████     500m → 1       500m → 1     -0.5 core-h
      ! throttled by its CPU limit in its only run

    backup  1 run
      memory ≥200Mi                none           none        not enough data
      cpu     ≥900m                none           none        not enough data
      ! no run both succeeded and was measured to its end
      ! no request is added, so that its pod stays BestEffort

    Suggestions (→) would free 19 GiB-hours and 10 core-hours over these runs.
    "
  `);
});

test("at 120 columns it stands beside them", () => {
  expect(`\n${table(120).join("\n")}\n`).toMatchInlineSnapshot(`
    "
    STEP                          RUNS           USED             REQUEST          LIMIT        FREES
    etl/load                        12  memory  200Mi █░░░░░░░░░      2Gi → 240Mi    4Gi           21 GiB-h
                                        cpu      900m █████░░░░░        2 → 1.1     none           11 core-h
    release/build (step-clone)       1  memory  ≤40Mi █░░░░░░░░░      2Gi → 48Mi     4Gi        0.001 GiB-h
                                        cpu       50m █░░░░░░░░░        2 → 150m    none        0.001 core-h
    etl/train                        2  memory   ≥1Gi ██████████      1Gi → 2Gi      1Gi → 2Gi     -2 GiB-h
                                        cpu      900m █████████░        1              1
                                        ! OOM-killed in 1 of 2 runs
    release/build (step-compile)     1  memory ≥200Mi ██░░░░░░░░      1Gi            1Gi        not enough data
                                        cpu     ≥500m ██████████     500m → 1       500m → 1     -0.5 core-h
                                        ! throttled by its CPU limit in its only run
    backup                           1  memory ≥200Mi                none           none        not enough data
                                        cpu     ≥900m                none           none        not enough data
                                        ! no run both succeeded and was measured to its end
                                        ! no request is added, so that its pod stays BestEffort

    Suggestions (→) would free 19 GiB-hours and 10 core-hours over these runs.
    "
  `);
});

test("in a pipe each line of a step names it", () => {
  expect(table(Infinity).filter((line) => line.startsWith("etl/train "))).toHaveLength(3);
});

test.each([80, 100, 120])("long names, large figures and colour fit in %d columns", (width) => {
  const huge = podUsage({ peakBytes: 700 * MI, seconds: 9e6, cpuSeconds: 2e8, ...both(1100 * GI + MI, 128) });
  const steps = [...STEPS, step("t".repeat(200), "s".repeat(200), "main", huge)];
  for (const line of table(width, steps, true)) expect(Bun.stringWidth(line)).toBeLessThanOrEqual(width);
});

test("a name carries no escape to the terminal", () => {
  expect(table(120, [step("a\x1b[2J", "b\nc", "main", podUsage())])[1]).toStartWith("a [2J/b c ");
});
