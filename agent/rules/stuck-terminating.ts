import type { Config } from "../../proto/config.ts";
import { HOLD_FINALIZER } from "../../proto/names.ts";
import { quoted } from "../base/text.ts";
import { isRunning } from "../core/pod.ts";
import type { Diagnosis, Rule, RuleInput, Surroundings } from "../core/rule.ts";

/** `deletionTimestamp` is the deadline, so a pod within a long grace period is not late. */
export const stuckTerminating: Rule = {
  reason: "StuckTerminating",
  check(input: RuleInput, node: Surroundings, { hold }: Config): Diagnosis {
    const { deletion } = input.pod;
    if (!deletion) return undefined;
    const [cause, holder] = holderOf(input);
    const isOurHold = cause === "finalizer" && hold.enabled && deletion.finalizers.includes(HOLD_FINALIZER);
    // When the kubelet has finished with a pod, the API server can move its deadline back to when the deletion began.
    const dueAt = Math.max(deletion.deadline - node.serverOffsetMs, input.graceCutAt ?? -Infinity);
    return {
      cause,
      since: dueAt + (isOurHold ? hold.forMs : 0),
      message: `the pod is past its deletion deadline: ${holder}`,
      evidence: "mounts",
      ...(cause === "runtime" && { nodeCause: "runtime-cannot-stop" }),
    };
  },
};

function holderOf({ pod, facts }: RuleInput): [string, string] {
  // The kubelet sets the grace period to zero when it has finished with the pod.
  if (pod.deletion?.graceSeconds === 0 && pod.deletion.finalizers.length > 0) {
    const finalizers = quoted(pod.deletion.finalizers);
    return ["finalizer", `finalizer ${finalizers} holds it. Check the controller that owns the finalizer.`];
  }
  const running = pod.containers.filter(isRunning).map((container) => container.name);
  const mounts = facts.mounts?.value ?? [];
  // Volumes are unmounted only after the sandbox has stopped.
  if (running.length === 0 && !pod.sandboxReady && mounts.length > 0) {
    return ["mount", `volume ${quoted(mounts)} is still mounted. Find what keeps the mount busy on this node.`];
  }
  const what = running.length > 0 ? `container ${quoted(running)}` : "its sandbox";
  return ["runtime", `the runtime has not stopped ${what}. Check the runtime and the network plugin; do not force it.`];
}
