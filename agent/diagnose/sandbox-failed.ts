import type { SandboxCause } from "../../proto/findings.ts";
import { movable } from "./movable.ts";
import type { Diagnosis, Rule, Subject } from "./rule.ts";
import { standingFailure } from "./standing-failure.ts";

const CAUSES: Record<SandboxCause, { what: string; advice: string; isTheNodes: boolean }> = {
  "addresses-exhausted": {
    what: "the node's pod addresses are exhausted",
    advice: "Free leaked addresses, enlarge the range, or run fewer pods on this node.",
    isTheNodes: true,
  },
  "network-plugin": {
    what: "the network plugin fails",
    advice: "Check the network plugin on this node.",
    isTheNodes: true,
  },
  "name-reserved": {
    what: "its name is reserved by an earlier attempt that never returned",
    advice: "Replace the pod, and check the container runtime on this node.",
    isTheNodes: true,
  },
  "runtime-timeout": {
    what: "the container runtime timed out",
    advice: "Check the container runtime and the load on this node.",
    isTheNodes: true,
  },
  "pause-image": {
    what: "the runtime cannot get its pause image",
    advice: "Restore the pause image on this node, and pin it against garbage collection.",
    isTheNodes: true,
  },
  "memory-limit-too-low": {
    what: "the pod's memory limit is too low to start it",
    advice: "Raise the memory limits, and check their units.",
    isTheNodes: false,
  },
  "invalid-spec": {
    what: "the runtime refuses the pod's spec",
    advice: "Correct the pod's sysctls, security context, host name or runtime class.",
    isTheNodes: false,
  },
  unknown: { what: "the cause is unknown", advice: "Read the pod's Events and the runtime's log.", isTheNodes: false },
};

export const sandboxFailed: Rule = {
  reason: "SandboxFailed",
  check(subject: Subject): Diagnosis {
    const failure = standingFailure(subject, subject.facts.events?.value.sandbox);
    if (typeof failure !== "object") return failure;
    const { what, advice, isTheNodes } = CAUSES[failure.cause];
    const limits = subject.pod.containers.flatMap((container) => container.memoryLimit ?? []);
    const figure =
      failure.cause === "memory-limit-too-low" ? [...new Set(limits)].slice(0, 5).join(", ") : failure.detail;
    return {
      cause: failure.cause,
      message: `the pod's sandbox cannot be created: ${what}${figure ? ` (${figure})` : ""}. ${advice}`,
      evidence: "events",
      failedAt: failure.at,
      ...movable(subject, isTheNodes),
      ...(isTheNodes && { nodeCause: failure.cause }),
    };
  },
};
