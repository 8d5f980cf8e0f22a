/**
 * A TemplateRecord's `recent` is the packed JSON of these, oldest first. It has every run alike, whichever RunRecords
 * have been pruned. Times are in seconds since 1970. A step's name has no item, so a fan-out is one step.
 */
export interface RunSample {
  kind: string;
  name: string;
  started: number;
  seconds: number;
  /** `trouble`: it succeeded, but some of its work was killed. */
  outcome: "good" | "trouble" | "failed";
  /** It is a manual retry, which repeats only a part of the run. */
  isRetry?: true;
  /** Seconds by phase, along the critical path. */
  phases: Record<string, number>;
  /** The longest first. */
  steps: StepTimes[];
  omitsSteps?: true;
  /** The run's own cause comes first. */
  failures: FailureSample[];
  /** Only the last few runs that succeeded keep theirs. */
  settings?: Settings;
}

export interface StepTimes {
  name: string;
  /** Since the run began. */
  start: number;
  end: number;
  /** Of its slowest member, over all attempts. */
  phases: Record<string, number>;
  /** Its longest attempt, as a deadline counts it. */
  attemptSeconds: number;
  /** Where it succeeded, most often first. */
  nodes: NodeCount[];
  /** Of the containers that have a memory limit. */
  peaks: [container: string, kibibytes: number][];
}

export type NodeCount = [node: string, attempts: number];

export interface FailureSample {
  /** Absent where the cause is the whole run's. */
  step?: string;
  /** Equal for failures of one step that are alike. */
  signature: string;
  /** Present if nothing else sets it apart. */
  exitCode?: number;
  isCured?: true;
  /** An empty name stands for a node that is unknown, or for all further ones. */
  nodes: NodeCount[];
}

/** What a run was given. */
export interface Settings {
  /** Tells the recorder's keys apart. Fingerprints that were made with different keys cannot be compared. */
  keyId?: string;
  groups: SettingGroup[];
}

/** Every setting of one kind in one place. A group that is unknown is absent, and one without settings is empty. */
export interface SettingGroup {
  kind: "image" | "request" | "limit" | "nodeType" | "command" | "parameter" | "variable";
  step?: string;
  container?: string;
  /**
   * An image's name has its digest as its value. A command, a parameter or a variable has two fingerprints: of its text,
   * and of that without what the run has put into it. Each is an HMAC that also covers the namespace, template and place.
   */
  values: [name: string, value: string][];
}
