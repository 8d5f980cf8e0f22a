import type { CoreV1Event } from "@kubernetes/client-node";
import { timeOf } from "../base/time.ts";
import { quote } from "../model/causes/cause.ts";
import type { Outlook } from "../model/causes/scheduling.ts";
import { awaitsScheduler, claimMissing, schedulingGated, unschedulable } from "../model/causes/scheduling.ts";
import type { Finding } from "../model/finding.ts";
import type { RunPod } from "../model/run.ts";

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
export function schedulingCause(scheduling: NonNullable<RunPod["scheduling"]>, events: CoreV1Event[]): Finding {
  const { gates, refusal, isNominated, demands } = scheduling;
  const asks = demands ? quote(`It asks for ${demands}.`) : [];
  if (gates.length > 0) return { ...schedulingGated(gates), details: asks };
  if (!refusal) return { ...awaitsScheduler(), details: asks };
  const claim = /persistentvolumeclaim "([^"]+)" (not found|is being deleted)/.exec(refusal);
  if (claim) return { ...claimMissing(claim[1] ?? "", claim[2] !== "not found"), details: quote(refusal) };
  const [filters = "", preemption = ""] = refusal.split(/\.? +preemption: /);
  const autoscaler = events
    .filter(({ reason = "" }) => [...SCALE_UPS, NO_SCALE_UP].includes(reason))
    .sort((a, b) => timeOf(b) - timeOf(a))[0];
  // The counts change with every node that comes or goes, and would split one cause into many.
  const why = filters
    .replace(/^\d+\/\d+ nodes are available: |\. no new claims to deallocate.*|\.$/g, "")
    .replace(/(^|, )\d+ /g, "$1");
  const isRoomComing = isNominated || SCALE_UPS.includes(autoscaler?.reason ?? "");
  return {
    ...unschedulable(quote(why)[0], isRoomComing ? "room-is-coming" : readOutlook(filters, preemption)),
    details: [...asks, ...quote(refusal), ...quote(autoscaler?.message)],
  };
}

function readOutlook(filters: string, preemption: string): Outlook {
  if (/unbound/.test(filters)) return "claim-unbound";
  // Of a node that would be too small even if it were empty, the scheduler says that preemption is not helpful.
  const isHopeless =
    /Insufficient/.test(filters) && /not helpful/.test(preemption) && !/victims|Insufficient/.test(preemption);
  if (PASSING.test(filters) || (IN_USE.test(filters) && !isHopeless)) return "no-room";
  return MISFIT.test(filters) ? "never-fits" : "unknown";
}
