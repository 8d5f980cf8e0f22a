import type { ContainerOutcome } from "../../proto/findings.ts";
import type { ContainerSnapshot } from "../../proto/snapshot.ts";
import type { Diagnosis, Rule, RuleInput } from "../core/rule.ts";

const MAX_LISTED = 10;

export const podDeletedWhileRunning: Rule = {
  reason: "PodDeletedWhileRunning",
  check({ pod, interrupted, ending }: RuleInput): Diagnosis {
    if (ending) return undefined;
    if (!interrupted) return "unknown";
    const disruption = pod.disruption ?? (pod.statusReason === "Evicted" ? "Evicted" : undefined);
    if (!disruption && pod.argo?.template !== "containerSet") return undefined;
    const containers = pod.containers.map(outcomeOf);
    const listed = containers.filter((_, index) => pod.containers[index]?.role !== "init").slice(0, MAX_LISTED);
    return {
      cause: disruption ? "disrupted" : "deleted",
      containers,
      message:
        `the pod was ${disruption ? `disrupted (${disruption})` : "deleted"} before its work had ended; ` +
        `${listed.map(describe).join(", ")}. Run the step again, or give it a retry policy that covers errors.`,
    };
  },
};

function outcomeOf({ name, state, reason, exitCode }: ContainerSnapshot): ContainerOutcome {
  return { name, state, ...(reason !== undefined && { reason }), ...(exitCode !== undefined && { exitCode }) };
}

function describe({ name, state, reason, exitCode }: ContainerOutcome): string {
  return state === "terminated" ? `"${name}" exited ${exitCode} (${reason ?? "no reason"})` : `"${name}" was ${state}`;
}
