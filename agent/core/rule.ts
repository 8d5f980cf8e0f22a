import type { Config } from "../../proto/config.ts";
import type { Reason } from "../../proto/findings.ts";
import type { NodeState } from "./node-state.ts";
import type { PodState, Symptom } from "./pod-state.ts";

export type RuleInput = Readonly<
  Pick<PodState, "pod" | "facts" | "workingSince" | "graceCutAt" | "interrupted" | "ending">
>;
export type Surroundings = Readonly<Pick<NodeState, "executors" | "serverOffsetMs">>;

/** `unknown` leaves what was found before as it is, and is never a ground for ending a pod. */
export type Diagnosis = Symptom | Symptom[] | "unknown" | undefined;

export interface Rule {
  reason: Reason;
  /** A message is given without its reason, which is put in front of it. */
  check(subject: RuleInput, node: Surroundings, config: Config): Diagnosis;
}
