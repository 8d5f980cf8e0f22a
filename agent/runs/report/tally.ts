import type { StepFailures, Tally, TallySum } from "../../../proto/history.ts";
import { sum } from "../../base/sum.ts";

/** Durations within this factor share an entry, which bounds a day's entries at about 150. */
const DURATION_STEP = Math.log(1.1);
const MOST_DAILY_STEPS = 10;

export const NO_TALLY: Tally = { runs: 0, endings: [], durations: [], sums: {}, steps: [] };

/** Adds up tallies that are in order of time, into one that is small enough to store. */
export function joinTallies(all: Tally[]): Tally {
  const tally = addTallies(all);
  const durations = [...Map.groupBy(tally.durations, ([seconds]) => Math.floor(Math.log1p(seconds) / DURATION_STEP))];
  return {
    ...tally,
    durations: durations.map(([, alike]) => {
      const runs = sum(alike, ([, runs]) => runs);
      return [Math.round((sum(alike, ([seconds, runs]) => seconds * runs) / runs) * 100) / 100, runs];
    }),
    steps: tally.steps.sort((a, b) => b.failed + b.cured - a.failed - a.cured).slice(0, MOST_DAILY_STEPS),
  };
}

/** The same, leaving nothing out. */
export function addTallies(all: Tally[]): Tally {
  const total: Tally = { runs: 0, endings: [], durations: [], sums: {}, steps: [] };
  const endings = new Map<string, Tally["endings"][number]>();
  const steps = new Map<string, StepFailures>();
  const addStep = ({ step, failed, passedNext, cured }: StepFailures): void => {
    const known = steps.getOrInsert(step, { step, failed: 0, passedNext: 0, cured: 0 });
    known.failed += failed;
    known.passedNext += passedNext;
    known.cured += cured;
  };
  for (const tally of all) {
    total.runs += tally.runs;
    for (const [causeClass, reason, runs] of tally.endings) {
      const key = `${causeClass} ${reason}`;
      endings.set(key, [causeClass, reason, runs + (endings.get(key)?.[2] ?? 0)]);
    }
    for (const duration of tally.durations) total.durations.push(duration);
    if (tally.slowestSeconds !== undefined)
      total.slowestSeconds = Math.max(total.slowestSeconds ?? 0, tally.slowestSeconds);
    for (const name of Object.keys(tally.sums) as TallySum[])
      total.sums[name] = (total.sums[name] ?? 0) + (tally.sums[name] ?? 0);
    tally.steps.forEach(addStep);
    if (tally.beginsWell === undefined) continue;
    if (tally.beginsWell && total.endsWithStep !== undefined)
      addStep({ step: total.endsWithStep, failed: 0, passedNext: 1, cured: 0 });
    total.beginsWell ??= tally.beginsWell;
    total.endsWithStep = tally.endsWithStep;
  }
  return { ...total, endings: [...endings.values()], steps: [...steps.values()] };
}
