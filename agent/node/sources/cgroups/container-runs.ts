import type { ContainerSnapshot, PodSnapshot } from "../../../../proto/snapshot.ts";
import { isRunning, isTerminal } from "../../../model/pod.ts";

const SIGKILL_EXIT = 137;

/** One run of a container. Each has an id and a cgroup of its own. */
export interface ContainerRun {
  id: string;
  ended: boolean;
  /** It ended as the victim of an OOM kill does. That alone is no evidence of one. */
  killed: boolean;
}

export function containerRuns(pod: PodSnapshot): ContainerRun[] {
  return pod.containers.flatMap((container) =>
    // A container that waits to restart keeps the id of its previous run.
    [container.previous, container.id === container.previous?.id ? undefined : container].flatMap((run) => {
      if (!run?.id) return [];
      const ended = run !== container || container.state === "terminated";
      return { id: run.id, ended, killed: ended && (run.exitCode === SIGKILL_EXIT || run.reason === "OOMKilled") };
    }),
  );
}

/** The status lags, so a container that it shows as yet to start, or to restart, may already have come and gone. */
export function mayHideRun(pod: PodSnapshot): boolean {
  const willRun = ({ state, role, exitCode, restartsAlone }: ContainerSnapshot): boolean => {
    if (state !== "terminated") return state === "waiting";
    if (restartsAlone || role === "native-sidecar") return true;
    return pod.restartPolicy !== "Never" && (exitCode !== 0 || (pod.restartPolicy === "Always" && role !== "init"));
  };
  return mayRun(pod) && pod.containers.some(willRun);
}

export function mayRun(pod: PodSnapshot): boolean {
  return !isTerminal(pod) || pod.containers.some(isRunning);
}
