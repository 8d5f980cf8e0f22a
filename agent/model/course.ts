import { SECOND } from "../base/clock.ts";
import type { Phase } from "./phase.ts";

/** What an engine's status shows of the order of a run's steps, and of the waits between them. */

/** Timestamps are in whole seconds, and come from several clocks. A gap no longer than this shows nothing. */
export const SLACK_MS = 2 * SECOND;
/** A controller that is up acts within this time. A longer gap is its delay only if something shows that. */
export const USUAL_DELAY_MS = 30 * SECOND;

/** Either end may be infinite. Where two periods overlap, the one that is listed first counts. */
export interface Period {
  phase: Phase;
  fromMs: number;
  toMs: number;
  detail?: string;
}

/** One attempt at a step, or a point between steps, such as the start or the end of a nested template. */
export interface Stage {
  /** The IDs of the stages that it comes after. It did not wait for one that ended after `startedMs`. */
  needs: string[];
  startedMs?: number;
  /** When others could follow it, if that was before its end. */
  doneMs?: number;
  /** Those of a point between steps pass to the steps that waited for it. */
  periods?: Period[];
  /** What the attempts at one step share, if not its name, and what tells it from its namesakes. */
  task?: string;
  title?: string;
  fanOut?: string;
}

export interface Course {
  /** Where the run waited before its engine took it as started: when that wait began. */
  beganMs?: number;
  /** A step's stage has its `id`, or else the name of its pod. */
  stages: Map<string, Stage>;
  /** What a time between steps went to, where no stage says. */
  explainGap(fromMs: number, toMs: number): Period[];
  /** How to shorten a phase, where that depends on the engine. */
  fixes?: Partial<Record<Phase, string>>;
}

export function period(phase: Phase, fromMs: number, toMs: number | undefined, detail?: string): Period {
  return { phase, fromMs, toMs: toMs ?? Infinity, detail };
}

export function usualDelay(fromMs: number, toMs: number): Period[] {
  return toMs - fromMs <= USUAL_DELAY_MS ? [period("controller", fromMs, toMs)] : [];
}

/** With at most `limit` under way, the n-th to start had to wait until n - limit had ended. */
export function findSlotWaits<T extends { startedMs?: number; endedMs?: number }>(
  members: T[],
  limit: number,
): Map<T, Period> {
  const ends = members.flatMap(({ endedMs }) => endedMs ?? []).sort((a, b) => a - b);
  const inOrder = members.toSorted((a, b) => (a.startedMs ?? 0) - (b.startedMs ?? 0));
  return new Map(
    inOrder.flatMap((member, index): [T, Period][] => {
      const freeMs = ends[index - limit] ?? Infinity;
      const hasWaited = freeMs <= (member.startedMs ?? 0) + SLACK_MS;
      return hasWaited ? [[member, period("queue", -Infinity, freeMs, `parallelism of ${limit}`)]] : [];
    }),
  );
}

/** How many of these rising numbers are at most `limit`. */
export function countUpTo(sorted: number[], limit: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as number) <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}
