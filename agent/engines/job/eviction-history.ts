import type { CoreV1Event, V1Job, V1ObjectMeta } from "@kubernetes/client-node";
import { SECOND } from "../../base/clock.ts";
import { msOf, timeOf } from "../../base/time.ts";

/** A Job keeps no count of its evicted pods, and our Events expire. These tell when the lack of one means no eviction. */

const INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count";
const INDEX_IGNORED_FAILURES = "batch.kubernetes.io/job-index-ignored-failure-count";
/** No pod can be created, fail, be evicted and be replaced in this time. */
const FIRST_POD_MS = 2 * SECOND;
/** How long the Job controller may take to write a Job's first Event. */
const FIRST_EVENT_MS = 10 * SECOND;

/** Whether the Job and the pod alone show that no pod of the same Job, or completion index, has been evicted. */
export function isNeverEvicted(job: V1Job, { annotations = {}, creationTimestamp }: V1ObjectMeta): boolean {
  const { backoffLimitPerIndex, completionMode, parallelism = 1 } = job.spec ?? {};
  if (backoffLimitPerIndex !== undefined && INDEX_FAILURES in annotations)
    return (annotations[INDEX_IGNORED_FAILURES] ?? "0") === "0";
  const hasNoSibling = completionMode === "Indexed" || parallelism <= 1;
  return hasNoSibling && (msOf(creationTimestamp) ?? Infinity) <= firstStartMs(job) + FIRST_POD_MS;
}

/** Events expire oldest first. While one from the Job's start is left, so are all later ones, whatever their lifetime. */
export function hasEventFromStart(job: V1Job, events: readonly CoreV1Event[]): boolean {
  const writtenAt = (event: CoreV1Event): number =>
    Math.max(timeOf(event), msOf(event.metadata.creationTimestamp) ?? Infinity);
  return events.some((event) => writtenAt(event) <= firstStartMs(job) + FIRST_EVENT_MS);
}

/** Resuming a suspended Job resets its `startTime`. */
function firstStartMs({ metadata, status }: V1Job): number {
  const wasSuspended = status?.conditions?.some(({ type }) => type === "Suspended");
  return (wasSuspended ? undefined : msOf(status?.startTime)) ?? msOf(metadata?.creationTimestamp) ?? -Infinity;
}
