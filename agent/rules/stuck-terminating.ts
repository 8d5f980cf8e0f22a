import { HOLD_FINALIZER } from "../../proto/names.ts";
import { MINUTE } from "../base/clock.ts";
import { quoted } from "../base/text.ts";
import { isRunning } from "../model/pod.ts";
import type { Diagnosis, Rule, RuleInput } from "../model/rule.ts";

/** `deletionTimestamp` is the deadline, so a pod within a long grace period is not late. */
export const stuckTerminating: Rule<"mounts"> = {
  reason: "StuckTerminating",
  severity: 80,
  effect: "blocks",
  class: "infrastructure",
  defaultAction: "report",
  afterMs: { report: 2 * MINUTE },
  needs: { mounts: "watched" },
  outlastsPod: true,
  check(input, node, { hold }): Diagnosis {
    const { deletion } = input.pod;
    if (!deletion) return undefined;
    const { cause, what, fix } = blockerOf(input);
    const isOurHold = cause === "finalizer" && hold.enabled && deletion.finalizers.includes(HOLD_FINALIZER);
    // When the kubelet has finished with a pod, the API server can move its deadline back to when the deletion began.
    const dueAt = Math.max(deletion.deadline - node.serverOffsetMs, input.graceCutAt ?? -Infinity);
    return {
      cause,
      subject: [...deletion.finalizers, ...(input.facts.mounts?.value ?? [])].join(),
      since: dueAt + (isOurHold ? hold.forMs : 0),
      summary: `the pod is past its deletion deadline: ${what}.`,
      fix,
      evidence: "mounts",
      ...(cause === "runtime" && { nodeCause: "runtime-cannot-stop" }),
    };
  },
};

function blockerOf({ pod, facts }: RuleInput<"mounts">): { cause: string; what: string; fix: string } {
  // The kubelet sets the grace period to zero when it has finished with the pod.
  if (pod.deletion?.graceSeconds === 0 && pod.deletion.finalizers.length > 0) {
    const finalizers = quoted(pod.deletion.finalizers);
    return {
      cause: "finalizer",
      what: `finalizer ${finalizers} holds it`,
      fix: "Check the controller that owns the finalizer.",
    };
  }
  const running = pod.containers.filter(isRunning).map((container) => container.name);
  const mounts = facts.mounts?.value ?? [];
  if (running.length === 0 && !pod.sandboxReady && !facts.mounts?.value) {
    const what = "its containers have stopped, and the node's mounts cannot be read";
    return {
      cause: "unknown",
      what,
      fix: "Look in the kubelet's log for a volume or a sandbox that it cannot remove.",
    };
  }
  // Volumes are unmounted only after the sandbox has stopped.
  if (running.length === 0 && !pod.sandboxReady && mounts.length > 0) {
    return {
      cause: "mount",
      what: `volume ${quoted(mounts)} is still mounted`,
      fix: "Find what keeps the mount busy on this node.",
    };
  }
  const what = running.length > 0 ? `container ${quoted(running)}` : "its sandbox";
  return {
    cause: "runtime",
    what: `the runtime has not stopped ${what}`,
    fix: "Check the runtime and the network plugin; do not force it.",
  };
}
