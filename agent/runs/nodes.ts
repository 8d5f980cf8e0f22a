import type { CoreV1Event } from "@kubernetes/client-node";
import { EVENT_KIND_ANNOTATION } from "../../proto/names.ts";
import { formatTime, timeOf } from "../base/time.ts";
import type { RunPod } from "../model/run.ts";
import { findingOf, type ReportedFinding, type ReportedPod } from "./reported-pods.ts";
import { byTime, contentOf } from "./reports.ts";

export interface NodeExplanation extends ReportedFinding {
  name: string;
  time: string;
}

/** A node's fault is no concern of a pod that runs well on it. */
export function nodesOfConcern(pods: ReportedPod[], live: RunPod[]): Set<string> {
  return new Set([
    ...pods.flatMap(({ node, findings }) => (node && findings.length > 0 ? node : [])),
    ...live.flatMap(({ node, snapshot }) => (node && snapshot.phase === "Pending" ? node : [])),
  ]);
}

/** The findings that stand on these nodes, by each one's latest Event. */
export function explainNodes(events: CoreV1Event[], names: Set<string>): NodeExplanation[] {
  const latest = new Map(events.toSorted(byTime).map((event) => [event.involvedObject.name, event]));
  return [...names].sort().flatMap((name) => {
    const event = latest.get(name);
    if (event?.metadata.annotations?.[EVENT_KIND_ANNOTATION] !== "found") return [];
    return { name, time: formatTime(timeOf(event)), ...findingOf(contentOf(event)) };
  });
}
