import { DAY } from "../../base/clock.ts";
import { formatTime, msOf } from "../../base/time.ts";
import { sum } from "./tally.ts";
import type { Figures, Period } from "./types.ts";

const MOST_POINTS = 10;
const LEAST_DAYS = 31;
const BARS = "▂▃▄▅▆▇█";

export interface TrendPoint {
  /** The first of its days. */
  day: string;
  succeeded: number;
  failed: number;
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
    day: formatTime((first + index * step) * DAY).slice(0, 10),
    succeeded: sum(points.get(index) ?? [], ({ succeeded }) => succeeded),
    failed: sum(points.get(index) ?? [], ({ failed }) => failed),
  }));
}

/** Most pipelines fail seldom, so the bars rise with the square root of the share. */
export function drawTrend(points: TrendPoint[]): string {
  const draw = ({ succeeded, failed }: TrendPoint): string => {
    if (failed === 0) return succeeded === 0 ? "·" : "▁";
    return BARS.charAt(Math.floor(Math.sqrt(failed / (succeeded + failed)) * (BARS.length - 1)));
  };
  return points.map(draw).join("");
}

export function describeTrend(period: Period): string {
  const step = findTrendStep(period);
  return `the share that failed ${step > 1 ? `in each ${step} days` : "each day"}, from ▁ (none) to █ (all); · is no run.`;
}

/** A period that begins long before history does would leave one point for all of it. */
function countDays({ from, to, completeSince = from }: Period): number {
  const count = (since: string): number => toDayNumber(to) - toDayNumber(since) + 1;
  return Math.max(1, Math.min(count(from), Math.max(count(completeSince), LEAST_DAYS)));
}

function toDayNumber(time: string): number {
  return Math.floor((msOf(time) ?? 0) / DAY);
}
