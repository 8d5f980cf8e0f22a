import type { Decision } from "../../proto/decision.ts";

/** A decision in words: the one form that logs, Events and commands print. */
export function describeDecision(decision: Decision): string {
  if (decision.verdict === "act") return `${decision.remedy} the pod: ${decision.why}`;
  if (decision.verdict === "wait") return `wait: ${decision.why}`;
  return `${decision.remedy ? `would ${decision.remedy} the pod` : "leave the pod"}: ${decision.why}`;
}
