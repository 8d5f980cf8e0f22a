import type { TaskRunFact } from "../../../proto/observation.ts";
import type { ContainerSnapshot, PodSnapshot } from "../../../proto/snapshot.ts";
import { clean } from "../../base/text.ts";
import { isEnded, withRole } from "../../model/pod.ts";
import { conditionOf, isFinished, type TaskRunObject } from "./status.ts";

/** Whether a pod is its TaskRun's current attempt, from a live read. Any doubt gives `unknown`. */
export function attemptOf(pod: PodSnapshot, taskRun: TaskRunObject | undefined): TaskRunFact {
  const { metadata, spec, status } = taskRun ?? {};
  const isTektons = !spec?.managedBy || spec.managedBy === "tekton.dev/pipeline";
  if (!metadata || metadata.uid !== pod.owner?.uid || metadata.deletionTimestamp || !isTektons) {
    return { attempt: "unknown", retriesLeft: 0 };
  }
  // `retriesStatus` has no schema.
  const archive: ({ podName?: unknown } | null)[] = Array.isArray(status?.retriesStatus) ? status.retriesStatus : [];
  // A cancelled run is never retried.
  const retriesLeft = spec?.status ? 0 : Math.max(0, (spec?.retries ?? 0) - archive.length);
  if (status?.podName === pod.name) {
    // Tekton fails a TaskRun as soon as a step is OOM-killed, and leaves the next step waiting for it.
    const hasFailed = conditionOf(status).status === "False";
    const steps = withRole(pod, "main");
    const isLeftBehind = hasFailed && steps.some(hasFailedStep) && !steps.every(isEnded);
    return isLeftBehind
      ? { attempt: "superseded", retriesLeft: 0, outlivesRun: true }
      : { attempt: "current", retriesLeft };
  }
  // Tekton can also lose track of a retry's pod. A later attempt could adopt that pod, but a finished run makes none.
  const isArchived = archive.some((entry) => entry?.podName === pod.name);
  if (!status?.podName || !(isArchived || (isFinished({ status }) && isIdleAttempt(pod))))
    return { attempt: "unrecorded", retriesLeft };
  const currentPod = clean(String(status.podName));
  return { attempt: "superseded", currentPod, retriesLeft, ...(!isArchived && { neverAdopted: true }) };
}

export function hasFailedStep({ exitCode, reason }: ContainerSnapshot): boolean {
  return !!exitCode || reason === "OOMKilled";
}

export function hasRun(pod: PodSnapshot): boolean {
  return !!pod.tekton?.ready || withRole(pod, "main").some(isEnded);
}

/** Whether it is an attempt that never ran. A TaskRun can also own a debug copy, or a pod that a step started. */
function isIdleAttempt(pod: PodSnapshot): boolean {
  return /-pod(-retry\d+)?$/.test(pod.name) && withRole(pod, "main").length > 0 && !hasRun(pod);
}
