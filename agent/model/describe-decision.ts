import type { Decision } from "../../proto/decision.ts";
import { formatSize } from "../base/units.ts";

/** A decision in words: the one form that logs, Events and commands print. */
export function describeDecision(decision: Decision): string {
  return decision.policy ? `${verdictOf(decision)} (policy "${decision.policy}")` : verdictOf(decision);
}

function verdictOf(decision: Decision): string {
  if (decision.verdict === "act") return `${decision.remedy} the pod: ${decision.why}`;
  if (decision.verdict === "resize") {
    const { container, fromBytes, toBytes, requestBytes, why } = decision;
    if (requestBytes !== undefined) {
      const sizes = `a request of ${formatSize(requestBytes)} and a limit of ${formatSize(toBytes)}`;
      return `return "${container}" to ${sizes}: ${why}`;
    }
    const sizes = toBytes > fromBytes ? `from ${formatSize(fromBytes)} to ${formatSize(toBytes)}` : undefined;
    return `${sizes ? `raise the memory of "${container}" ${sizes}` : `take back the raise of "${container}"`}: ${why}`;
  }
  if (decision.verdict === "wait") return `wait: ${decision.why}`;
  return `${decision.remedy ? `would ${decision.remedy} the pod` : "leave the pod"}: ${decision.why}`;
}
