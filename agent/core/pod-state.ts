import type { Decision, Outcome, Remedy } from "../../proto/decision.ts";
import type { Finding, Reason } from "../../proto/findings.ts";
import type { FactName } from "../../proto/observation.ts";
import type { PodSnapshot } from "../../proto/snapshot.ts";
import type { Damper } from "../base/damper.ts";
import type { EngineBehaviour } from "./engine.ts";
import type { FailedStart } from "./failed-starts.ts";
import type { Readings } from "./readings.ts";
import type { AnyRule } from "./rule.ts";
import type { Symptom } from "./symptom.ts";

/** One symptom, followed over time. */
export interface Tracked {
  reason: Reason;
  /** Absent for a finding in the journal that no rule of this version raises. */
  rule?: AnyRule;
  /** Absent while the evidence is unknown, and once the pod has ended. */
  symptom?: Symptom;
  since: number;
  prognosisSince?: number;
  /** Since when it has had a blockage for which the pod could be failed, and since when that has been certain. */
  blockedSince?: number;
  certainSince?: number;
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
  engine: EngineBehaviour;
  seenAt: number;
  /** When a main container was last seen to start or end its work. Absent while none is at work. */
  workingSince?: number;
  /** Since when its status has looked like that of a dead pod. */
  stoppedAt?: number;
  /** When it was seen to finish. Absent if it had finished before the agent first saw it. */
  endedAt?: number;
  /** When the grace period of its deletion was seen to be shortened. */
  graceCutAt?: number;
  /** By container, while the pod is Pending. */
  failedStarts?: Map<string, FailedStart>;
  /** It was deleted or disrupted before its work had ended. */
  interrupted: boolean;
  gone: boolean;
  facts: Readings;
  /** By `findingKey`. */
  tracked: Map<string, Tracked>;
  /** By `findingKey`, for the findings that have been raised, even if they have cleared since. */
  dampers?: Map<string, Damper>;
  /** The facts that a report or a decision waits for. */
  needs: FactName[];
  decision?: Decision;
  ending?: Ending;
  /** The last attempt to end it that failed or got no answer, and how many have. */
  failedAttempt?: { outcome: Outcome; at: number; count: number };
}

/** A pod can have one finding of each reason for each container. */
export function findingKey(finding: Pick<Finding, "reason" | "container">): string {
  return finding.container ? `${finding.reason}/${finding.container}` : finding.reason;
}
