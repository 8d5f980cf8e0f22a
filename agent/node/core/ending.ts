import type { Decision } from "../../../proto/decision.ts";
import { findingsOf } from "./findings.ts";
import type { PodState } from "./pod-state.ts";

type Act = Extract<Decision, { verdict: "act" }>;

/** Whether the pod shows that an unanswered eviction or patch did take effect. */
export function showsEffect(state: PodState): boolean {
  const { ending, pod, gone } = state;
  if (ending?.status !== "unsure") return false;
  if (ending.remedy === "fail") return pod.deadlineSeconds === 1;
  // A pod whose finding has cleared meanwhile was probably deleted by someone else.
  return (gone || !!pod.deletion) && findingsOf(state).some(({ reason }) => reason === ending.reason);
}

/** The message of the finding that the pod is ended for. */
export function causeOf(state: PodState): string | undefined {
  return findingsOf(state).find(({ reason }) => reason === state.ending?.reason)?.message;
}

/** If the agent has ended the pod, the decision that it acted on. */
export function actOf(state: PodState): Act | undefined {
  const { ending, decision } = state;
  if (!ending || (ending.status !== "done" && !showsEffect(state))) return undefined;
  if (decision?.verdict === "act") return decision;
  // The current decision is by now a wait for another attempt, so the original one is rebuilt.
  return {
    verdict: "act",
    reason: ending.reason,
    remedy: ending.remedy,
    why: "an unanswered request has taken effect",
  };
}
