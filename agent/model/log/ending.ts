import type { LogEnding } from "../../../proto/history.ts";
import type { ContainerSnapshot, PodSnapshot } from "../../../proto/snapshot.ts";
import { hasSucceeded, isEnded, isTerminal, withRole } from "../pod.ts";
import type { PodView } from "../pod-view.ts";

/** A clean exit, SIGINT, SIGKILL and SIGTERM. */
const STOPPED_EXITS = [0, 130, 137, 143];

/** How a pod is being stopped from outside, if it is. */
export function findInterruption({ pod, interrupted }: PodView): LogEnding | undefined {
  if (pod.statusReason === "DeadlineExceeded") return "timed-out";
  if (pod.statusReason === "Terminated") return "node-shutdown";
  if (pod.eviction || (interrupted && pod.disruption)) return "evicted";
  return interrupted ? "deleted" : undefined;
}

/**
 * How a container that has stopped came to fail. Nothing means that its log is not wanted. `interruption` is given only
 * if the container was still at work when that began.
 */
export function findEnding(
  { pod, engine }: PodView,
  container: ContainerSnapshot,
  interruption: LogEnding | undefined,
): LogEnding | undefined {
  const { role, exitCode = 0, reason } = container;
  const mains = withRole(pod, "main");
  if (reason === "OOMKilled") return "failed";
  if (role === "main" && engine.runsContainersInTurn) {
    // The steps after a failed one fail too, without having run.
    const earlier = mains.slice(
      0,
      mains.findIndex(({ name }) => name === container.name),
    );
    if (!earlier.every(hasSucceeded)) return undefined;
  }
  if (role === "sidecar" || role === "native-sidecar") {
    if (mains.every(hasSucceeded) || (exitCode === 0 && isEnded(container))) return undefined;
  }
  if (role === "helper" && exitCode === 0) return undefined;
  const isStoppedByEngine = STOPPED_EXITS.includes(exitCode) && (interruption ?? "deleted") === "deleted";
  if (isStoppedByEngine && engine.isService?.(pod)) return undefined;
  return interruption ?? (exitCode === 0 ? undefined : "failed");
}

/** Whether it will write no more. One that waits for its restart has stopped too. */
export function hasStopped(pod: PodSnapshot, container: ContainerSnapshot): boolean {
  return isEnded(container) || isTerminal(pod) || (container.state === "waiting" && container.previous !== undefined);
}
