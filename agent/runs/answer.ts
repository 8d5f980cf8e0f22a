import type { RunSummary } from "../../proto/history.ts";
import type { PodUsage } from "../../proto/usage.ts";
import { formatTime } from "../base/time.ts";
import { type Finding, formatMessage } from "../model/finding.ts";
import type { Step, Verdict } from "../model/run.ts";
import type { Change, Comparison, RecentRun } from "./compare/types.ts";
import type { Evidence } from "./evidence.ts";
import type { ReportedPod } from "./reported-pods.ts";
import type { Span, TimeSpent } from "./timing/types.ts";

/** What `explain`, `stuck` and `runs` print with `--json`. Times are in RFC 3339. */

export type FindingAnswer = Pick<Finding, "reason" | "class" | "key" | "summary" | "fix" | "size"> & {
  details: string[];
};

/** A finding as an agent has reported it. `cause` is its summary. */
export type ReportedAnswer = Pick<Finding, "reason" | "fix" | "container" | "size"> & {
  message: string;
  cause: string;
};

export interface PodAnswer extends Omit<ReportedPod, "timeMs" | "findings" | "cleared"> {
  time: string;
  findings: ReportedAnswer[];
  cleared: ReportedAnswer[];
}

export interface StepAnswer extends Pick<Step, "name" | "attempt" | "excuse" | "progress"> {
  /** The count in `progress`, where it tells how much of the step's time is left. */
  units?: Step["units"];
  verdict: Verdict;
  since?: string;
  started?: string;
  /** `state` is as in `ReportedPod`. `images` has the digest of each container's image. */
  pod?: { name: string; uid?: string; node?: string; state: string; images?: Record<string, string> };
  cause?: FindingAnswer;
  /** Its pod was evicted or preempted, whether or not that used a retry. */
  evicted?: true;
  container?: string;
  exitCode?: number;
  /** The last lines of that container's log, and the lines above those that name an error. */
  log?: string[];
  errorsAbove?: string[];
  /**
   * While it runs, what it has logged last. An empty log has no `text`. `mayBeHeldBack`: the log is empty or ends
   * inside a line, and the runtime would not show a progress bar at once.
   */
  lastLine?: { container: string; text?: string; time?: string; mayBeHeldBack?: true };
  /** When an agent kept that log, if it is not the live one. */
  logKept?: string;
  /** Its log is gone, and no kept one was found: why, or how to keep the next. */
  logMissed?: string;
  /** Its findings besides the cause, and those that have healed. */
  findings: FindingAnswer[];
  healed: FindingAnswer[];
  /** What the agent has done, and when it last reported on the pod. */
  action?: string;
  reported?: string;
  /** What it used, once it has ended. */
  usage?: PodUsage;
  /** Where its time went, in order and without gaps, from when it could have started. An older record has none. */
  spans?: Span[];
  /** The name that it shares with the other steps of a loop, a matrix or the like. */
  fanOut?: string;
  /** The name of its row in the chart, where that is neither of those. */
  title?: string;
}

export interface Answer {
  kind: string;
  name: string;
  namespace: string;
  verdict: Verdict;
  since?: string;
  cause?: FindingAnswer;
  /** How long it ran, or has run so far, and the median of its template's earlier good runs. */
  timing?: { seconds: number; usualSeconds?: number } & TimeSpent;
  /** The template that its history is kept under, if it has any. */
  template?: string;
  /** What differs from `comparison.lastGood`. */
  changes?: Change[];
  comparison?: Comparison;
  /** Its template's last runs, oldest first, up to and with this one once it has ended. */
  recentRuns?: RecentRun[];
  /** Whether `--exit-code` gives 1. */
  trouble: boolean;
  /** For a schedule, the run that the rest is about. */
  latestRun?: { kind: string; name: string };
  /** The run of another engine that this object is a part of, as `ENGINE/RUN`. */
  partOf?: string;
  /** The run's own object is gone, and the answer rests on what it has left. */
  deleted: boolean;
  /** When the recorder wrote this answer down, if it comes from history. */
  recorded?: string;
  /** The time of a later run than this answer tells of, which is gone and has no record. */
  unknownRun?: string;
  steps: StepAnswer[];
  history: StepAnswer[];
  /** How many steps the record of a very large run has left out. */
  omittedSteps?: number;
  notes: FindingAnswer[];
  /** How many of its pods are in each state now. */
  podStates: Record<string, number>;
  /** Those of its pods that have no node yet. */
  unscheduled: string[];
  /** Those that an agent has reported on, oldest first. */
  pods: PodAnswer[];
  nodes: (ReportedAnswer & { name: string; time: string })[];
  warnings: string[];
}

export interface BlockedRun {
  kind: string;
  namespace: string;
  name: string;
  /** The run of another engine that this object is a part of, as `ENGINE/RUN`. */
  partOf?: string;
  verdict: "stuck" | "waiting";
  since?: string;
  /** Absent where the cause is the whole run's. */
  step?: string;
  cause: FindingAnswer;
}

/** A run that is running, and has a step that shows no sign of work. It may wait by design. */
export interface IdleRun extends Omit<BlockedRun, "verdict"> {
  verdict: "running";
  pod: string;
  container?: string;
  /** The last line of that container's log, if the user may read it. */
  lastLine?: { text: string; time: string };
}

export interface Survey {
  /** Absent for all namespaces. */
  namespace?: string;
  /** How many runs are unfinished, these included. */
  unfinished: number;
  /** Pods or some kind of run could not be read, so more may be stuck. */
  partial: boolean;
  /** Runs of one cause are adjacent. Stuck ones come first, and then those that have waited longest. */
  runs: BlockedRun[];
  /** None of these is among `runs`. The one that was reported first comes first. */
  idle: IdleRun[];
  warnings: string[];
}

export interface RunRow
  extends Omit<RunSummary, "version" | "uid" | "templateSource" | "aliases" | "verdict" | "finishedAt"> {
  namespace: string;
  verdict: Verdict;
  finishedAt?: string;
}

/** A time in which the recorder was down. One that still lasts has no end. */
export interface OpenGap {
  from: string;
  to?: string;
}

export interface RunList {
  /** Absent for all namespaces. */
  namespace?: string;
  /** If the runs were chosen by their labels. They then all still exist, and there is no `history`. */
  labelSelector?: string;
  /** The unfinished ones, and then the one that finished last. */
  runs: RunRow[];
  /** There are older ones. */
  more: boolean;
  /** Every run that ended since then is known, but for the gaps. Absent where no history is kept. */
  history?: { since: string; gaps: OpenGap[] };
  warnings: string[];
}

export function toFindingAnswer({
  reason,
  class: causeClass,
  key,
  summary,
  details = [],
  fix,
  size,
}: Finding): FindingAnswer {
  return { reason, class: causeClass, key, summary, details, fix, size };
}

export function toReportedAnswer(finding: Finding): ReportedAnswer {
  const { reason, summary, fix, container, size } = finding;
  return { reason, message: formatMessage(finding), cause: summary, fix, container, size };
}

export function toPodAnswer({ timeMs, findings, cleared, ...pod }: ReportedPod): PodAnswer {
  return {
    ...pod,
    time: formatTime(timeMs),
    findings: findings.map(toReportedAnswer),
    cleared: cleared.map(toReportedAnswer),
  };
}

export function partOf({ id, pods }: Evidence): string | undefined {
  const run = id.kind.isDeclared ? undefined : pods.find(({ snapshot }) => snapshot.run)?.snapshot.run;
  return run && `${run.engine}/${run.name}`;
}
