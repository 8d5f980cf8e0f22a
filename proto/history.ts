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
  /** When the recorder was down. A run that came and went in such a time has no record. */
  gaps: { from: string; to: string }[];
  /** The recorder was at work then. It renews this on one TemplateRecord of each namespace. */
  checkedAt: string;
  /** It renews `checkedAt` before this time, unless it is down. */
  nextCheckBy: string;
}

export interface HistoryObject<Spec> {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace: string; labels?: Record<string, string>; annotations?: Record<string, string> };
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

export const LEASES = { apiVersion: "coordination.k8s.io/v1", plural: "leases" };

/**
 * On the record of a run that has no object to say that it has ended. `true` while more pods may follow: the record is
 * then rewritten, and is not yet in its template's totals.
 */
export const OPEN_LABEL = "history.stepwarden/open";

/** On the recorder's Lease: its `Coverage`, in JSON. */
export const COVERAGE_ANNOTATION = "history.stepwarden/coverage";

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
  namespaces: string[];
  excludeNamespaces: string[];
  /** The latest ones, oldest first. */
  gaps: Gap[];
}

/** The fields of the line that the recorder logs for each finished run, whose `msg` is `run`. */
export interface RunLine extends Omit<RunSummary, "aliases"> {
  namespace: string;
  steps: number;
  failedSteps: number;
  /** Of the attempts at steps that an agent has measured. */
  cpuSeconds?: number;
  /** The name of its RunRecord. Absent if none could be written. */
  record?: string;
}
