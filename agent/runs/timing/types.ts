import type { Phase } from "../../model/phase.ts";
import type { Verdict } from "../../model/run.ts";

/** Where a run's time went. Every `start` is in seconds since the run began, and all figures are whole seconds. */

export interface Span {
  phase: Phase;
  start: number;
  seconds: number;
  /** What it waited for or ran, such as the image, `mutex db` or the init container. */
  detail?: string;
}

/** A phase that took no time is absent. */
export type PhaseSeconds = Partial<Record<Phase, number>>;

/** A part of the critical path: one attempt at a step, from the end of the part before it. */
export interface PathPart {
  /** Absent for the run's own time, before its first step or after its last. */
  step?: string;
  attempt?: number;
  /** On a very long path, how many further steps after this one are added up in this part. */
  more?: number;
  start: number;
  seconds: number;
  phases: PhaseSeconds;
}

/** The one change that would shorten the run most. */
export interface Saving {
  phase: Phase;
  /** Absent where the time is spread over several steps, or is partly the run's own. */
  step?: string;
  /** The most that it can save, given that other steps ran beside these. */
  seconds: number;
  /** Two sentences: how much and where that time went, and what to change. */
  summary: string;
  fix: string;
}

export interface TimeSpent {
  /** When the run began, in RFC 3339. A wait for a lock or in a queue is part of it. */
  started?: string;
  /** Along the critical path. They add up to the run's seconds. */
  phases?: PhaseSeconds;
  /** The chain of steps that the run's end waited for, in order and without gaps. */
  criticalPath?: PathPart[];
  saving?: Saving;
  /** It is bounded, and covers all the steps even in a record that leaves some out. `toChart` reads it. */
  chart?: Chart;
}

export interface Chart {
  /** The length of its axis. */
  seconds: number;
  /** In the order in which they start. */
  rows: ChartRow[];
  /** How many steps have no row, in a very large run. */
  omittedSteps?: number;
}

/** One step with all its attempts, or one fan-out, or the run's own time. */
export interface ChartRow {
  name: string;
  /** Absent for the run's own time. For a fan-out, the worst of its steps'. */
  verdict?: Verdict;
  isCritical: boolean;
  /** From its first step's start to its last one's end. */
  start: number;
  seconds: number;
  /** In order, and never overlapping. For a fan-out, those of its step that is on the critical path or ended last. */
  spans: Span[];
  /** Present if there was more than one. */
  attempts?: number;
  fanOut?: FanOut;
}

export interface FanOut {
  steps: number;
  /** How many of them have not ended, and how many have failed. */
  unfinished: number;
  failed: number;
  /** The spread of their times, without waits for a turn. Of those that have ended, if any has. */
  fastest: number;
  median: number;
  slowest: number;
  /** One that took far longer than the median, and the phase in which it lost most. */
  straggler?: { name: string; seconds: number; phase: Phase; node?: string };
}
