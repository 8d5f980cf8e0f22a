/** What the rules know of a pod. It is journalled, so it holds no environment, argument or free text. */

import type { EngineDeclaration, NamedRun } from "./engines.ts";
import type { ObstacleCode } from "./findings.ts";
import type { Folders } from "./log-end.ts";
import type { MemorySizes } from "./resize.ts";

/** Each engine declares its own, such as `argo`. */
export type EngineName = string;

/**
 * `init` runs to its end before the others. `main` does the step's work. `helper` is the engine's own.
 * `sidecar` serves the others; a `native-sidecar` is one that the kubelet stops by itself.
 */
export type Role = "init" | "main" | "helper" | "sidecar" | "native-sidecar";

/** What depends on a container's sizes: a heap, a memory volume, or a field that the downward API hands out. */
export const TIES = [
  "heap",
  "memory-volume",
  "limits.memory",
  "requests.memory",
  "limits.cpu",
  "requests.cpu",
] as const;
export type Tie = (typeof TIES)[number];

/** A container's `resources` without memory and CPU, such as a GPU or ephemeral storage. */
export interface OtherResources {
  requests: Record<string, string>;
  limits: Record<string, string>;
  claims?: { name: string; request?: string }[];
}

/** The names that a pod gives its template and its step. */
export interface StepNames {
  template: string;
  step: string;
  /** Absent where the template is a guess from the name of the pod's run. */
  source?: "annotation" | "engine";
}

export interface ContainerSnapshot {
  name: string;
  role: Role;
  state: "waiting" | "running" | "terminated";
  /** The first 16 digits of the runtime's id; present once the container has been created. */
  id?: string;
  reason?: string;
  exitCode?: number;
  /** Why it cannot start, in our own words. */
  obstacle?: string;
  obstacleCode?: ObstacleCode;
  /** Present while an image that it needs cannot be pulled: its own, or that of the volume `imageVolume`. */
  image?: string;
  imageVolume?: string;
  memoryLimit?: string;
  memoryRequest?: string;
  /** The limit in its status, while a resize makes that differ from the spec's. */
  grantedMemoryLimit?: string;
  /** Beside `grantedMemoryLimit`: the kubelet has set the spec's memory aside, so the new limit may be in force already. */
  isResizeAllocated?: true;
  /** Its memory before the agent first raised it, from the pod's own record of that. */
  declaredMemory?: MemorySizes;
  /** Its `resizePolicy` for memory is `RestartContainer`. */
  restartsOnResize?: true;
  cpuLimit?: string;
  cpuRequest?: string;
  /** The emptyDirs with `medium: Memory` that it mounts. */
  memoryVolumes?: string[];
  /** Present once it has failed, to place a file that its log names. */
  folders?: Folders;
  ties?: Tie[];
  otherResources?: OtherResources;
  /** Present once it has ended. The status gives it to the second. */
  ranMs?: number;
  /** Its `restartCount`, if that is above zero. */
  restarts?: number;
  /** The run before this one, in a container that restarts. */
  previous?: { id?: string; reason?: string; exitCode: number };
  /** What the kubelet waits for before it starts the next container, until this one has started. */
  startGate?: "startupProbe" | "postStart";
  /** It has a restart policy or restart rules of its own. They apply only while the sandbox is up. */
  restartsAlone?: true;
}

export interface Owner {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
}

/** A file in one of the pod's emptyDir volumes. */
export interface VolumePath {
  volume: string;
  path: string[];
}

/** Why the kubelet itself evicted a pod. `name` is the container, the volume or the node's resource at fault. */
export interface KubeletEviction {
  cause: "pod-disk-limit" | "container-disk-limit" | "volume-size-limit" | "node-pressure" | "rejected" | "unknown";
  name?: string;
  limit?: string;
}

/** The `sizeLimit` of an emptyDir on disk, or with no `volume` the whole pod's `ephemeral-storage` limit. */
export interface DiskLimit {
  volume?: string;
  bytes: number;
}

