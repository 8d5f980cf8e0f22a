import { DAY, MINUTE } from "../../base/clock.ts";
import { sum } from "../../base/sum.ts";
import { formatDay, msOf } from "../../base/time.ts";
import type { OpenGap } from "../answer.ts";
import { UNKNOWN } from "./format.ts";
import type { Figures, Period } from "./types.ts";

const MOST_POINTS = 10;
/** Every upgrade leaves a gap of a second or two. */
const LONG_GAP_MS = 10 * MINUTE;
const BARS = "▂▃▄▅▆▇█";

export interface TrendPoint {
  /** The first of its days. */
  day: string;
  succeeded: number;
  failed: number;
  /** History may lack some of its runs. */
  isIncomplete: boolean;
}

/** How many days make one point. */
export function findTrendStep(period: Period, most: number = MOST_POINTS): number {
  return Math.ceil(countDays(period) / most);
}

/** At most so many points of equal length, of which the last ends today. */
export function findTrend({ days }: Figures, period: Period, most: number = MOST_POINTS): TrendPoint[] {
  const step = findTrendStep(period, most);
  const length = Math.ceil(countDays(period) / step);
  const first = toDayNumber(period.to) + 1 - length * step;
  const points = Map.groupBy(days, ({ day }) => Math.floor((toDayNumber(day) - first) / step));
  return Array.from({ length }, (_, index) => ({
    day: formatDay((first + index * step) * DAY),
    succeeded: sum(points.get(index) ?? [], ({ succeeded }) => succeeded),
    failed: sum(points.get(index) ?? [], ({ failed }) => failed),
    isIncomplete: isIncomplete(period, (first + index * step) * DAY, (first + (index + 1) * step) * DAY),
  }));
}

/** Most pipelines fail seldom, so the bars rise with the square root of the share. */
export function drawTrend(points: TrendPoint[]): string {
  const draw = ({ succeeded, failed, isIncomplete }: TrendPoint): string => {
    if (failed === 0) return succeeded > 0 ? "▁" : isIncomplete ? UNKNOWN : "·";
    return BARS.charAt(Math.floor(Math.sqrt(failed / (succeeded + failed)) * (BARS.length - 1)));
  };
  return points.map(draw).join("");
}

export function describeTrend(period: Period): string {
  const step = findTrendStep(period);
  return `the share that failed ${step > 1 ? `in each ${step} days` : "each day"}, from ▁ (none) to █ (all); · is no run.`;
}

function countDays({ firstDay, to }: Period): number {
  return Math.max(1, toDayNumber(to) - toDayNumber(firstDay) + 1);
}

function isIncomplete({ completeSince, gaps }: Period, fromMs: number, toMs: number): boolean {
  const overlapMs = ({ from, to }: OpenGap): number =>
    Math.min(toMs, msOf(to) ?? toMs) - Math.max(fromMs, msOf(from) ?? 0);
  return fromMs < (msOf(completeSince) ?? 0) || sum(gaps, (gap) => Math.max(0, overlapMs(gap))) >= LONG_GAP_MS;
}

function toDayNumber(time: string): number {
  return Math.floor((msOf(time) ?? 0) / DAY);
}
