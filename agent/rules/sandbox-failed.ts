import type { SandboxCause } from "../../proto/findings.ts";
import type { Diagnosis, Rule, RuleInput } from "../core/rule.ts";
import { currentFailure } from "./shared/current-failure.ts";
import { replaceable } from "./shared/replaceable.ts";

const CAUSES: Record<SandboxCause, { what: string; advice: string; isNodeFault: boolean }> = {
  "addresses-exhausted": {
    what: "the node's pod addresses are exhausted",
    advice: "Free leaked addresses, enlarge the range, or run fewer pods on this node.",
    isNodeFault: true,
  },
  "network-plugin": {
    what: "the network plugin fails",
    advice: "Check the network plugin on this node.",
    isNodeFault: true,
  },
  "name-reserved": {
    what: "its name is reserved by an earlier attempt that never returned",
    advice: "Replace the pod, and check the container runtime on this node.",
    isNodeFault: true,
  },
  "runtime-timeout": {
    what: "the container runtime timed out",
    advice: "Check the container runtime and the load on this node.",
    isNodeFault: true,
  },
  "pause-image": {
    what: "the runtime cannot get its pause image",
    advice: "Restore the pause image on this node, and pin it against garbage collection.",
    isNodeFault: true,
  },
  "memory-limit-too-low": {
    what: "the pod's memory limit is too low to start it",
    advice: "Raise the memory limits, and check their units.",
    isNodeFault: false,
  },
  "invalid-spec": {
    what: "the runtime refuses the pod's spec",
    advice: "Correct the pod's sysctls, security context, host name or runtime class.",
    isNodeFault: false,
  },
  unknown: { what: "the cause is unknown", advice: "Read the pod's Events and the runtime's log.", isNodeFault: false },
};

export const sandboxFailed: Rule = {
  reason: "SandboxFailed",
  check(input: RuleInput): Diagnosis {
    const failure = currentFailure(input, input.facts.events?.value.sandbox);
    if (typeof failure !== "object") return failure;
    const { what, advice, isNodeFault } = CAUSES[failure.cause];
    const limits = input.pod.containers.flatMap((container) => container.memoryLimit ?? []);
    const figure =
      failure.cause === "memory-limit-too-low" ? [...new Set(limits)].slice(0, 5).join(", ") : failure.detail;
    return {
      cause: failure.cause,
      message: `the pod's sandbox cannot be created: ${what}${figure ? ` (${figure})` : ""}. ${advice}`,
      evidence: "events",
      failedAt: failure.at,
      ...replaceable(input, isNodeFault),
      ...(isNodeFault && { nodeCause: failure.cause }),
    };
  },
};
