import type { ContainerSnapshot, PodSnapshot } from "../../../proto/snapshot.ts";

/** Made-up snapshots. A pod is an owner's traits, then a state: `pod("a", argo(), DEAD)`. */

type Part = Partial<PodSnapshot>;

export function pod(uid: string, ...parts: Part[]): PodSnapshot {
  const plain = {
    uid,
    name: `pod-${uid}`,
    namespace: "ci",
    engine: "pod",
    step: `pod/${uid}`,
    restartPolicy: "Never",
    hasRuntimeClass: false,
    keep: false,
    paused: false,
    ...RUNNING,
  };
  return Object.assign(plain, ...parts);
}

export function argo(traits: Partial<PodSnapshot["argo"]> = {}, step = "wf-1"): Part {
  return {
    engine: "argo",
    owner: { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", name: "wf", uid: "wf-uid" },
    step: `argo/wf-uid/${step}`,
    argo: { nodeId: step, template: "plain", completed: false, labelKeys: [], ...executor("v3.7.2"), ...traits },
  };
}

export const executor = (tag: string, imageId?: string) => ({ executor: { image: `argoexec:${tag}`, imageId } });

export function tekton(ready = true): Part {
  const owner = { apiVersion: "tekton.dev/v1", kind: "TaskRun", name: "run", uid: "run-uid" };
  return { engine: "tekton", owner, step: "tekton/run-uid", tekton: { ready } };
}

export function job(index = ""): Part {
  const owner = { apiVersion: "batch/v1", kind: "Job", name: "job", uid: "job-uid" };
  return { engine: "job", owner, step: `job/job-uid/${index}` };
}

export function waiting(name, role, more = {}): ContainerSnapshot {
  return { name, role, state: "waiting", reason: "PodInitializing", ...more };
}

export function running(name, role, more = {}): ContainerSnapshot {
  return { name, role, state: "running", id: `id-${name}`, ...more };
}

export function exited(name, role, exitCode = 0, more = {}): ContainerSnapshot {
  const reason = exitCode === 0 ? "Completed" : "Error";
  return { name, role, state: "terminated", id: `id-${name}`, exitCode, reason, ...more };
}

export function working(...containers: ContainerSnapshot[]): Part {
  return { phase: "Running", sandboxReady: true, hasAddress: true, runtime: "containerd", containers };
}

export function starting(...containers: ContainerSnapshot[]): Part {
  return { ...working(...containers), phase: "Pending" };
}

export const MAIN_WAITS = waiting("main", "main");
export const OOM_INIT = exited("prepare", "init", 0, { reason: "OOMKilled", memoryLimit: "32Mi" });

export const RUNNING = working(running("main", "main"));
export const INITIALISING = starting(running("prepare", "init"), MAIN_WAITS);
export const NO_SANDBOX = { ...starting(MAIN_WAITS), sandboxReady: false, hasAddress: false, runtime: undefined };
export const DEAD_BY_OOM = { ...starting(OOM_INIT, MAIN_WAITS), sandboxReady: false };
export const DEAD = { ...starting(exited("prepare", "init"), MAIN_WAITS), sandboxReady: false };
export const FAILED: Part = { phase: "Failed", statusReason: "DeadlineExceeded", sandboxReady: false };
export const SUCCEEDED: Part = { ...working(exited("main", "main")), phase: "Succeeded", sandboxReady: false };

export function deleting(deadline: number, graceSeconds = 30, finalizers: string[] = []): Part {
  return { deletion: { deadline, graceSeconds, finalizers } };
}

export const QUIET = { pulling: false };

export function sandboxFails(cause = "addresses-exhausted", ageMs = 0) {
  return { sandbox: { cause, detail: "", ageMs }, pulling: false };
}

export const CURRENT = { attempt: "current", retriesLeft: 1 };
export const SUPERSEDED = { attempt: "superseded", currentPod: "run-pod-retry1", retriesLeft: 0 };
