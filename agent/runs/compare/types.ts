import type { Phase } from "../../model/phase.ts";

/** How a run stands beside the runs of its template that ended before it. A step's name here has no item of a loop. */

export interface Comparison {
  /** Present from five good runs on, like `timing.usualSeconds`, which is their median. */
  usual?: Usual;
  slow?: Slowness;
  /** When a run that is under way should end. Absent if it is stuck, or one of its steps is overdue. */
  endsAt?: string;
  /** The run that `changes` is measured from. Present, with `changes`, if this one is failed, stuck or slow. */
  lastGood?: LastGood;
  /** The run's own failure first, and then those that a retry has cured. Absent for a template's first run. */
  failures?: Recurrence[];
  growth?: Growth[];
}

export interface Usual {
  /** How many good runs it rests on, and their range in seconds. */
  runs: number;
  fastest: number;
  slowest: number;
}

/** The run has taken longer than the scatter of the usual runs accounts for. */
export interface Slowness {
  /** The step that lost most of that time. Absent if none stands out. `attempts` is present if it had several. */
  step?: Excess & { name: string; attempts?: number };
  /** The phase in which that step lost most, or without a step the whole run. */
  phase?: Excess & { name: Phase };
}

export interface Excess {
  seconds: number;
  usualSeconds: number;
}

export interface LastGood {
  name: string;
  finishedAt: string;
  /**
   * Why `changes` cannot say which values of parameters, variables and commands differ. `unrecorded`: only the
   * recorder can compare those, once the run has ended. `key`: it has lost its key since the last good run.
   */
  valuesUnknown?: "unrecorded" | "key";
}

/** One thing that differs from the last good run. */
export interface Change {
  /** `digest`: another image under the same tag. `image`: another name or tag. `command` includes a script. */
  kind: "digest" | "image" | "command" | "request" | "limit" | "nodeType" | "parameter" | "variable";
  /** The steps in which it does. Absent for a parameter of the run. */
  steps?: string[];
  /** Absent where each of those steps has only one. */
  container?: string;
  /** The parameter, the variable or the resource. For `digest`, the image. */
  name?: string;
  change: "changed" | "added" | "removed";
  /** Never present for a command, a parameter or a variable. */
  from?: string;
  to?: string;
}

/** How often a failure has happened before: in the same step, and with the same exit code or reason. */
export interface Recurrence {
  /** Absent where the cause is the whole run's. */
  step?: string;
  /** Present if the failures were matched by this alone. */
  exitCode?: number;
  /** A retry has cured it in this run. */
  isCured: boolean;
  /** How many earlier runs were looked at, and in how many of those it happened. 0 means that it is new. */
  runs: number;
  alike: number;
  /** In how many of those a retry cured it. */
  cured: number;
  /** All these failures were on one node, and the step succeeded this often on others. */
  node?: { name: string; failures: number; successesElsewhere: number };
}

/** A step's memory or duration has risen from run to run, and will soon reach its bound at that pace. */
export interface Growth {
  kind: "memory" | "duration";
  /** Absent for the duration of the whole run. */
  step?: string;
  container?: string;
  /** In bytes or seconds: the first and the last of `runs` runs, and the limit or the deadline. */
  from: number;
  to: number;
  bound: number;
  runs: number;
  /** After about how many more runs. */
  runsLeft: number;
}

export interface RecentRun {
  name: string;
  verdict: "succeeded" | "failed";
  seconds: number;
  finishedAt: string;
}
