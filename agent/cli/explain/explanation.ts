import type { V1Pod } from "@kubernetes/client-node";
import { REASONS, type Reason } from "../../../proto/findings.ts";
import type { Evidence } from "./gather.ts";
import { fromEvents, fromReports, type ReportedFinding, type ReportedState } from "./reports.ts";

export interface Cause extends ReportedFinding {
  /** The two halves of the message. */
  cause: string;
  fix?: string;
}

export interface PodExplanation {
  name: string;
  uid: string;
  node?: string;
  /** Its phase, `Terminating`, `deleted`, or `unknown` where pods may not be read. */
  state: string;
  time: string;
  findings: Cause[];
  cleared: Cause[];
  action?: string;
  /** Whether the agent has ended it. */
  ended: boolean;
}

export interface Explanation {
  kind: string;
  name: string;
  namespace: string;
  /** How many of its pods are in each state now. */
  podStates: Record<string, number>;
  /** Those of its pods that have no node yet, and so no agent. */
  unscheduled: string[];
  /** Those of which something has been reported, oldest first. */
  pods: PodExplanation[];
}

export function explain(evidence: Evidence, namespace: string, canSeePods: boolean): Explanation {
  const { kind, name } = evidence;
  const isAbout = ({ pod }: ReportedState): boolean => kind.name !== "Pod" || pod === name;
  const sources = [...fromReports(evidence).sort((a, b) => b.timeMs - a.timeMs), ...fromEvents(evidence)];
  const live = new Map(evidence.pods.map((pod) => [pod.metadata?.uid, stateOf(pod)]));
  const pods = [...Map.groupBy(sources.filter(isAbout), ({ uid }) => uid)]
    .map(([uid, all]) => combine(all, live.get(uid) ?? (canSeePods ? "deleted" : "unknown")))
    .filter((pod) => pod.findings.length > 0 || pod.cleared.length > 0 || pod.action)
    .sort((a, b) => a.time.localeCompare(b.time) || a.name.localeCompare(b.name));
  const podStates: Record<string, number> = {};
  for (const state of live.values()) podStates[state] = (podStates[state] ?? 0) + 1;
  const unscheduled = evidence.pods
    .filter((pod) => stateOf(pod) === "Pending" && !pod.spec?.nodeName)
    .flatMap(({ metadata }) => metadata?.name ?? []);
  return { kind: kind.name, name, namespace, podStates, unscheduled, pods };
}

/** The newest report is believed, but any source may be the only one to know that the pod was ended. */
function combine(sources: ReportedState[], state: string): PodExplanation {
  const [first] = sources as [ReportedState];
  const ender = sources.find(({ isEnded }) => isEnded);
  const { action, isWaiting } = ender ?? first;
  return {
    name: first.pod,
    uid: first.uid,
    node: first.node,
    state,
    time: new Date(first.timeMs).toISOString(),
    findings: first.findings.toSorted((a, b) => gravityOf(a) - gravityOf(b)).map(split),
    cleared: first.cleared.map(split),
    action: isWaiting && state === "deleted" ? "none; the pod was deleted while the agent waited" : action,
    ended: ender !== undefined,
  };
}

function gravityOf({ reason }: ReportedFinding): number {
  const index = REASONS.indexOf(reason as Reason);
  return index < 0 ? REASONS.length : index;
}

/** A message's first sentence says what happened, and the rest what to do. */
export function split({ reason, message }: ReportedFinding): Cause {
  const text = message.startsWith(`${reason}: `) ? message.slice(reason.length + 2) : message;
  const first = text.search(/\. [A-Z]/);
  // A runtime's error is quoted in brackets, and may have sentences of its own.
  const isQuoted = text.slice(0, first).split("(").length > text.slice(0, first).split(")").length;
  const close = text.lastIndexOf("). ");
  const end = isQuoted && close > first ? close + 1 : first;
  return end < 0
    ? { reason, message, cause: text }
    : { reason, message, cause: text.slice(0, end + 1), fix: text.slice(end + 2) };
}

function stateOf({ metadata, status }: V1Pod): string {
  return metadata?.deletionTimestamp ? "Terminating" : (status?.phase ?? "Pending");
}
