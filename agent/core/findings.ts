import { type Finding, REASONS } from "../../proto/findings.ts";
import type { PodState } from "./pod-state.ts";

export function byGravity(a: Pick<Finding, "reason">, b: Pick<Finding, "reason">): number {
  return REASONS.indexOf(a.reason) - REASONS.indexOf(b.reason);
}

/** The findings that stand on a pod, gravest first. */
export function findingsOf(state: PodState): Finding[] {
  return [...state.tracked.values()].flatMap((tracked) => tracked.finding ?? []).sort(byGravity);
}
