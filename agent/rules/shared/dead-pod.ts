import { isPendingWithNothingRunning, processesShowSandbox } from "../../core/pod.ts";
import type { RuleInput } from "../../core/rule.ts";
import type { Symptom } from "../../core/symptom.ts";

/**
 * The kubelet never builds another sandbox for a `Never` pod in which a container has been created.
 * Returns what a symptom needs to say so, or `unknown` while the sandbox's state has not been read.
 */
export function deadPodEvidence({
  pod,
  facts,
}: RuleInput<"processes">): Pick<Symptom, "prognosis" | "evidence"> | "unknown" | undefined {
  if (!isPendingWithNothingRunning(pod)) return undefined;
  if (!processesShowSandbox(pod)) return pod.sandboxReady === false ? { prognosis: "dead" } : undefined;
  const processes = facts.processes?.value ?? "unknown";
  if (processes === "unknown") return "unknown";
  return processes === "none" ? { prognosis: "dead", evidence: "processes" } : undefined;
}
