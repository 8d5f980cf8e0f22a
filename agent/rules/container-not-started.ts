import type { CauseClass, ObstacleCode } from "../../proto/findings.ts";
import type { ContainerSnapshot, PodSnapshot } from "../../proto/snapshot.ts";
import { MINUTE } from "../base/clock.ts";
import { isLive } from "../model/pod.ts";
import type { Rule, RuleInput } from "../model/rule.ts";
import type { Blockage, Symptom } from "../model/symptom.ts";
import { deadPodEvidence, type SignsOfLife } from "./shared/dead-pod.ts";
import { findFilledMemory } from "./shared/filled-memory.ts";
import { failable, isMissingObject, replaceable } from "./shared/replaceable.ts";

const NEVER_STARTED = "created, never started";
const FAILURES = new Set(["CreateContainerConfigError", "CreateContainerError", "RunContainerError", "StartError"]);
const CLASSES: Partial<Record<ObstacleCode, CauseClass>> = {
  "memory-limit-too-low": "resources",
  "name-reserved": "infrastructure",
  "disk-full": "infrastructure",
  timeout: "infrastructure",
};

export const containerNotStarted: Rule<SignsOfLife> = {
  reason: "ContainerNotStarted",
  severity: 110,
  effect: "blocks-start",
  class: "definition",
  defaultAction: "report",
  afterMs: { report: 2 * MINUTE, end: 10 * MINUTE, fail: 10 * MINUTE },
  needs: { processes: "watched", events: "on-request" },
  check(input): Symptom[] {
    if (!isLive(input.pod) || typeof deadPodEvidence(input) === "object") return [];
    return input.pod.containers.flatMap((container) => {
      const failure = failureOf(input.pod, container);
      if (!failure) return [];
      const filled = findFilledMemory(input.pod, container);
      const why = filled ? `${filled.holder} fill its ${filled.limit} limit` : container.obstacle;
      const obstacle = why ? `: ${why}` : "";
      // A create that times out is often a long relabelling of a volume, which starts over on any node.
      const isNodeFault = failure === "RunContainerError" || failure === NEVER_STARTED;
      return {
        container: container.name,
        ...(!filled && container.obstacleCode !== "unknown" && { cause: container.obstacleCode }),
        subject: `${failure} ${why ?? ""}`,
        class:
          isNodeFault && container.obstacleCode !== "bad-command"
            ? "infrastructure"
            : CLASSES[container.obstacleCode ?? "unknown"],
        summary: `container "${container.name}" cannot start (${failure})${obstacle}.`,
        fix: filled?.fix ?? chooseFix(failure, container),
        // Every container is created a moment before it starts.
        ...(failure !== NEVER_STARTED && { explainsEnd: true }),
        blockage: blockageOf(input, failure, container),
        ...replaceable(input, isNodeFault),
        ...(isNodeFault && { nodeCause: "runtime-cannot-start" }),
      };
    });
  },
};

function chooseFix(failure: string, { obstacleCode }: ContainerSnapshot): string {
  if (failure === "CreateContainerConfigError") return "Create what is missing, or correct the container's spec.";
  return obstacleCode === "memory-limit-too-low"
    ? "Raise its memory limit."
    : "Check the container's command and mounts, and the runtime on this node.";
}

function blockageOf(input: RuleInput<"events">, failure: string, { obstacleCode }: ContainerSnapshot): Blockage {
  if (failure === NEVER_STARTED) return failable(input, false);
  const isCertain =
    failure === "CreateContainerConfigError"
      ? isMissingObject(obstacleCode) || obstacleCode === "runs-as-root"
      : failure === "StartError" && obstacleCode === "bad-command";
  return { ...failable(input, isCertain), evidence: "events", failedAt: lastFailureAt(input) };
}

/**
 * An older kubelet's spam filter can let through each attempt's `Pulled` Event and never its `Failed` one. So an
 * attempt also counts as failed if the status shows the failure a minute later. One that has started a container never
 * counts: a postStart hook can keep the old failure in the status for as long as it runs.
 */
function lastFailureAt({ facts: { events } }: RuleInput<"events">): number {
  if (!events || events.value.pulling || events.value.lastStarted) return -Infinity;
  const { failureAgeMs = Infinity, activityAgeMs = Infinity } = events.value;
  return events.at - Math.min(failureAgeMs, activityAgeMs >= MINUTE ? activityAgeMs : Infinity);
}

function failureOf(pod: PodSnapshot, { state, reason, id, previous }: ContainerSnapshot): string | undefined {
  // In a pod that restarts, a bad command alternates between these two reasons.
  const isRetried = reason === "CrashLoopBackOff" || reason === "RunContainerError";
  if (isRetried && previous?.reason === "StartError") return "StartError";
  if (reason !== undefined) return FAILURES.has(reason) ? reason : undefined;
  return state === "waiting" && id && pod.phase === "Pending" ? NEVER_STARTED : undefined;
}
