import type { CauseClass, Reason } from "./findings.ts";

/**
 * The custom resources of `history.stepwarden/v1`. What `kubectl get` and a list need is in fields. The bulk is packed
 * into one string, as base64 of zstd of JSON, which costs the API server far less memory. Times are in RFC 3339.
 */

export const HISTORY_API_VERSION = "history.stepwarden/v1";
/** Within a version, fields may be added. A reader passes over a record of a later version, and says so. */
export const HISTORY_VERSION = 1;

export const RUN_RECORDS = { apiVersion: HISTORY_API_VERSION, plural: "runrecords" };
export const TEMPLATE_RECORDS = { apiVersion: HISTORY_API_VERSION, plural: "templaterecords" };
export const STEP_LOGS = { apiVersion: HISTORY_API_VERSION, plural: "steplogs" };

/** Labels to select records by. A name that is no label value is replaced by a hash of it. */
export const RUN_LABEL = "history.stepwarden/run";
export const TEMPLATE_LABEL = "history.stepwarden/template";
export const SCHEDULE_LABEL = "history.stepwarden/schedule";
export const VERDICT_LABEL = "history.stepwarden/verdict";
/** Seconds since 1970, which a selector can compare with `>` and `<`. */
export const FINISHED_LABEL = "history.stepwarden/finished";

/** On a TemplateRecord: its `Reach` in JSON, where a list of metadata alone finds it. */
export const REACH_ANNOTATION = "history.stepwarden/reach";

/** For which times the lack of a record means that there was no run. */
export interface Reach {
  /** Every run of the template that finished since then has its record, but for the gaps. */
  completeSince: string;
  /** The same for failed runs, which are kept longer. */
  failuresSince: string;
  /** The same for the template's totals, which outlast the records. Where it is absent, `completeSince` holds. */
  totalsSince?: string;
  /** When the recorder was down. A run that came and went in such a time has no record. */
  gaps: Gap[];
  /** A template of this namespace that last ran then has been dropped whole. */
  forgottenUntil?: string;
  /** The recorder was at work then. It renews this on one TemplateRecord of each namespace. */
  checkedAt: string;
  /** It renews `checkedAt` before this time, unless it is down. */
  nextCheckBy: string;
}

export interface HistoryObject<Spec> {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace: string;
    uid?: string;
    resourceVersion?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
  spec: Spec;
}

export type RunRecord = HistoryObject<RunSummary & { answer: string }>;

/** One finished run. Its record's `answer` is the packed JSON of `explain`, without logs. */
export interface RunSummary {
  version: number;
  /** Such as `Workflow`, or a declared engine's name. */
  kind: string;
  name: string;
  /** Empty for a run that has no object. With `startedAt` it tells the attempts of a manual retry apart. */
  uid: string;
  template: string;
  /** What named the template. Absent for a run that has no object of its own. */
  templateSource?: "annotation" | "reference" | "generateName" | "name";
  /** Other names that the template is known by. */
  aliases?: string[];
  /** The name of the schedule that started it. */
  schedule?: string;
  verdict: "succeeded" | "failed";
  /** It failed, or some of its work was killed. */
  trouble: boolean;
  reason?: Reason;
  class?: CauseClass;
  summary?: string;
  /** The first step that has the cause. */
  step?: string;
  startedAt: string;
  finishedAt: string;
  seconds: number;
}

export type TemplateRecord = HistoryObject<TemplateSummary & { totals: string; recent?: string }>;

/** One template. Its record's `totals` is the packed JSON of `TemplateTotals`, and its `recent` that of [`RunSample`s](run-samples.ts). */
export interface TemplateSummary {
  version: number;
  template: string;
  aliases: string[];
  /** Over the days that its totals hold. */
  runs: number;
  failed: number;
  /** When its latest run, and its latest failed run, finished. */
  lastRunAt: string;
  lastFailedAt?: string;
  /** When the last run that it counts was recorded. A pod that was created later is not in its totals. */
  recordedAt: string;
  /** It counts every run that finished before this. */
  settledAt: string;
  /** The later ones that it counts, as `HASH:SECONDS`: the end of the record's name, and when the run finished. */
  counted: string[];
}

