import type { ContainerSnapshot, PodSnapshot } from "../../proto/snapshot.ts";
import { isLive } from "../core/pod.ts";
import type { Symptom } from "../core/pod-state.ts";
import type { Rule, RuleInput } from "../core/rule.ts";
import { deadPodEvidence } from "./shared/dead-pod.ts";
import { replaceable } from "./shared/replaceable.ts";

const FAILURES = new Set(["CreateContainerConfigError", "CreateContainerError", "RunContainerError", "StartError"]);

export const containerNotStarted: Rule = {
  reason: "ContainerNotStarted",
  check(input: RuleInput): Symptom[] {
    if (!isLive(input.pod) || typeof deadPodEvidence(input) === "object") return [];
    return input.pod.containers.flatMap((container) => {
      const failure = failureOf(input.pod, container);
      if (!failure) return [];
      const isConfig = failure === "CreateContainerConfigError";
      const advice = isConfig
        ? "Create what is missing, or correct the container's spec."
        : "Check the container's command and mounts, and the runtime on this node.";
      const obstacle = container.obstacle ? `: ${container.obstacle}` : "";
      // A create that times out is often a long relabelling of a volume, which starts over on any node.
      const isNodeFault = failure === "RunContainerError" || failure === "created, never started";
      return {
        container: container.name,
        message: `container "${container.name}" cannot start (${failure})${obstacle}. ${advice}`,
        ...replaceable(input, isNodeFault),
        ...(isNodeFault && { nodeCause: "runtime-cannot-start" }),
      };
    });
  },
};

function failureOf(pod: PodSnapshot, { state, reason, id, previous }: ContainerSnapshot): string | undefined {
  // In a pod that restarts, a bad command shows under both these reasons by turns.
  const isRetried = reason === "CrashLoopBackOff" || reason === "RunContainerError";
  if (isRetried && previous?.reason === "StartError") return "StartError";
  if (reason !== undefined) return FAILURES.has(reason) ? reason : undefined;
  return state === "waiting" && id && pod.phase === "Pending" ? "created, never started" : undefined;
}
