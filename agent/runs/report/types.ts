import type { CauseClass, Reason } from "../../../proto/findings.ts";
import type { StepFailures } from "../../../proto/history.ts";
import type { OpenGap } from "../answer.ts";

/** What `report --json` prints. Times are in RFC 3339. A figure that is unknown is absent, never zero. */
export interface Report {
  /** Absent for all namespaces. */
  namespace?: string;
  by: "namespace" | "template";
  period: Period;
  total: Figures;
  /** The worst first: by time lost, then by failed runs, then by unused CPU. */
  rows: ReportRow[];
  /** The one that flaked most often comes first. */
  flakySteps: FlakyStep[];
  warnings: string[];
}

export interface Period {
  /** Totals are kept by day in UTC, so this is a midnight. */
  from: string;
  to: string;
  /** Present if history begins later than `from`. Of the runs before this time, only some are counted. */
  completeSince?: string;
  /** The first of its days that history knows anything of, as in `2030-01-31`. */
  firstDay: string;
  /** When the recorder was down. A run that came and went then is not counted. */
  gaps: OpenGap[];
}

export interface ReportRow extends Figures {
  namespace: string;
  /** Absent in a report by namespace. */
  template?: string;
}

export interface Figures {
  /** The sum of the next three. A manual retry is another run. */
  runs: number;
  succeeded: number;
  failed: number;
  /** Someone stopped or deleted them. They count in no rate, no cause and no lost time. */
  cancelled: number;
  /** From 0 to 1: `succeeded` over `succeeded + failed`. */
  successRate?: number;
  /** The failed runs by class, and by cause with the most frequent first. */
  classes: Partial<Record<CauseClass | "unknown", number>>;
  causes: CauseCount[];
  /** The days that had a run, oldest first. */
  days: { day: string; succeeded: number; failed: number; cancelled: number }[];
  /** Runs of which history has only the verdict and the cause. The figures below leave them out. */
  countedOnly: number;
  /** Of the runs that succeeded: the median, within 10%, and the longest. */
  usualSeconds?: number;
  slowestSeconds?: number;
  /** By the clock: the whole of each failed run, and the time in which a run that succeeded ran an attempt that it retried. */
  lost?: { seconds: number; failedSeconds: number; retriedSeconds: number };
  /** How many of the steps' pods succeeded. `cpu` and `memory` rest on those of them that an agent measured. */
  pods?: number;
  /** In core-hours: each container's request over the time that it ran, less its CPU time. */
  cpu?: Unused;
  /** In GiB-hours: each container's request less its peak, over the time that it ran. */
  memory?: Unused;
  /** Only what was seen: no time is put on it, since nobody knows what would have happened otherwise. */
  saved?: {
    /** Steps that succeeded after passing their declared memory limit, which an agent had raised. */
    raisedSteps: number;
    /** Pods that an agent ended, and those of them whose run then succeeded. */
    endedPods: number;
    endedInGoodRuns: number;
  };
}

export interface CauseCount {
  reason: Reason;
  class: CauseClass | "unknown";
  runs: number;
}

export interface Unused {
  requested: number;
  unused: number;
  /** How many pods it rests on. */
  pods: number;
}

/** A step that a retry has cured, or that has failed a run and passed in the next at least twice. */
export interface FlakyStep extends StepFailures {
  namespace: string;
  template: string;
  /** Its template's runs, but for those that were cancelled or only counted. */
  runs: number;
}
