import { sum } from "../../base/sum.ts";

/** With fewer good runs, nothing is usual and nothing is a trend. */
export const LEAST_RUNS = 5;

/** An engine may look at a run only every 10 s, and times are in whole seconds, so equal runs can differ by this much. */
const JITTER_SECONDS = 12;
const LEAST_FACTOR = 1.2;
/** The normal quantiles of 99% and 99.95%. */
const [LIKELY, CERTAIN] = [2.33, 3.29];
/** Mann and Kendall's score, in standard deviations, that chance reaches once in a hundred. */
const TREND_SCORE = 2.33;

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? 0) + (sorted[Math.ceil(middle)] ?? 0)) / 2;
}

/**
 * A run that takes longer than this is slow. One odd run among the usual ones, such as a first with a cold pull, would
 * hide every other. So there is a second bound without the slowest, which has to be the more certain for that.
 */
export function findSlowBound(usual: number[]): number {
  const logs = usual.map(Math.log1p).sort((a, b) => a - b);
  const predicted = Math.min(predictBound(logs, LIKELY), predictBound(logs.slice(0, -1), CERTAIN));
  const middle = median(usual);
  return Math.max(Math.expm1(predicted), middle * LEAST_FACTOR, middle + JITTER_SECONDS);
}

/** The upper end of a prediction interval. Student's quantile comes from the normal one by Peizer and Pratt's formula. */
function predictBound(values: number[], normalQuantile: number): number {
  const freedom = values.length - 1;
  const mean = sum(values, (value) => value) / values.length;
  const variance = sum(values, (value) => (value - mean) ** 2) / freedom;
  const exponent = (normalQuantile ** 2 * (freedom - 5 / 6)) / (freedom - 2 / 3 + 0.1 / freedom) ** 2;
  return mean + Math.sqrt(freedom * Math.expm1(exponent) * variance * (1 + 1 / values.length));
}

/** By how much the values rise from one to the next, or 0 unless they rise steadily. One step up is no trend. */
export function findRise(values: number[]): number {
  const count = values.length;
  const slopes = listSlopes(values);
  const deviation = Math.sqrt((count * (count - 1) * (2 * count + 5)) / 18);
  if (count < LEAST_RUNS || sum(slopes, Math.sign) < TREND_SCORE * deviation) return 0;
  const whole = median(slopes);
  const half = Math.ceil(count / 2);
  const [early, late] = [median(listSlopes(values.slice(0, half))), median(listSlopes(values.slice(-half)))];
  return late >= whole / 3 && early >= whole / 5 ? Math.max(whole, (whole + late) / 2) : 0;
}

function listSlopes(values: number[]): number[] {
  return values.flatMap((first, place) => values.slice(place + 1).map((later, gap) => (later - first) / (gap + 1)));
}
