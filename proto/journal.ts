import type { Config } from "./config.ts";
import type { Decision, Remedy } from "./decision.ts";
import type { Reason, StoredFinding } from "./findings.ts";
import type { Facts, Observation } from "./observation.ts";

/** The records of the journal. `journal.md` specifies the files and the frames that hold them. */
export const JOURNAL_VERSION = 1;

export type JournalRecord = Stamp & Entry;

export interface Stamp {
  /** Larger for each start of the agent. With `seq`, it orders and identifies a record. */
  run: number;
  seq: number;
  /** Milliseconds on that run's monotonic clock: the time that the rules saw. */
  at: number;
  /** Milliseconds since 1970, for people. */
  time: number;
}

export type Entry = Start | Observation | Conclusion | Reported | { kind: "stop" };

/** A `checkpoint` opens each file, so that older files can be dropped. */
export interface Start {
  kind: "start" | "checkpoint";
  agentVersion: string;
  node: string;
  config: Config;
  dryRun: boolean;
  memory: Checkpoint;
}

/** What the core concluded from the observations. A finding with no `uid` is the node's. */
export type Conclusion =
  /** `replaced`: the finding has cleared, but the pod is no better. It fails in another way. */
  | { kind: "found" | "revised" | "cleared"; uid?: string; finding: StoredFinding; replaced?: true }
  | { kind: "decided"; uid: string; decision: Decision };

/** The API server has taken a report. `key` says which, so that a later run does not send it again. */
export interface Reported {
  kind: "reported";
  uid: string;
  channel: "event" | "task-result" | "annotation" | "status" | "usage" | "wake" | "log";
  key: string;
}

/** What one run of the agent passes on to the next. */
export interface Checkpoint {
  /** UIDs of evicted pods, by step. */
  evictions: Record<string, string[]>;
  /** When pods were ended in the last minute, on the clock of the record that holds this. */
  ends: number[];
  nodeFinding?: StoredFinding;
  pods: Record<string, PodCheckpoint>;
}

export interface PodCheckpoint {
  step?: string;
  findings: StoredFinding[];
  decision?: Decision;
  ending?: { reason: Reason; remedy: Remedy; done: boolean };
  reported: string[];
  oomKills?: Facts["oomKills"];
  progress?: string;
  usageSoFar?: Facts["usageSoFar"];
  disk?: Facts["disk"];
  resizes?: Facts["resizes"];
  /** By container, why its latest call for a raise went unmet. */
  withheld?: Record<string, string>;
  hasReportedUsage?: true;
}
