import type { Decision, Outcome } from "../../../proto/decision.ts";
import type { Reason, StoredFinding } from "../../../proto/findings.ts";
import type { FactName } from "../../../proto/observation.ts";
import type { Damper } from "../../base/damper.ts";
import type { PodView } from "../../model/pod-view.ts";
import type { Readings } from "../../model/readings.ts";
import type { AnyRule } from "../../model/rule.ts";
import type { Symptom } from "../../model/symptom.ts";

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
  finding?: StoredFinding;
}

export interface PodState extends PodView {
  seenAt: number;
  /** When it was seen to finish. Absent if it had finished before the agent first saw it. */
  endedAt?: number;
  gone: boolean;
  facts: Readings;
  /** By `findingKey`. */
  tracked: Map<string, Tracked>;
  /** By `findingKey`, for the findings that have been raised, even if they have cleared since. */
  dampers?: Map<string, Damper>;
  /** The facts that a report or a decision waits for. */
  needs: FactName[];
  decision?: Decision;
  /** The last attempt to end it that failed or got no answer, and how many have. */
  failedAttempt?: { outcome: Outcome; at: number; count: number };
}

/** A pod can have one finding of each reason for each container. */
export function findingKey(finding: Pick<StoredFinding, "reason" | "container">): string {
  return finding.container ? `${finding.reason}/${finding.container}` : finding.reason;
}
