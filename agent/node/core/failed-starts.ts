import type { ContainerSnapshot, PodSnapshot } from "../../../proto/snapshot.ts";
import { SECOND } from "../../base/clock.ts";
import { isEnded } from "../../model/pod.ts";
import type { FailedStart } from "../../model/pod-view.ts";

/** The kubelet shows a failure in the pod's status at its next sync, which comes within 15 s. */
const STATUS_LAG_MS = 20 * SECOND;

/**
 * Follows the attempts in the pod's status, since the Events cannot show them: a back-off, in which the kubelet
 * tries nothing, sends so many that the spam filter drops those of the real attempts.
 */
export function withFailedStarts(
  known: Map<string, FailedStart> | undefined,
  before: PodSnapshot | undefined,
  pod: PodSnapshot,
  now: number,
): Map<string, FailedStart> | undefined {
  if (pod.phase !== "Pending") return undefined;
  let starts = known;
  for (const container of pod.containers) {
    const { name, obstacleCode } = container;
    const attempt = failedAttemptOf(container);
    const earlier = before?.containers.find((candidate) => candidate.name === name);
    if (attempt === undefined || (earlier && attempt === failedAttemptOf(earlier))) continue;
    starts = (starts ?? new Map()).set(name, { at: now - STATUS_LAG_MS, obstacleCode });
  }
  return starts;
}

/** A value that changes with each failed pull, and with each run of a native sidecar that ends. */
function failedAttemptOf(container: ContainerSnapshot): string | undefined {
  const { image, reason, obstacleCode, role, id, previous } = container;
  if (image !== undefined) return reason === "ImagePullBackOff" ? undefined : `${reason} ${obstacleCode}`;
  if (role !== "native-sidecar") return undefined;
  return isEnded(container) ? id : previous?.id;
}