export interface TemplateTotals {
  /** Oldest first. */
  days: DayTotals[];
  /** What the numbers of each period stand for. */
  figures: string[];
  /** The one that ran last comes first. */
  steps: StepTotals[];
}

export interface DayTotals {
  /** In UTC, as in `2030-01-31`. */
  day: string;
  runs: number;
  failed: number;
  seconds: number;
  /** How many failed runs had each cause. */
  causes: Record<Reason, number>;
  /** It may count fewer runs than the day does, or be absent: the first recorders kept none, and an old one may lack room. */
  tally?: Tally;
}

/** What `report` and the recorder's metrics say of some runs. A sum that is absent is zero. */
export interface Tally {
  runs: number;
  /** The runs that did not succeed, cancelled ones included. */
  endings: [causeClass: CauseClass | "unknown", reason: Reason, runs: number][];
  /** Of the runs that succeeded. Those whose durations are within about 10% of each other share an entry. */
  durations: [meanSeconds: number, runs: number][];
  slowestSeconds?: number;
  sums: Partial<Record<TallySum, number>>;
  /** The ten steps that failed most. */
  steps: StepFailures[];
  /** Whether the first run succeeded, and the step that failed the last. Cancelled runs are passed over. */
  beginsWell?: boolean;
  endsWithStep?: string;
}

export type TallySum =
  /** How long the failed runs took, without the cancelled ones. */
  | "failedSeconds"
  /** In runs that succeeded, the time in which an attempt ran that failed and was retried. */
  | "retriedSeconds"
  /** Attempts at steps whose pod succeeded, and those of them whose CPU, or memory, an agent measured. */
  | "pods"
  | "cpuPods"
  | "memoryPods"
  /** Their containers' requests times the time that each ran, and the part of that above its CPU time, or its peak. */
  | "requestedCoreSeconds"
  | "unusedCoreSeconds"
  | "requestedByteSeconds"
  | "unusedByteSeconds"
  /** Steps that succeeded after passing their declared memory limit, which an agent had raised. */
  | "savedSteps"
  /** Pods that an agent ended, and those of them whose run then succeeded. */
  | "endedPods"
  | "endedInGoodRuns";

/** Only failures of the classes `step` and `resources` count, since the others say nothing of the step's code. */
export interface StepFailures {
  step: string;
  /** Runs that it failed, and how many of those were followed by a run that succeeded. */
  failed: number;
  passedNext: number;
  /** Runs in which it failed, and then passed on a retry. */
  cured: number;
}

export interface StepTotals {
  step: string;
  /** Where its pod names another template than its run does. */
  template?: string;
  /** Its latest attempts, oldest first. */
  samples: StepSample[];
  /** When its last few good runs ended, in seconds. A fan-out counts once, however many of its pods succeeded. */
  goodRuns?: number[];
  /** The usage totals of each day of the last week, and of each week before. */
  containers: { name: string; periods: number[][] }[];
}

export type StepSample = [finishedSeconds: number, seconds: number, succeeded: 0 | 1, peakBytes?: number];

/**
 * On a second Lease, named as the recorder's with this suffix: how many more StepLogs may be written. An agent takes one
 * by a patch with the resourceVersion as a precondition, and only while that Lease is fresh. It must then write within
 * `LOG_CLAIM_MS`, or take another. The recorder counts the room as used, so the bound holds while it is down, too.
 */
