/** @jsxImportSource hono/jsx */
import type { JSX } from "hono/jsx/jsx-runtime";
import { formatAmount } from "../../runs/report/format.ts";
import { findTrend, findTrendStep, type TrendPoint } from "../../runs/report/trend.ts";
import type { Figures, Period, Report } from "../../runs/report/types.ts";
import { Section } from "./document.tsx";

const MOST_DAYS = 31;
const HEIGHT = 100;
/** One failure among thousands of runs must still show. */
const LEAST_HEIGHT = 4;

export const SMALL_TREND_HELP = "The runs of each day, as in the chart above, with each row on a scale of its own.";

export function DailyRuns({ report: { total, period } }: { report: Report }): JSX.Element {
  const points = findTrend(total, period, MOST_DAYS);
  const most = findMost(points);
  const step = findTrendStep(period, MOST_DAYS);
  return (
    <Section title={step > 1 ? `Runs in each ${step} days` : "Runs by day"}>
      <p class="dim">The runs that failed (✕) are the foot of each bar, below those that succeeded (✓).</p>
      <div class="scrolls days">
        {points.map((point) => (
          <div>
            <Bars points={[point]} most={most} />
            <span class={point.failed > 0 ? "red" : "dim"}>✕ {formatAmount(point.failed)}</span>
            <span class="dim">✓ {formatAmount(point.succeeded)}</span>
            <span>{point.day.slice(5)}</span>
          </div>
        ))}
      </div>
    </Section>
  );
}

export function SmallTrend({ figures, period }: { figures: Figures; period: Period }): JSX.Element {
  const points = findTrend(figures, period);
  return <Bars points={points} most={findMost(points)} />;
}

function findMost(points: TrendPoint[]): number {
  return Math.max(1, ...points.map(({ succeeded, failed }) => succeeded + failed));
}

function Bars({ points, most }: { points: TrendPoint[]; most: number }): JSX.Element {
  const outline = (count: (point: TrendPoint) => number): string =>
    points
      .map((point, index) => {
        const height = Math.max(LEAST_HEIGHT, Math.round((HEIGHT * count(point)) / most));
        return count(point) > 0 ? `M${index * 10 + 1} ${HEIGHT}v-${height}h8v${height}z` : "";
      })
      .join("");
  return (
    <svg class="trend" viewBox={`0 0 ${points.length * 10} ${HEIGHT}`} preserveAspectRatio="none" role="img">
      <title>{`Failed: ${points.map(({ failed, succeeded }) => `${failed} of ${failed + succeeded}`).join(", ")}`}</title>
      <path class="all" d={outline(({ succeeded, failed }) => succeeded + failed)} />
      <path class="failed" d={outline(({ failed }) => failed)} />
    </svg>
  );
}
