import type { CoreV1Event } from "@kubernetes/client-node";
import { MINUTE } from "../base/clock.ts";
import { timeOf } from "../base/time.ts";
import { quote } from "../model/causes/cause.ts";
import type { Outlook } from "../model/causes/scheduling.ts";
import { awaitsScheduler, claimMissing, schedulingGated, unschedulable } from "../model/causes/scheduling.ts";
import type { Finding } from "../model/finding.ts";
import type { RunPod, Step } from "../model/run.ts";
import { type Claim, claimCause } from "./claims.ts";

/** What else is known of a step whose pod has no node. */
export interface Surroundings {
  step: Step;
  pod?: RunPod;
  /** What the kubelet, the scheduler and the like say of its pod. */
  events: CoreV1Event[];
  claims?: Claim[];
}

/** What another pod's end can put right. */
const IN_USE =
  /Insufficient|Too many pods|free ports|anti-affinity|pod affinity|topology spread constraints(?! \(missing)|max volume count|ReadWriteOncePod|cannot allocate all claims/;
/** What no wait puts right. Plugins and other schedulers have words of their own, which may mean anything. */
const MISFIT =
  /Insufficient|taint|node affinity|didn't satisfy plugin|volume zone|missing required label|requested node name/;
/** Taints and states that a node passes through, as when it is new or is being drained. */
const PASSING = /node\.(kubernetes|cloudprovider\.kubernetes)\.io\/|were unschedulable|no nodes available/;
/** From 1.34 on the scheduler does not name the taint, so only time tells a new node's from one that is meant to stay. */
const UNNAMED_TAINT = "untolerated taint(s)";
const NODE_JOINS_MS = 5 * MINUTE;
/** A claim's old Events say nothing of a pod that is refused for something else. */
const MAY_BE_A_CLAIM = /unbound|volume|pod affinity/i;
/** Of the cluster autoscaler and of Karpenter. */
const SCALE_UPS = ["TriggeredScaleUp", "Nominated"];
const NO_SCALE_UP = "NotTriggerScaleUp";

/** Why a pod has no node. */
export function schedulingCause(
  scheduling: NonNullable<RunPod["scheduling"]>,
  surroundings: Surroundings,
  nowMs: number,
): Finding {
  const { step, pod, events, claims = [] } = surroundings;
  const { gates, refusal, isNominated, demands } = scheduling;
  const asks = demands ? quote(`It asks for ${demands}.`) : [];
  if (gates.length > 0) return { ...schedulingGated(gates), details: asks };
  const unbound = !refusal || MAY_BE_A_CLAIM.test(refusal) ? claimCause(claims, nowMs) : undefined;
  if (!refusal) return unbound ?? { ...awaitsScheduler(), details: asks };
  const claim = /persistentvolumeclaim "([^"]+)" (not found|is being deleted)/.exec(refusal);
  if (claim) return { ...claimMissing(claim[1] ?? "", claim[2] !== "not found"), details: quote(refusal) };
  if (unbound) return unbound;
  const [filters = "", preemption = ""] = refusal.split(/\.? {1,4}preemption: /);
  const autoscaler = events
    .filter(({ reason = "" }) => [...SCALE_UPS, NO_SCALE_UP].includes(reason))
    .sort((a, b) => timeOf(b) - timeOf(a))[0];
  // The counts change with every node that comes or goes, and would split one cause into many.
  const why = filters
    .replace(/^\d+\/\d+ nodes are available: |\. not found$|\. no new claims to deallocate.*|\.$/g, "")
    .replace(/(^|, )\d+ /g, "$1");
  const isRoomComing = isNominated || SCALE_UPS.includes(autoscaler?.reason ?? "");
  const waitedMs = nowMs - (pod?.createdMs ?? step.startedMs ?? nowMs);
  const mayBeJoining = waitedMs < NODE_JOINS_MS && autoscaler?.reason !== NO_SCALE_UP;
  const outlook = isRoomComing ? "room-is-coming" : readOutlook(filters, preemption, mayBeJoining);
  const sums = Object.entries(step.summed?.sums ?? {}).flatMap(([resource, sum]) =>
    filters.includes(`Insufficient ${resource}`) ? sum : [],
  );
  const cause = unschedulable(quote(why)[0], outlook, sums.length > 0 ? step.summed?.fix : undefined);
  return { ...cause, details: [...(sums.length > 0 ? sums : asks), ...quote(refusal), ...quote(autoscaler?.message)] };
}

function readOutlook(filters: string, preemption: string, mayBeJoining: boolean): Outlook {
  if (/unbound|available persistent volumes|VolumeBinding/.test(filters)) return "claim-unbound";
  const isShort = /Insufficient/.test(filters);
  // Of a node that would be too small even if it were empty, the scheduler says that preemption is not helpful.
  const isHopeless = isShort && /not helpful/.test(preemption) && !/victims|Insufficient/.test(preemption);
  // Every node is refused for this alone, so the pod that it must join is on none.
  if (/^[^:]*: \d+ node\(s\) didn't match pod affinity rules(?!,)/.test(filters)) return "no-neighbour";
  if (IN_USE.test(filters) && !isHopeless) return "no-room";
  if (PASSING.test(filters)) return "node-unready";
  if (filters.includes(UNNAMED_TAINT) && mayBeJoining) return "tainted";
  if (!MISFIT.test(filters)) return "unknown";
  if (isShort) return "too-large";
  if (filters.includes("missing required label")) return "no-topology";
  return filters.includes(UNNAMED_TAINT) ? "stays-tainted" : "never-fits";
}