export const LOG_ROOM_SUFFIX = "-logs";
export const LOG_ROOM_ANNOTATION = "history.stepwarden/log-room";
export const LOG_CLAIM_MS = 30_000;
/** No StepLog is larger than this in JSON, metadata included, and each is counted as if it were. */
export const STEP_LOG_BYTES = 14 * 1024;
/** On a StepLog, beside `TEMPLATE_LABEL`: the repeats of one cause are dropped first. */
export const CAUSE_LABEL = "history.stepwarden/cause";

/** On a StepLog: its pod's name. */
export const POD_LABEL = "history.stepwarden/pod";
/** On all three kinds: a hash of the recorder's Lease, by which a release finds what is its own. */
export const RECORDER_LABEL = "history.stepwarden/recorder";
/** The most text that a StepLog holds, in UTF-8. */
export const LOG_TEXT_BYTES = 8 * 1024;
/** How many logs are kept for each step of a run and each way in which it failed. */
export const LOGS_PER_CAUSE = 3;

export const LOG_ENDINGS = ["failed", "restarted", "timed-out", "evicted", "deleted", "node-shutdown"] as const;
export type LogEnding = (typeof LOG_ENDINGS)[number];

/** Its `log` is packed plain text: redacted lines, without control characters. */
export type StepLog = HistoryObject<LogSummary & { log: string }>;

/** One run of a container that did not succeed. */
export interface LogSummary {
  version: number;
  node: string;
  pod: string;
  podUid: string;
  container: string;
  /** How often the container had restarted before this run. */
  restarts: number;
  ending: LogEnding;
  exitCode?: number;
  keptAt: string;
  /** Present if the log's start was cut. This many of the first lines name an error, and come from the part that was. */
  errorLines?: number;
  /** The kubelet rotated the log and removed the new file before it could be opened, so the true end is missing. */
  endLost?: true;
}

export const LEASES = { apiVersion: "coordination.k8s.io/v1", plural: "leases" };

/**
 * On the record of a run that has no object to say that it has ended. `true` while more pods may follow: the record is
 * then rewritten, and is not yet in its template's totals.
 */
export const OPEN_LABEL = "history.stepwarden/open";

/** On the recorder's Lease: its `Coverage`, in JSON. */
export const COVERAGE_ANNOTATION = "history.stepwarden/coverage";

/** On the same, while something keeps it from recording every run: what that is, in words. */
export const PROBLEM_ANNOTATION = "history.stepwarden/problem";

export interface RecorderLease {
  metadata: { resourceVersion?: string; annotations?: Record<string, string> };
  spec?: { holderIdentity?: string; renewTime?: string; leaseDurationSeconds?: number };
}

/** A run's end can be seen this long after the time that it gives, so a new recorder looks this much further back. */
export const OVERLAP_MS = 2 * 60_000;

/** A time in which no recorder watched. A run that ended and was deleted in it is missing. */
export interface Gap {
  from: string;
  to: string;
}

/** How far history is complete. */
export interface Coverage {
  /** When a recorder first watched, and when one last did. */
  since: string;
  until: string;
  /** Every run that ended before this, in the namespaces below, has been counted. */
  countedUntil: string;
  /** Short hashes of the runs that have been counted and that ended after that, or within `OVERLAP_MS` before. */
  counted?: string[];
  namespaces: string[];
  excludeNamespaces: string[];
  /** The latest ones, oldest first. */
  gaps: Gap[];
  /** Namespaces whose records are being refused, with the times that hold there in place of those above. */
  behind?: { namespace: string; until: string; countedUntil: string }[];
  /** The gaps of one namespace alone, which was behind when a recorder stopped. */
  ownGaps?: (Gap & { namespace: string })[];
}

/** The fields of the line that the recorder logs for each finished run, whose `msg` is `run`. */
export interface RunLine extends Omit<RunSummary, "aliases" | "templateSource"> {
  namespace: string;
  steps: number;
  failedSteps: number;
  /** Of the attempts at steps that an agent has measured. */
  cpuSeconds?: number;
  /** The name of its RunRecord. Absent if none could be written. */
  record?: string;
}
