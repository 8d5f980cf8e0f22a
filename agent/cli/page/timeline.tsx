/** @jsxImportSource hono/jsx */
import { utcTicks } from "d3-time";
import type { JSX } from "hono/jsx/jsx-runtime";
import { SECOND } from "../../base/clock.ts";
import { plural } from "../../base/text.ts";
import { formatSeconds } from "../../base/units.ts";
import type { Answer, StepAnswer } from "../../runs/answer.ts";
import { toChart } from "../../runs/timing/chart.ts";
import type { ChartRow } from "../../runs/timing/types.ts";
import { describeFanOut, savingRows } from "../view/time.ts";
import { percent, Section } from "./document.tsx";
import { Facts, VerdictMark } from "./facts.tsx";
import { describeSpan, PhaseLegend, PhasePatterns, SpanBars } from "./phases.tsx";
import { StepDetails } from "./step-details.tsx";

const TICKS = 6;

export function Timeline({ answer, nowMs }: { answer: Answer; nowMs: number }): JSX.Element | null {
  const { steps, history, timing } = answer;
  const chart = toChart(answer);
  if (!chart || chart.rows.length === 0) return null;
  const attempts = Map.groupBy([...history, ...steps], ({ name, fanOut, title }) => fanOut ?? title ?? name);
  const phases = new Set(chart.rows.flatMap(({ spans }) => spans.map(({ phase }) => phase)));
  const drawn = new Set(chart.rows.map(({ name }) => name));
  const undrawn = [...attempts].flatMap(([name, own]) => (drawn.has(name) ? [] : own));
  return (
    <Section title="Where the time went">
      <PhasePatterns />
      <p class="dim">
        ★ marks the critical path: the steps that decide how long the run takes. The totals are along it. Open a step
        for its details.
      </p>
      <PhaseLegend phases={phases} seconds={timing?.phases ?? {}} />
      <Axis seconds={chart.seconds} />
      {chart.rows.map((row) => (
        <Step row={row} whole={chart.seconds} attempts={(row.verdict && attempts.get(row.name)) || []} nowMs={nowMs} />
      ))}
      {!!chart.omittedSteps && (
        <details class="step">
          <summary class="row">
            <span class="name">and {plural(chart.omittedSteps, "more step")}</span>
          </summary>
          <div class="inside">
            <StepDetails attempts={undrawn} isFanOut nowMs={nowMs} />
          </div>
        </details>
      )}
      {timing?.saving && <Facts rows={savingRows(timing.saving)} />}
    </Section>
  );
}

/** Ticks of time since 1970 fall on round seconds, minutes and hours, and so serve for a duration. */
function Axis({ seconds }: { seconds: number }): JSX.Element {
  const ticks = utcTicks(new Date(0), new Date(seconds * SECOND), TICKS)
    .map((tick) => tick.getTime() / SECOND)
    .filter(Number.isInteger);
  const anchor = (tick: number): "start" | "middle" | "end" =>
    tick === 0 ? "start" : tick > 0.95 * seconds ? "end" : "middle";
  return (
    <div class="row axis">
      <svg class="bar" aria-hidden="true">
        {ticks.map((tick, index) => (
          <g class={index % 2 ? "minor" : undefined}>
            <text x={percent(tick, seconds)} y="14" text-anchor={anchor(tick)}>
              {formatSeconds(tick)}
            </text>
            <rect x={percent(tick, seconds)} y="18" width="1" height="6" />
          </g>
        ))}
      </svg>
    </div>
  );
}

interface StepProps {
  row: ChartRow;
  whole: number;
  attempts: StepAnswer[];
  nowMs: number;
}

function Step({ row, whole, attempts, nowMs }: StepProps): JSX.Element {
  const { name, verdict, isCritical, start, seconds, spans, fanOut } = row;
  const count = fanOut ? plural(fanOut.steps, "step") : row.attempts && plural(row.attempts, "attempt");
  return (
    <details class={isCritical ? "step critical" : "step"}>
      <summary class="row">
        <span class="name">
          {verdict && <VerdictMark verdict={verdict} />} {name}
          {isCritical && (
            <span role="img" aria-label="on the critical path">
              {" ★"}
            </span>
          )}
          {count && <small class="dim"> {count}</small>}
        </span>
        <svg class="bar" aria-hidden="true">
          <rect class="extent" x={percent(start, whole)} y="10" width={percent(seconds, whole)} height="4" />
          <SpanBars spans={spans} whole={whole} />
        </svg>
        <span class="figure">{formatSeconds(seconds)}</span>
        {fanOut && <span class="caption">{describeFanOut(fanOut)}</span>}
      </summary>
      <div class="inside">
        {attempts.length > 0 ? (
          <StepDetails attempts={attempts} isFanOut={!!fanOut} nowMs={nowMs} />
        ) : (
          <Facts rows={[["Time", "dim", spans.map(describeSpan).join(", ")]]} />
        )}
      </div>
    </details>
  );
}
