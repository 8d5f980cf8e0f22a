import type { V1Pod } from "@kubernetes/client-node";
import type { Finding } from "../../../proto/findings.ts";
import { ruleOf } from "../../catalog.ts";
import type { Evidence } from "./gather.ts";
import { releasedDetails } from "./released-format.ts";
import { fromEvents, fromReports, type ReportedState, withoutReason } from "./reports.ts";

export interface Cause extends Pick<Finding, "reason" | "message"> {
  /** The finding's summary. */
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
  /** The action in the past tense, once it has been carried out. */
  done?: string;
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
  const { action, decision, remedy } = ender ?? first;
  const isWaiting = decision?.verdict === "wait";
  return {
    name: first.pod,
    uid: first.uid,
    node: first.node,
    state,
    time: new Date(first.timeMs).toISOString(),
    findings: first.findings.toSorted((a, b) => gravityOf(b) - gravityOf(a)).map(causeOf),
    cleared: first.cleared.map(causeOf),
    action: isWaiting && state === "deleted" ? "none; the pod was deleted while the agent waited" : action,
    done: remedy && `${remedy}ed the pod${decision ? `: ${decision.why}` : ""}`,
    ended: ender !== undefined,
  };
}

function gravityOf({ reason }: Finding): number {
  return ruleOf(reason)?.gravity ?? 0;
}

export function causeOf(finding: Finding): Cause {
  const { reason, message } = finding;
  const { summary = "", fix } = finding.summary ? finding : releasedDetails(withoutReason(finding));
  return { reason, message, cause: summary, fix };
}

function stateOf({ metadata, status }: V1Pod): string {
  return metadata?.deletionTimestamp ? "Terminating" : (status?.phase ?? "Pending");
}
