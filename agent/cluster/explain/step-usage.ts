import type { CoreV1Event } from "@kubernetes/client-node";
import { COMPONENT, USAGE_ANNOTATION, USAGE_REASON } from "../../../proto/names.ts";
import type { PodUsage } from "../../../proto/usage.ts";
import { EVENTS } from "../../base/resources.ts";
import { parsePodUsage } from "../../model/parse-usage.ts";
import type { RunObject } from "../../model/run.ts";
import type { AssessedStep } from "../../runs/assess-step.ts";
import type { ReportedPod } from "../../runs/reported-pods.ts";
import type { ClusterReader } from "../cluster-reader.ts";

const fieldSelector = `reason=${USAGE_REASON},source=${COMPONENT}`;

/** Gives what a finished step used: from its pod's annotation, or, once that pod is deleted, from its Event. */
export async function readUsage(
  cluster: ClusterReader,
  object: RunObject | undefined,
  steps: AssessedStep[],
): Promise<(step: AssessedStep) => PodUsage | undefined> {
  const deleted = new Set(
    steps.flatMap(({ pod, step, verdict }) =>
      !pod && step.podName && (verdict === "succeeded" || verdict === "failed") ? step.podName : [],
    ),
  );
  const entryOf = ({ involvedObject: { name = "" }, metadata }: CoreV1Event): [string, PodUsage] | undefined => {
    const usage = deleted.has(name) ? parsePodUsage(metadata.annotations?.[USAGE_ANNOTATION]) : undefined;
    // An earlier run of this name had pods of the same names.
    const isOwn = [usage?.owner, usage?.parent].some((run) => !object || run?.uid === object.metadata?.uid);
    return usage && isOwn ? [name, usage] : undefined;
  };
  const remains = new Map(deleted.size > 0 ? await cluster.list(EVENTS, { fieldSelector }, entryOf) : []);
  return ({ pod, step }) => (pod ? parsePodUsage(pod.annotations[USAGE_ANNOTATION]) : remains.get(step.podName ?? ""));
}

/** A report does not say how its pod ended. Of those that are deleted, the Event of their usage does. */
export async function succeededAmong(cluster: ClusterReader, reports: ReportedPod[]): Promise<Set<string>> {
  const uids = new Set(reports.flatMap(({ uid, state }) => (state === "deleted" || state === "unknown" ? uid : [])));
  const uidOf = ({ involvedObject: { uid = "" }, metadata }: CoreV1Event): string | undefined =>
    uids.has(uid) && parsePodUsage(metadata.annotations?.[USAGE_ANNOTATION])?.succeeded ? uid : undefined;
  return new Set(uids.size > 0 ? await cluster.list(EVENTS, { fieldSelector }, uidOf) : []);
}
