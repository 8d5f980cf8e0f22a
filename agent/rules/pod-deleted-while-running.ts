import type { ContainerOutcome } from "../../proto/findings.ts";
import type { ContainerSnapshot } from "../../proto/snapshot.ts";
import type { Diagnosis, Rule } from "../model/rule.ts";

const MAX_LISTED = 10;

export const podDeletedWhileRunning: Rule = {
  reason: "PodDeletedWhileRunning",
  severity: 70,
  effect: "damages",
  class: "infrastructure",
  defaultAction: "report",
  afterMs: { report: 0 },
  needs: {},
  check({ pod, engine, interrupted, ending }): Diagnosis {
    if (ending || pod.eviction) return undefined;
    if (!interrupted) return "unknown";
    const disruption = pod.disruption ?? (pod.statusReason === "Evicted" ? "Evicted" : undefined);
    if (!disruption && !engine.losesTrackOnDeletion?.(pod)) return undefined;
    const containers = pod.containers.map(outcomeOf);
    const listed = containers.filter((_, index) => pod.containers[index]?.role !== "init").slice(0, MAX_LISTED);
    return {
      cause: disruption ? "disrupted" : "deleted",
      subject: disruption,
      ...(!disruption && { class: "cancelled" }),
      containers,
      summary:
        `the pod was ${disruption ? `disrupted (${disruption})` : "deleted"} before its work had ended; ` +
        `${listed.map(describe).join(", ")}.`,
      fix: "Run the step again if it is safe to repeat. If so, a retry policy that covers errors does that for you.",
    };
  },
};

function outcomeOf({ name, state, reason, exitCode }: ContainerSnapshot): ContainerOutcome {
  return { name, state, ...(reason !== undefined && { reason }), ...(exitCode !== undefined && { exitCode }) };
}

function describe({ name, state, reason, exitCode }: ContainerOutcome): string {
  return state === "terminated" ? `"${name}" exited ${exitCode} (${reason ?? "no reason"})` : `"${name}" was ${state}`;
}