export interface ArgoTraits {
  /** Absent if the pod's node id does not belong to its Workflow, or the pod is a copy of the step's pod. */
  nodeId?: string;
  /** `unknown` where the template is too large to be on the pod. */
  template: "plain" | "daemon" | "containerSet" | "unknown";
  executor?: { image: string; imageId?: string };
  /** Argo has read the pod's final state. */
  completed: boolean;
  labelKeys: string[];
  /** A finalizer other than ours, such as Argo's own, would keep the pod's object after an eviction. */
  lingers?: true;
}

export interface PodSnapshot {
  uid: string;
  name: string;
  namespace: string;
  engine: EngineName;
  owner?: Owner;
  /** The run that the owner is a part of. Its UID is empty where the pod does not give it. */
  parent?: Owner;
  /** What the eviction budget is counted for: the same for every pod that replaces this one. */
  step: string;
  /** The pod's part of its `StepKey`. */
  names?: StepNames;
  run?: NamedRun;
  /** Present if its engine is a declared one: what the rules need of that declaration. */
  declared?: Pick<EngineDeclaration, "remedy" | "mayIdle">;
  phase: "Pending" | "Running" | "Succeeded" | "Failed" | "Unknown";
  statusReason?: string;
  restartPolicy: string;
  /** `PodReadyToStartContainers`, which old kubelets do not set. */
  sandboxReady?: boolean;
  hasAddress: boolean;
  /** From a container's id, such as `containerd` or `cri-o`. */
  runtime?: string;
  hasRuntimeClass: boolean;
  /** The limit of the whole pod, from `spec.resources`. */
  memoryLimit?: string;
  /** The rest of `spec.resources`. */
  memoryRequest?: string;
  cpuLimit?: string;
  cpuRequest?: string;
  /** In bytes, from its annotation. */
  memoryCeiling?: number | "invalid";
  /** The kubelet cannot grant its latest resize. `shortBytes` is how much memory the node lacks. */
  resizePending?: { reason: "deferred" | "infeasible" | "unsupported"; shortBytes?: number };
  /** The kubelet has granted its latest resize, and failed to apply it. */
  resizeFailed?: true;
  /** What would make a raise cost the pod, or its neighbours, their place. */
  raiseHazard?: "kueue" | "autoscaled" | "critical";
  isGuaranteed?: true;
  priorityClass?: string;
  wasResized?: true;
  deadlineSeconds?: number;
  /** `deadline` is in milliseconds since 1970, on the API server's clock. */
  deletion?: { deadline: number; graceSeconds: number; finalizers: string[] };
  /** The reason of a true `DisruptionTarget` condition. */
  disruption?: string;
  /** A `RestartAllContainers` rule has matched, so the kubelet runs the whole pod again. */
  restartsAll?: true;
  eviction?: KubeletEviction;
  /** It has an `ephemeral-storage` limit, or an emptyDir with a `sizeLimit`. */
  hasDiskLimit?: true;
  diskLimits?: DiskLimit[];
  keep: boolean;
  /** From its annotation, which overrules the configuration. */
  keepLogs?: boolean;
  /** It waits for a person: a debug pause, a breakpoint, or a pod kept on cancel. */
  paused: boolean;
  containers: ContainerSnapshot[];
  /** `readByArgo`: Argo's executor reads the same file. */
  progressFile?: VolumePath & { readByArgo?: true };
  /** From its annotation, which overrules the configuration. */
  progressFromLog?: boolean;
  stallAfterMs?: number;
  /** One of our annotations on the pod cannot be used. */
  badAnnotation?: "progress-file" | "progress-from" | "stall-after";
  /** It has `stepwarden/stall-after` and names no source of progress, so only the configuration can give it one. */
  lacksProgressSource?: true;
  /** Its `stepwarden/main-containers` does not fit its containers, so their roles are a guess. */
  badMainContainers?: true;
  argo?: ArgoTraits;
  /** `ready`: Tekton has told the steps to start. */
  tekton?: { ready: boolean };
}
