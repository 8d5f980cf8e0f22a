// These sections run the host's `python3`, `sort` and `java`. `raise-grid` draws the manual's picture as `dist/raises.svg`.
import { dirname, join } from "node:path";
import { parseSize } from "../../../agent/base/units.ts";
import { BINARY } from "../../../scripts/build.ts";
import { RAISE } from "../../cluster/raise/steps.ts";
import { eventually, memoryLimit, statusOf } from "../../harness/index.ts";
import { inLanes } from "../../harness/suite.ts";
import { attend, launch, PATIENCE, range, type Section } from "../section.ts";
import { millicores } from "../usage.ts";
import { type Cell, pictureOf } from "./picture.ts";
import { climbsStairs, grows, hostProgram, REAL_PROGRAMS } from "./programs.ts";
import { lost, runSteps } from "./trial.ts";

/** The kubelet takes no resize for a second or two after it has started a container. */
const SETTLED_S = 3;

const climber = (limitMiB: number, factor: number, mibPerSecond: number, delaySeconds = SETTLED_S) =>
  hostProgram(limitMiB, grows(Math.round(limitMiB * factor), mibPerSecond, delaySeconds));

/** Shows how many of these steps die, with the agent and, for the first few, without it. */
function trial(measure: string, steps: object[], atOnce: number, target?: number): Section {
  return async (t, show) => {
    const results = await runSteps(t, steps, atOnce);
    const twins = await runSteps(t, steps.slice(0, 5), 5, true);
    show({ measure: `${measure}: lost`, value: lost(results), unit: `of ${steps.length}`, target });
    show({ measure: "  without the agent", value: lost(twins), unit: `of ${twins.length}` });
    const overshoots = results.filter(({ succeeded }) => succeeded).map(({ overshoot }) => overshoot);
    show({
      measure: "  final limit over peak, highest",
      value: Math.max(0, ...overshoots),
      unit: "times",
      target: 2.5,
    });
  };
}

const steady = (count: number, delaySeconds?: number) =>
  range(count).map((index) =>
    climber(
      [256, 256, 512][index % 3],
      [1.2, 1.5, 2, 1.1, 1.8][index % 5],
      [200, 100, 200, 150][index % 4],
      delaySeconds,
    ),
  );

const stairs = [20, 40, 70, 110].flatMap((mib) =>
  [1, 2, mib > 40 ? 6 : 1.5].map((seconds) => hostProgram(256, climbsStairs(mib, Math.ceil(300 / mib), seconds))),
);

const SETTLED_FOR_MS = 10_000;

/** Each prints the time at which it has stopped growing. Its spec and its status are read 10 s after that. */
const starters: Section = async (t, show) => {
  const results: { wasRaised: boolean; isHeld: boolean }[] = [];
  await inLanes(range(20), 5, async (index) => {
    const limitMiB = [256, 1024][index % 2];
    const peakMiB = Math.round(limitMiB * [0.1, 0.2, 0.3, 0.4, 0.45][index % 5]);
    const script = grows(peakMiB, [50, 50, Infinity, Infinity][index % 4], 0, 60);
    const pod = await t.waitForPhase(await t.labelledPod(hostProgram(limitMiB, script)), "Running", PATIENCE);
    const settledAt = await eventually(async () => Number(await t.api.logs(pod)) * 1000, PATIENCE);
    await Bun.sleep(settledAt + SETTLED_FOR_MS - Date.now());
    const live = await t.api.get(pod);
    const sizes = [live.spec.containers[0], statusOf(live, "main")].map(({ resources }) => resources);
    const isHeld = sizes.some(({ requests, limits }) =>
      [requests, limits].some(({ memory }) => parseSize(memory) !== limitMiB * 2 ** 20),
    );
    results.push({ wasRaised: live.metadata.generation > 1, isHeld });
    await t.api.delete(pod);
  });
  const count = (key: "wasRaised" | "isHeld") => results.filter((result) => result[key]).length;
  show({ measure: "Steps that stay under half their limit: raised", value: count("wasRaised"), unit: "of 20" });
  show({ measure: "  still raised 10 s after they settled", value: count("isHeld"), unit: "of 20", target: 0 });
};

const grid: Section = async (t, show) => {
  const cells: Cell[] = [];
  for (const limitMiB of [128, 256, 512, 1024]) {
    for (const mibPerSecond of [200, 400, 800, Infinity]) {
      const results = await runSteps(
        t,
        range(3).map((index) => climber(limitMiB, 2, mibPerSecond, SETTLED_S + index * 0.7)),
        3,
      );
      cells.push({ limitMiB, mibPerSecond, saved: 3 - lost(results), runs: 3 });
      show({ measure: `From ${limitMiB}Mi at ${mibPerSecond} MiB/s: lost`, value: lost(results), unit: "of 3" });
    }
  }
  await Bun.write(join(dirname(BINARY), "raises.svg"), pictureOf(cells));
};

const quiet: Section = async (t, show) => {
  const { pid } = await launch(t, RAISE);
  const probes = attend(t);
  await inLanes(range(110), 6, async () => {
    await t.waitForContainer(await t.labelledPod({ main: memoryLimit("64Mi") }), "main", "running", PATIENCE);
  });
  await Bun.sleep(15_000);
  const cpu = millicores(pid);
  await Bun.sleep(30_000);
  show({ measure: "CPU, 110 quiet pods, with raise on", value: cpu(), unit: "millicores", target: 15 });
  show(probes());
};

const withAgent =
  (...sections: Section[]): Section =>
  async (t, show, peers) => {
    await launch(t, RAISE);
    for (const section of sections) await section(t, show, peers);
  };

export const RAISE_SECTIONS: Record<string, Section> = {
  "raise-steady": withAgent(
    trial("Steady growth of up to 200 MiB/s", steady(100), 6, 0),
    trial("The same from a container's first instant", steady(20, 0), 4),
    trial(
      "Ten that climb at once",
      range(10).map(() => climber(256, 1.8, 50)),
      10,
      0,
    ),
  ),
  "raise-burst": withAgent(
    trial(
      "One burst from 1Gi to 2Gi",
      range(20).map((index) => climber(1024, 2, Infinity, SETTLED_S + index / 20)),
      1,
      1,
    ),
  ),
  "raise-programs": withAgent(...Object.entries(REAL_PROGRAMS).map(([name, step]) => trial(name, [step, step], 1))),
  "raise-stairs": withAgent(trial("Stairs of 20 to 110 MiB, 1 to 6 s apart", stairs, 6, 0)),
  "raise-loans": withAgent(starters),
  "raise-grid": withAgent(grid),
  "raise-quiet": quiet,
};
