import type { RunSample, Settings } from "../../../proto/run-samples.ts";
import { SECOND } from "../../base/clock.ts";
import { formatTime } from "../../base/time.ts";
import { hasEnded } from "../../model/run.ts";
import type { Answer } from "../answer.ts";
import { findChanges } from "./changes.ts";
import { estimateRest, findSlowness } from "./duration.ts";
import { findGrowth } from "./growth.ts";
import type { Profile } from "./profile.ts";
import { endOfRun, isGood, MOST_RUNS, selectEarlier } from "./recent.ts";
import { findRecurrences } from "./recurrence.ts";
import { findSlowBound, LEAST_RUNS, median } from "./statistics.ts";
import type { Comparison, Growth, LastGood } from "./types.ts";

/** The fields of an answer that rest on earlier runs. */
export type Compared = Pick<Answer, "timing" | "changes" | "comparison">;

/** Gives the settings of the last good run with fingerprints that can be compared with this run's, where it can. */
export type Refresh = (lastGood: RunSample) => Settings | undefined;

/** Compares a run with those of its template's samples that came before it. The recorder and `explain` both do so here. */
export function compareRun(
  { subject, sample: own, bounds }: Profile,
  samples: RunSample[],
  refresh?: Refresh,
): Compared {
  const { answer } = subject;
  const earlier = selectEarlier(samples, own);
  if (earlier.length === 0 || !answer.timing) return {};
  const good = earlier.filter(isGood).slice(-MOST_RUNS);
  const durations = good.map(({ seconds }) => seconds);
  const hasUsual = good.length >= LEAST_RUNS && !own.isRetry;
  const slowBound = hasUsual ? findSlowBound(durations) : Infinity;
  const isSlow = own.seconds > slowBound;
  const isMoving = hasUsual && !hasEnded(answer) && answer.verdict !== "stuck";
  const rest = isMoving ? estimateRest(subject, own, good) : undefined;
  const failures = findRecurrences(own, earlier);
  const growth = answer.verdict === "failed" ? [] : findGrowth(bounds, isGood(own) ? [...good, own] : good);
  const comparison: Comparison = {
    usual: hasUsual
      ? { runs: good.length, fastest: Math.min(...durations), slowest: Math.max(...durations) }
      : undefined,
    slow: isSlow ? findSlowness(subject, own, good) : undefined,
    endsAt: rest === undefined ? undefined : formatTime((endOfRun(own) + rest) * SECOND),
    failures: failures.length > 0 ? failures : undefined,
    growth: growth.length > 0 ? growth.map((each) => omitOnlyContainer(each, good)) : undefined,
  };
  const timing = { ...answer.timing, usualSeconds: hasUsual ? Math.round(median(durations)) : undefined };
  const isAmiss = answer.trouble && answer.cause?.class !== "cancelled";
  const known = earlier.filter(({ outcome, settings }) => outcome === "good" && settings);
  // A second slow run differs from the usual ones as the first did.
  const last = (isAmiss ? undefined : known.findLast(({ seconds }) => seconds <= slowBound)) ?? known.at(-1);
  if (!last?.settings || !(isAmiss || isSlow)) return { timing, comparison };
  const before = refresh?.(last) ?? last.settings;
  const lastGood: LastGood = { name: last.name, finishedAt: formatTime(endOfRun(last) * SECOND) };
  if (before.keyId !== own.settings.keyId) lastGood.valuesUnknown = refresh ? "unrecorded" : "key";
  const routine = known.slice(0, known.indexOf(last) + 1).flatMap(({ settings }) => settings ?? []);
  return { timing, changes: findChanges(before, own.settings, routine), comparison: { ...comparison, lastGood } };
}

function omitOnlyContainer(growth: Growth, good: RunSample[]): Growth {
  const step = good.at(-1)?.steps.find(({ name }) => name === growth.step);
  return step?.peaks.length === 1 ? { ...growth, container: undefined } : growth;
}
