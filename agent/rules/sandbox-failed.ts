import type { CauseClass, SandboxCause } from "../../proto/findings.ts";
import type { PodSnapshot } from "../../proto/snapshot.ts";
import { MINUTE } from "../base/clock.ts";
import { parseQuantity } from "../base/units.ts";
import type { Diagnosis, Rule } from "../model/rule.ts";
import { currentFailure } from "./shared/current-failure.ts";
import { failable, replaceable } from "./shared/replaceable.ts";

/** A sandbox starts in less than this, so with a higher limit it may be the node that lacks memory. */
const TINY_LIMIT_BYTES = 16 * 2 ** 20;

const CAUSES: Record<SandboxCause, { what: string; fix: string; isNodeFault: boolean; class?: CauseClass }> = {
  "addresses-exhausted": {
    what: "the node's pod addresses are exhausted",
    fix: "Enlarge the address range or run fewer pods on this node, and look for addresses that no pod holds.",
    isNodeFault: true,
  },
  "network-plugin": {
    what: "the network plugin fails",
    fix: "Check the network plugin on this node.",
    isNodeFault: true,
  },
  "name-reserved": {
    what: "its name is reserved by an earlier attempt that never returned",
    fix: "Check the container runtime on this node. If the pod does not start then, run the step again.",
    isNodeFault: true,
  },
  "runtime-timeout": {
    what: "the container runtime timed out",
    fix: "Check the container runtime and the load on this node.",
    isNodeFault: true,
  },
  "pause-image": {
    what: "the runtime cannot get its pause image",
    fix: "Restore the pause image on this node, and pin it against garbage collection.",
    isNodeFault: true,
  },
  "memory-limit-too-low": {
    what: "the pod's memory limit is too low to start it",
    fix: "Raise the memory limits, and check their units.",
    class: "resources",
    isNodeFault: false,
  },
  "invalid-spec": {
    what: "the runtime refuses the pod's spec",
    fix: "Correct the pod's sysctls, security context, host name, hostUsers or runtime class.",
    class: "definition",
    isNodeFault: false,
  },
  // The claim stays allocated to this node's devices, so a new pod may well come back here.
  "dynamic-resources": {
    what: "the devices of its ResourceClaims cannot be prepared",
    fix: "Check the DRA driver on this node, and the claims' configuration.",
    isNodeFault: false,
  },
  unknown: { what: "the cause is unknown", fix: "Read the pod's Events and the runtime's log.", isNodeFault: false },
};

export const sandboxFailed: Rule<"events" | "processes" | "hitMemoryLimit"> = {
  reason: "SandboxFailed",
  severity: 150,
  effect: "blocks-start",
  class: "infrastructure",
  defaultAction: "report",
  afterMs: { report: 0, end: 10 * MINUTE, fail: 10 * MINUTE },
  needs: { events: "watched", processes: "watched", hitMemoryLimit: "watched" },
  check(input): Diagnosis {
    const failure = currentFailure(input, input.facts.events?.value.sandbox);
    if (typeof failure !== "object") return failure;
    const cause =
      failure.cause === "unknown" && input.facts.hitMemoryLimit?.value ? "memory-limit-too-low" : failure.cause;
    const { what, fix, isNodeFault } = CAUSES[cause];
    const isCertain =
      (cause === "invalid-spec" && !failure.dependsOnNode) ||
      (cause === "memory-limit-too-low" && hasTinyLimit(input.pod));
    const limits = [input.pod, ...input.pod.containers].flatMap(({ memoryLimit }) => memoryLimit ?? []);
    const figure = cause === "memory-limit-too-low" ? [...new Set(limits)].slice(0, 5).join(", ") : failure.detail;
    return {
      cause,
      subject: figure,
      class: CAUSES[cause].class,
      summary: `the pod's sandbox cannot be created: ${what}${figure ? ` (${figure})` : ""}.`,
      fix,
      evidence: "events",
      explainsEnd: true,
      failedAt: failure.at,
      blockage: failable(input, isCertain),
      ...replaceable(input, isNodeFault),
      ...(isNodeFault && { nodeCause: cause }),
    };
  },
};

/** The sandbox is under the pod's limit, and there is none if one container has none. */
function hasTinyLimit(pod: PodSnapshot): boolean {
  const limited = pod.memoryLimit ? [pod] : pod.containers;
  return limited.every(({ memoryLimit = "" }) => (parseQuantity(memoryLimit) || Infinity) <= TINY_LIMIT_BYTES);
}
