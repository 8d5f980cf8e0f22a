import type { CoreV1Event } from "@kubernetes/client-node";
import { COMPONENT, USAGE_ANNOTATION, USAGE_REASON } from "../../../proto/names.ts";
import type { PodUsage } from "../../../proto/usage.ts";
import { parsePodUsage } from "../../core/parse-usage.ts";
import { EVENTS } from "../../kube/call.ts";
import type { AssessedStep } from "../runs/assess-step.ts";
import type { ClusterReader } from "../runs/cluster-reader.ts";
import type { Subject } from "./gather.ts";

/** Gives what a finished step used: from its pod's annotation, or, once that pod is deleted, from its Event. */
export async function readUsage(
  cluster: ClusterReader,
  { object }: Subject,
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
  const fieldSelector = `reason=${USAGE_REASON},source=${COMPONENT}`;
  const remains = new Map(deleted.size > 0 ? await cluster.list(EVENTS, { fieldSelector }, entryOf) : []);
  return ({ pod, step }) => (pod ? parsePodUsage(pod.annotations[USAGE_ANNOTATION]) : remains.get(step.podName ?? ""));
}
