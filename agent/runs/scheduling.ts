import type { CoreV1Event } from "@kubernetes/client-node";
import { quoted } from "../base/text.ts";
import { timeOf } from "../base/time.ts";
import { quote } from "../engines/causes.ts";
import type { Cause, RunPod } from "../model/run.ts";

/** What another pod's end can put right. */
const IN_USE =
  /Insufficient|Too many pods|free ports|anti-affinity|pod affinity|topology spread|max volume count|ReadWriteOncePod|cannot allocate all claims/;
/** What no wait puts right. Plugins and other schedulers have words of their own, which may mean anything. */
const MISFIT = /Insufficient|taint|node affinity|didn't satisfy plugin|volume zone|requested node name/;
/** Taints and states that a node passes through, as when it is new or is being drained. */
const PASSING = /node\.(kubernetes|cloudprovider\.kubernetes)\.io\/|were unschedulable|no nodes available/;
/** Of the cluster autoscaler and of Karpenter. */
const SCALE_UPS = ["TriggeredScaleUp", "Nominated"];
const NO_SCALE_UP = "NotTriggerScaleUp";

/** Why a pod has no node. */
export function schedulingCause(scheduling: NonNullable<RunPod["scheduling"]>, events: CoreV1Event[]): Cause {
  const { gates, refusal, isNominated, demands } = scheduling;
  const asks = demands ? quote(`It asks for ${demands}.`) : [];
  if (gates.length > 0) {
    return {
      reason: "SchedulingGated",
      summary: `the scheduling gate ${quoted(gates)} holds its pod back.`,
      details: asks,
      fix: "The controller that set the gate lifts it. If this lasts, check that controller.",
    };
  }
  if (!refusal) return { reason: "Scheduling", summary: "no scheduler has placed its pod yet.", details: asks };
  const claim = /persistentvolumeclaim "([^"]+)" (not found|is being deleted)/.exec(refusal);
  if (claim) {
    const summary = `claim "${claim[1]}" ${claim[2] === "not found" ? "does not exist" : claim[2]}.`;
    return {
      reason: "ClaimMissing",
      summary,
      details: quote(refusal),
      fix: "Create the claim, or correct the step's reference.",
      isStuck: true,
    };
  }
  const [filters = "", preemption = ""] = refusal.split(/\.? +preemption: /);
  const autoscaler = events
    .filter(({ reason = "" }) => [...SCALE_UPS, NO_SCALE_UP].includes(reason))
    .sort((a, b) => timeOf(b) - timeOf(a))[0];
  // The counts change with every node that comes or goes, and would split one cause into many.
  const why = filters
    .replace(/^\d+\/\d+ nodes are available: |\. no new claims to deallocate.*|\.$/g, "")
    .replace(/(^|, )\d+ /g, "$1");
  const cause = {
    reason: "Unschedulable",
    summary: `no node can take its pod: ${quote(why)[0]}.`,
    details: [...asks, ...quote(refusal), ...quote(autoscaler?.message)],
  };
  if (isNominated || SCALE_UPS.includes(autoscaler?.reason ?? ""))
    return { ...cause, fix: "Wait: room is being made for it." };
  if (/unbound/.test(filters))
    return { ...cause, fix: "If this lasts, kubectl describe pvc says why the claim has no volume." };
  // Of a node that would be too small even if it were empty, the scheduler says that preemption is not helpful.
  const isHopeless =
    /Insufficient/.test(filters) && /not helpful/.test(preemption) && !/victims|Insufficient/.test(preemption);
  if (PASSING.test(filters) || (IN_USE.test(filters) && !isHopeless)) {
    return { ...cause, fix: "Wait for room, or add a node. Request less only if the step can do with less." };
  }
  if (!MISFIT.test(filters)) return { ...cause, fix: "If this lasts, look into what the scheduler names." };
  const fix = "No node would fit even if it were empty. Add one that does, or correct what the step asks for.";
  return { ...cause, fix, isStuck: true };
}
