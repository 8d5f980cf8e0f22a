/** @jsxImportSource hono/jsx */
import type { JSX } from "hono/jsx/jsx-runtime";
import { formatSeconds } from "../../base/units.ts";
import { PHASE_WORDS, PHASES, type Phase, toKnownPhase } from "../../model/phase.ts";
import type { PhaseSeconds, Span } from "../../runs/timing/types.ts";
import { percent } from "./document.tsx";

/** Each phase has a texture besides its colour, as lines on a tile of 8 by 8. */
const TEXTURES: Record<Phase, string> = {
  suspended: "M2 1V7M5 1V7",
  backoff: "M6 0L2 4L6 8",
  queue: "M4 0V8",
  controller: "M4 3.2V4.8",
  scheduling: "M-2 2L2 -2M0 8L8 0M6 10L10 6",
  sandbox: "M0 4H8M4 0V8",
  pull: "M0 2L4 6L8 2",
  startup: "M0 4H8",
  init: "M-2 6L2 10M0 0L8 8M6 -2L10 2",
  work: "",
  upload: "M2 0L6 4L2 8",
  unknown: "M0 0L8 8M8 0L0 8",
};

export function PhasePatterns(): JSX.Element {
  return (
    <svg class="patterns" aria-hidden="true">
      {PHASES.map((phase) => (
        <pattern id={phase} width="8" height="8" patternUnits="userSpaceOnUse">
          <rect width="8" height="8" />
          <path d={TEXTURES[phase]} />
        </pattern>
      ))}
    </svg>
  );
}

/** The phases that occur, each with its time on the critical path. */
export function PhaseLegend({ phases, seconds }: { phases: Set<Phase>; seconds: PhaseSeconds }): JSX.Element {
  const shown = PHASES.filter((phase) => phases.has(phase) || seconds[phase]);
  return (
    <ul class="legend">
      {shown
        .sort((a, b) => (seconds[b] ?? 0) - (seconds[a] ?? 0))
        .map((phase) => (
          <li title={PHASE_WORDS[phase].meaning}>
            <svg aria-hidden="true">
              <rect y="4" width="100%" height="16" fill={`url(#${phase})`} />
            </svg>
            {PHASE_WORDS[phase].label} {!!seconds[phase] && <b>{formatSeconds(seconds[phase])}</b>}
          </li>
        ))}
    </ul>
  );
}

export function SpanBars({ spans, whole }: { spans: Span[]; whole: number }): JSX.Element {
  return (
    <>
      {spans.map((span) => (
        <rect
          x={percent(span.start, whole)}
          y="4"
          width={percent(span.seconds, whole)}
          height="16"
          fill={`url(#${span.phase})`}
        >
          <title>{describeSpan(span)}</title>
        </rect>
      ))}
    </>
  );
}

export function describeSpan({ phase, seconds, detail }: Span): string {
  return `${PHASE_WORDS[toKnownPhase(phase)].label} ${formatSeconds(seconds)}${detail ? ` (${detail})` : ""}`;
}
