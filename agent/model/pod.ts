import type { ContainerSnapshot, PodSnapshot, Role } from "../../proto/snapshot.ts";

/** Questions about a snapshot that more than one part of the agent asks. */

export function withRole(pod: PodSnapshot, role: Role): ContainerSnapshot[] {
  return pod.containers.filter((container) => container.role === role);
}

export function isRunning(container: ContainerSnapshot): boolean {
  return container.state === "running";
}

export function isEnded(container: ContainerSnapshot): boolean {
  return container.state === "terminated";
}

export function hasSucceeded(container: ContainerSnapshot): boolean {
  return isEnded(container) && container.exitCode === 0;
}

export function isTerminal(pod: PodSnapshot): boolean {
  return pod.phase === "Succeeded" || pod.phase === "Failed";
}

/** Neither finished nor being deleted. */
export function isLive(pod: PodSnapshot): boolean {
  return (pod.phase === "Pending" || pod.phase === "Running") && !pod.deletion;
}

/** Nothing in its status shows that it has a sandbox. */
export function awaitsSandbox(pod: PodSnapshot): boolean {
  if (pod.phase !== "Pending" || pod.deletion || pod.sandboxReady) return false;
  if (pod.containers.some(isRunning)) return false;
  // After a first container, only a pod that restarts gets another sandbox.
  if (pod.containers.some((container) => container.id))
    return pod.sandboxReady === false && pod.restartPolicy !== "Never";
  return pod.sandboxReady === false || !pod.hasAddress;
}

/** A pod that is never restarted, has created a container and now runs none. If its sandbox is gone too, it is dead. */
export function isPendingWithNothingRunning(pod: PodSnapshot): boolean {
  return (
    pod.restartPolicy === "Never" &&
    pod.phase === "Pending" &&
    !pod.deletion &&
    !pod.restartsAll &&
    pod.containers.some((container) => container.id !== undefined) &&
    !pod.containers.some((container) => isRunning(container) || failsThePod(container))
  );
}

/** As above, and its status does not show a sandbox. */
export function mayBeDead(pod: PodSnapshot): boolean {
  return isPendingWithNothingRunning(pod) && (pod.sandboxReady === false || processesShowSandbox(pod));
}

/** Only a failed init container fails a pod that still has a container to start. */
function failsThePod(container: ContainerSnapshot): boolean {
  return isEnded(container) && container.exitCode !== 0 && container.role === "init" && !container.restartsAlone;
}

/** containerd logs nothing of a line until it ends or is 16 KiB long. Only CRI-O is known to log it at once. */
export function mayHoldBackOutput(pod: PodSnapshot): boolean {
  return pod.runtime !== "cri-o";
}

/** Whether an empty cgroup proves a lost sandbox. Not on CRI-O (no pause process), or with a runtime class. */
export function processesShowSandbox(pod: PodSnapshot): boolean {
  return pod.sandboxReady === undefined && pod.runtime === "containerd" && !pod.hasRuntimeClass;
}

/** SIGINT, SIGKILL and SIGTERM. Whatever a program last said, with these it was stopped from outside. */
export const STOPPED_EXITS = [130, 137, 143];

/** The containers whose logs may tell why the pod has failed. */
export function listFailedByThemselves({ phase, containers }: PodSnapshot): ContainerSnapshot[] {
  if (phase === "Succeeded") return [];
  return containers.filter(({ id, exitCode }) => id && exitCode && !STOPPED_EXITS.includes(exitCode));
}
