import type { Decision } from "../../proto/decision.ts";
import { findingsOf } from "./findings.ts";
import type { PodState } from "./pod-state.ts";

type Act = Extract<Decision, { verdict: "act" }>;

/** Whether a request to end the pod that got no answer has taken effect. */
export function showsEffect(state: PodState): boolean {
  const { ending, pod, gone } = state;
  if (ending?.status !== "unsure") return false;
  if (ending.remedy === "fail") return pod.deadlineSeconds === 1;
  // A pod that has healed meanwhile goes for reasons of its own.
  return (gone || !!pod.deletion) && findingsOf(state).some(({ reason }) => reason === ending.reason);
}

/** The decision that the agent has ended the pod by, if it has. */
export function actOf(state: PodState): Act | undefined {
  const { ending, decision } = state;
  if (!ending || (ending.status !== "done" && !showsEffect(state))) return undefined;
  if (decision?.verdict === "act") return decision;
  // The rules have since gone on to wait for another try.
  return {
    verdict: "act",
    reason: ending.reason,
    remedy: ending.remedy,
    why: "an unanswered request has taken effect",
  };
}
