import type { Decision, Outcome, Remedy } from "../../proto/decision.ts";
import type { Finding, Reason } from "../../proto/findings.ts";
import type { FactName, Facts } from "../../proto/observation.ts";
import type { PodSnapshot } from "../../proto/snapshot.ts";

export interface Reading<T> {
  value: T;
  /** When it was last read. */
  at: number;
  /** When it was first read with this value. */
  since: number;
}

export type Readings = { [Name in FactName]?: Reading<Facts[Name]> };

/**
 * What ending the pod would throw away. `dead`: nothing, as it can never run. `may-start`: its chance to start here.
 * `running`: whatever it is still doing. `superseded`: an attempt that its engine has given up.
 */
export type Prognosis = "dead" | "may-start" | "running" | "superseded";

/** What a rule sees at this moment. It becomes a finding once it has lasted. */
export interface Symptom extends Omit<Finding, "reason"> {
  /** Absent where this is no ground for ending the pod. */
  prognosis?: Prognosis;
  /** Why the pod is left alone although its rule says `end`. */
  spared?: { code: "not-the-node" | "work-in-progress"; why: string };
  /** When the condition began or will begin, where the evidence says so. Otherwise, when it was first seen. */
  since?: number;
  /** When the pod last showed signs of life, which restarts the wait before it is ended. */
  aliveAt?: number;
  /** When it was last seen to fail, where it could since have recovered with nothing to show for it. */
  failedAt?: number;
  /** The fact that this rests on and that no watch keeps current. It is read again before acting. */
  evidence?: FactName;
  /** The pod's own status is enough to report it, and `evidence` matters only for ending the pod. */
  provenByStatus?: true;
  /** The fault is the node's, and counts towards the breaker under this name. */
  nodeCause?: string;
}

export interface Tracked {
  reason: Reason;
  /** Absent while the evidence is unknown, and once the pod has ended. */
  symptom?: Symptom;
  since: number;
  prognosisSince?: number;
  /** Present once it has lasted long enough to report. */
  finding?: Finding;
}

export interface Ending {
  reason: Reason;
  remedy: Remedy;
  status: "started" | "unsure" | "done";
  at: number;
  /** An attempt before this one that may have gone through. */
  earlier?: Ending;
}

export interface PodState {
  pod: PodSnapshot;
  seenAt: number;
  /** When a main container was last seen to start or end its work. Absent while none is at work. */
  workingSince?: number;
  /** When the grace period of its deletion was seen to be cut short. */
  graceCutAt?: number;
  /** It was deleted or disrupted before its work had ended. */
  interrupted: boolean;
  gone: boolean;
  facts: Readings;
  /** By `findingKey`. */
  tracked: Map<string, Tracked>;
  /** The facts that a report or a decision waits for. */
  needs: FactName[];
  decision?: Decision;
  ending?: Ending;
  /** The last attempt to end it that came to nothing. */
  failedAttempt?: { outcome: Outcome; at: number; count: number };
}

/** Findings of one reason on different containers stand side by side. */
export function findingKey(finding: Pick<Finding, "reason" | "container">): string {
  return finding.container ? `${finding.reason}/${finding.container}` : finding.reason;
}
