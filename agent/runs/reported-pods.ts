import type { CoreV1Event } from "@kubernetes/client-node";
import { formatRoughly } from "../base/units.ts";
import type { RunPod } from "../model/run.ts";
import { bySeverity } from "./findings.ts";
import { fromAnnotation, fromEvents, type ReportedState } from "./reports.ts";

/** What the agents have reported of one pod. */
export interface ReportedPod extends Omit<ReportedState, "pod" | "decision" | "isEnded"> {
  name: string;
  /** Its phase, `Terminating`, `deleted`, or `unknown` where pods may not be read. */
  state: string;
  /** The action in the past tense, once it has been carried out. */
  done?: string;
  /** Whether the agent has ended it. */
  ended: boolean;
}

/** The three places that reports are kept in. */
export interface ReportSources {
  pods: RunPod[];
  kept: ReportedState[];
  events: CoreV1Event[];
}

/** Oldest first. `absent` is the state of a pod that is not among `pods`. */
export function reportedPods(
  { pods, kept, events }: ReportSources,
  absent: "deleted" | "unknown",
  nowMs: number,
): ReportedPod[] {
  const sources = [
    ...[...kept, ...pods.flatMap(fromAnnotation)].sort((a, b) => b.timeMs - a.timeMs),
    ...fromEvents(events),
  ];
  const live = new Map(pods.map((pod) => [pod.snapshot.uid, stateOf(pod)]));
  return [...Map.groupBy(sources, ({ uid }) => uid)]
    .map(([uid, all]) => combine(all, live.get(uid) ?? absent, nowMs))
    .filter((pod) => pod.findings.length > 0 || pod.cleared.length > 0 || pod.action)
    .sort((a, b) => a.timeMs - b.timeMs || a.name.localeCompare(b.name));
}

/** The newest report is believed, but any source may be the only one to know that the pod was ended. */
function combine(sources: ReportedState[], state: string, nowMs: number): ReportedPod {
  const [first] = sources as [ReportedState];
  const ender = sources.find(({ isEnded }) => isEnded);
  const { decision, remedy } = ender ?? first;
  return {
    name: first.pod,
    uid: first.uid,
    node: first.node,
    state,
    timeMs: first.timeMs,
    findings: first.findings.toSorted(bySeverity),
    cleared: first.cleared,
    action: ender ? ender.action : pendingAction(first, state, nowMs),
    done: remedy && `${remedy}ed the pod${decision ? `: ${decision.why}` : ""}`,
    ended: ender !== undefined,
    remedy,
  };
}

/** Nothing shows whether the agent that wrote a report still runs, so what it meant to do is never promised. */
function pendingAction({ action, decision, timeMs }: ReportedState, state: string, nowMs: number): string | undefined {
  if (!decision || decision.verdict === "refuse") return action;
  const intent =
    decision.verdict === "wait"
      ? "waiting"
      : `about to ${decision.verdict === "act" ? decision.remedy : "resize"} the pod`;
  if (state === "deleted") return `none on record; the pod was deleted while the agent was ${intent}`;
  return `none so far; the agent was ${intent} when it last reported, ${formatRoughly(nowMs - timeMs)} ago`;
}

export function stateOf({ snapshot, isGone }: RunPod): string {
  return isGone ? "deleted" : snapshot.deletion ? "Terminating" : snapshot.phase;
}
