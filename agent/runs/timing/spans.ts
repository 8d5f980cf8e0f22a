import { SECOND } from "../../base/clock.ts";
import { sum } from "../../base/sum.ts";
import type { Period } from "../../model/course.ts";
import { PHASES } from "../../model/phase.ts";
import type { PhaseSeconds, Span } from "./types.ts";

/** Turns the times of one run into whole seconds since it began. */
export class Axis {
  readonly seconds: number;

  constructor(
    readonly beganMs: number,
    endedMs: number,
  ) {
    this.seconds = Math.max(0, Math.round((endedMs - beganMs) / SECOND));
  }

  /** Never outside the run. */
  toSeconds(ms: number): number {
    return Math.max(0, Math.min(this.seconds, Math.round((ms - this.beganMs) / SECOND)));
  }

  toMs(seconds: number): number {
    return this.beganMs + seconds * SECOND;
  }

  /** Gives each second between two to the first period that has it, else to one that `explainGap` gives, else to none. */
  split(from: number, to: number, periods: Period[], explainGap?: (fromMs: number, toMs: number) => Period[]): Span[] {
    const spans: Span[] = [];
    let gaps: Gap[] = from < to ? [[from, to]] : [];
    for (const each of periods) gaps = gaps.flatMap((gap) => this.claim(gap, each, spans));
    for (const [start, end] of gaps) {
      if (explainGap) spans.push(...this.split(start, end, explainGap(this.toMs(start), this.toMs(end))));
      else spans.push({ phase: "unknown", start, seconds: end - start });
    }
    return join(spans.sort((a, b) => a.start - b.start));
  }

  /** Adds the part of the gap that the period has to `spans`, and returns what is left. */
  private claim([from, to]: Gap, { phase, fromMs, toMs, detail }: Period, spans: Span[]): Gap[] {
    const [start, end] = [Math.max(from, this.toSeconds(fromMs)), Math.min(to, this.toSeconds(toMs))];
    if (!(start < end)) return [[from, to]];
    spans.push({ phase, start, seconds: end - start, ...(detail && { detail }) });
    return [[from, start] satisfies Gap, [end, to] satisfies Gap].filter(([a, b]) => a < b);
  }
}

type Gap = [from: number, to: number];

function join(spans: Span[]): Span[] {
  const joined: Span[] = [];
  for (const span of spans) {
    const last = joined.at(-1);
    if (last?.phase === span.phase && last.detail === span.detail) last.seconds += span.seconds;
    else joined.push(span);
  }
  return joined;
}

export function clipSpans(spans: Span[], from: number, to: number): Span[] {
  return spans.flatMap((span) => {
    const [start, end] = [Math.max(from, span.start), Math.min(to, span.start + span.seconds)];
    return start < end ? { ...span, start, seconds: end - start } : [];
  });
}

export function addSeconds(spans: Span[]): number {
  return sum(spans, ({ seconds }) => seconds);
}

export function addByPhase(spans: Span[]): PhaseSeconds {
  const groups = Map.groupBy(spans, ({ phase }) => phase);
  return Object.fromEntries(
    PHASES.flatMap((phase) => (groups.has(phase) ? [[phase, addSeconds(groups.get(phase) ?? [])]] : [])),
  );
}

/** The first of those that have the highest score. */
export function findHighest<T>(items: Iterable<T>, score: (item: T) => number): T | undefined {
  let best: { item: T; score: number } | undefined;
  for (const item of items) {
    const own = score(item);
    if (!best || own > best.score) best = { item, score: own };
  }
  return best?.item;
}
