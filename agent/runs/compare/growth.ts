import type { RunSample } from "../../../proto/run-samples.ts";
import { findStep } from "./duration.ts";
import { findRise, LEAST_RUNS } from "./statistics.ts";
import type { Growth } from "./types.ts";

/** A trend is looked for in this many runs, and then in the fewest that can show one, in case it has just begun. */
const WINDOWS = [10, LEAST_RUNS];
const MOST_RUNS_LEFT = 10;
const MOST_SHOWN = 3;
/** A smaller rise, as a share of the bound, is within the error of a measurement. */
const LEAST_RISE = 0.05;

/** A limit or a deadline that a run has now. */
export type Bound = Pick<Growth, "kind" | "step" | "container" | "bound">;

/** `good` is oldest first. The one that will be reached soonest comes first. */
export function findGrowth(bounds: Bound[], good: RunSample[]): Growth[] {
  const found = bounds.flatMap((bound) => {
    const series = good.flatMap((run) => readFigure(run, bound) ?? []);
    return WINDOWS.flatMap((size) => project(bound, series.slice(-size))).slice(0, 1);
  });
  return found.sort((a, b) => a.runsLeft - b.runsLeft).slice(0, MOST_SHOWN);
}

function readFigure(run: RunSample, { kind, step, container }: Bound): number | undefined {
  if (step === undefined) return run.seconds;
  const own = findStep(run, step);
  if (kind === "duration") return own?.attemptSeconds;
  const [, kibibytes] = own?.peaks.find(([name]) => name === container) ?? [];
  return kibibytes && kibibytes * 1024;
}

function project(bound: Bound, series: number[]): Growth[] {
  const [from = 0, to = 0] = [series[0], series.at(-1)];
  const rise = findRise(series);
  const runsLeft = Math.max(1, Math.ceil((bound.bound - to) / rise));
  const isNear = rise > 0 && runsLeft <= MOST_RUNS_LEFT && to - from >= bound.bound * LEAST_RISE;
  return isNear ? [{ ...bound, from, to, runs: series.length, runsLeft }] : [];
}
