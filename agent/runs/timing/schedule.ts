import { SECOND } from "../../base/clock.ts";
import { type Course, countUpTo, type Period, SLACK_MS, type Stage } from "../../model/course.ts";
import type { Verdict } from "../../model/run.ts";
import { type Axis, addSeconds, findHighest } from "./spans.ts";
import type { Span } from "./types.ts";

const SLACK = SLACK_MS / SECOND;

/** One attempt at a step, with what is known of it alone. */
export interface Attempt {
  id: string;
  name: string;
  attempt?: number;
  verdict: Verdict;
  isRetried: boolean;
  node?: string;
  startedMs: number;
  endedMs: number;
  periods: Period[];
}

/** The same, in its place in the run. Its spans lead from `ready` to `end`. */
export interface Placed extends Attempt {
  stage: Stage;
  /** The attempt that it waited for last. */
  after?: Placed;
  ready: number;
  end: number;
  spans: Span[];
}

/** One step's share of the critical path. The run's own time has no step. */
export interface Leg {
  step?: Placed;
  spans: Span[];
}

/** How a stage is left: after which attempt, when, and with which waits on the way from that one. */
interface Exit {
  after?: Placed;
  at: number;
  periods: Period[];
}

/** Which step waited for which. Its cost is linear in the stages and their needs. */
export class Schedule {
  readonly placed = new Map<string, Placed>();
  /** Each stage comes after those that it waited for, and has only those as its needs. */
  private readonly order: { id: string; needs: string[]; ready: number; left: number }[] = [];

  /** The course must be sorted. */
  constructor(attempts: Attempt[], course: Course, axis: Axis) {
    const byId = new Map(attempts.map((attempt) => [attempt.id, attempt]));
    const exits = new Map<string, Exit>();
    for (const [id, stage] of course.stages) {
      const attempt = byId.get(id);
      const start = axis.toSeconds(stage.startedMs ?? attempt?.endedMs ?? Infinity);
      const known = stage.needs.filter((need) => exits.has(need));
      const leave = (need: string): Exit => exits.get(need) as Exit;
      const needs = known.filter((need) => leave(need).at <= start + SLACK);
      // Where none had ended, it ran beside them, as a hook does.
      const entry = findHighest((needs.length > 0 ? needs : known).map(leave), ({ at }) => at);
      const ready = Math.min(entry?.at ?? 0, start);
      const periods = [...(entry?.periods ?? []), ...(stage.periods ?? [])];
      let exit: Exit = {
        after: entry?.after,
        at: ready,
        periods: periods.filter(({ toMs }) => toMs > axis.toMs(ready)),
      };
      if (attempt) {
        const end = Math.max(ready, axis.toSeconds(attempt.endedMs));
        const spans = axis.split(ready, end, [...periods, ...attempt.periods], course.explainGap);
        const after = { ...attempt, stage, after: entry?.after, ready, end, spans };
        this.placed.set(id, after);
        exit = { after, at: Math.max(ready, Math.min(end, axis.toSeconds(stage.doneMs ?? Infinity))), periods: [] };
      }
      exits.set(id, exit);
      this.order.push({ id, needs, ready, left: exit.at });
    }
  }

  /** When the last step would have been done, had these spans taken no time. */
  endWithout(isCut: (span: Span, step: Placed) => boolean): number {
    const ends = new Map<string, number>();
    let last = 0;
    for (const { id, needs, ready, left } of this.order) {
      const step = this.placed.get(id);
      const start = needs.length > 0 ? needs.reduce((most, need) => Math.max(most, ends.get(need) ?? 0), 0) : ready;
      const cut = step ? addSeconds(step.spans.filter((span) => span.start < left && isCut(span, step))) : 0;
      const end = Math.min(start, ready) + Math.max(0, left - ready - cut);
      ends.set(id, end);
      last = Math.max(last, end);
    }
    return last;
  }
}

/** Puts each stage after its needs. Returns nothing for a course with a circle in it, which cannot be true. */
export function sortCourse(course: Course): Course | undefined {
  const { stages } = course;
  const waiting = new Map<string, number>();
  const followers = new Map<string, string[]>();
  for (const [id, { needs }] of stages) {
    const known = needs.filter((need) => stages.has(need) && need !== id);
    waiting.set(id, known.length);
    for (const need of known) followers.get(need)?.push(id) ?? followers.set(need, [id]);
  }
  const sorted = new Map([...stages].filter(([id]) => waiting.get(id) === 0));
  for (const [id] of sorted) {
    for (const next of followers.get(id) ?? []) {
      waiting.set(next, (waiting.get(next) ?? 0) - 1);
      if (waiting.get(next) === 0) sorted.set(next, stages.get(next) as Stage);
    }
  }
  return sorted.size === stages.size ? { ...course, stages: sorted } : undefined;
}

/** Where only pods tell of a run, a step is taken to follow all that had ended. What lay between them is unknown. */
export function inferCourse(attempts: Attempt[]): Course {
  const byEnd = attempts.toSorted((a, b) => a.endedMs - b.endedMs || a.startedMs - b.startedMs);
  const ends = byEnd.map(({ endedMs }) => endedMs);
  const namesakes = Map.groupBy(attempts, ({ name }) => name);
  const stages = new Map<string, Stage>();
  for (const [index, { id, name, attempt, startedMs }] of byEnd.entries()) {
    const ended = Math.min(index, countUpTo(ends, startedMs));
    const isMember = !attempt && (namesakes.get(name)?.length ?? 0) > 1;
    stages.set(id, { needs: [`first ${ended}`], startedMs, ...(isMember && { task: id, title: id, fanOut: name }) });
    stages.set(`first ${index + 1}`, { needs: [id, `first ${index}`] });
  }
  return { stages, explainGap: () => [] };
}
