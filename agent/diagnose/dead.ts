import { isBecalmed, processesShowSandbox } from "../node/pod.ts";
import type { Suspicion } from "../node/pod-state.ts";
import type { Subject } from "./rule.ts";

/**
 * The kubelet never builds another sandbox for a `Never` pod in which a container has been created.
 * Returns what a suspicion needs to say so, or `unknown` while the sandbox's state has not been read.
 */
export function deathOf({ pod, facts }: Subject): Pick<Suspicion, "standing" | "evidence"> | "unknown" | undefined {
  if (!isBecalmed(pod)) return undefined;
  if (!processesShowSandbox(pod)) return pod.sandboxReady === false ? { standing: "dead" } : undefined;
  const processes = facts.processes?.value ?? "unknown";
  if (processes === "unknown") return "unknown";
  return processes === "none" ? { standing: "dead", evidence: "processes" } : undefined;
}
