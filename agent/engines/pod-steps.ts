import type { V1Volume } from "@kubernetes/client-node";
import { isTerminal } from "../model/pod.ts";
import type { RunPod, Step } from "../model/run.ts";

const PHASES = {
  Pending: "pending",
  Running: "running",
  Unknown: "running",
  Succeeded: "succeeded",
  Failed: "failed",
} as const;

export function phaseOfPod({ snapshot }: RunPod): Step["phase"] {
  return PHASES[snapshot.phase];
}

export function stepOfPod(pod: RunPod, name: string): Step {
  return { name, phase: phaseOfPod(pod), podName: pod.snapshot.name, startedMs: pod.createdMs, endedMs: endOfPod(pod) };
}

export function endOfPod(pod: RunPod): number | undefined {
  if (!isTerminal(pod.snapshot)) return undefined;
  const ends = Object.values(pod.containers).flatMap(({ endedMs }) => endedMs ?? []);
  return ends.length > 0 ? Math.max(...ends) : pod.changedMs;
}

/** The steps of a run that only its pods tell of. Pods with one step name are attempts at one step. */
export function stepsOfPods(pods: RunPod[], nameOf: (pod: RunPod) => string = (pod) => pod.snapshot.name): Step[] {
  const oldestFirst = pods.toSorted((a, b) => a.createdMs - b.createdMs);
  return [...Map.groupBy(oldestFirst, nameOf)].flatMap(([name, attempts]) =>
    attempts.map(
      (pod, index): Step => ({
        ...stepOfPod(pod, name),
        attempt: attempts.length > 1 ? index + 1 : undefined,
        excuse: index < attempts.length - 1 && pod.snapshot.phase === "Failed" ? "retried" : undefined,
      }),
    ),
  );
}

export function claimsIn(volumes: Pick<V1Volume, "persistentVolumeClaim">[] = []): string[] {
  return volumes.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);
}
