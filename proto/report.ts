import type { Decision, Remedy } from "./decision.ts";
import type { Reason, StoredFinding } from "./findings.ts";

/** The JSON in a pod's `stepwarden/finding` annotation, and in our task result's `stepwarden/pod-<uid>`. */
export interface PodReport {
  version: 1;
  node: string;
  pod: string;
  uid: string;
  /** When this was written, in RFC 3339. */
  time: string;
  /** Those of the most severe finding; absent once all have healed. */
  reason?: Reason;
  message?: string;
  findings: StoredFinding[];
  /** Findings that have healed. A pod's annotation goes with its last finding, but our task result keeps these. */
  cleared?: StoredFinding[];
  decision?: Decision;
  /** Present once the agent has ended the pod. */
  ended?: Remedy;
}

/** The JSON in the `stepwarden/details` annotation of an Event. Version 0.1.0 wrote none. */
export interface EventDetails extends Omit<StoredFinding, "reason" | "message" | "containers"> {
  decision?: Decision;
  /** The finding has cleared, but the pod is no better. */
  replaced?: boolean;
}
