import type { NamedRun } from "./engines.ts";
import type { LogEnd } from "./log-end.ts";
import type { KubeletEviction, OtherResources, Owner, StepNames, Tie } from "./snapshot.ts";

/** The JSON in a pod's `stepwarden/usage` annotation, and in the same annotation of its `StepUsage` Event. */
export interface PodUsage {
  version: 1;
  containers: ContainerUsage[];
  /** The whole pod's, from its own cgroup, which outlives its containers. */
  pod: Pick<UsageFigures, "peakWithCacheBytes" | "cpuSeconds"> & DiskUsage;
  /** Names that every run of this step shares, such as a workflow's name without its random suffix. */
  template: string;
  step: string;
  /** Absent where `template` is a guess from the run's name, which the run's object can correct. */
  templateSource?: StepNames["source"];
  /** The pod's own `spec.resources`. */
  podResources?: { requests: Resources; limits: Resources };
  /** What the node that it ran on offers to pods. `diskBytes` is the size of the disk that holds its emptyDirs. */
  node?: Resources & { diskBytes?: number };
  /** That node's label `node.kubernetes.io/instance-type`. */
  nodeType?: string;
  owner?: Pick<Owner, "kind" | "name" | "uid">;
  /** The run that the owner is a part of. */
  parent?: Pick<Owner, "kind" | "name" | "uid">;
  run?: NamedRun;
  /** With `run`, the container whose exit failed the step. No object keeps that once the pod is deleted. */
  exit?: { container: string; code: number; reason?: string };
  /** False if the pod failed, or was deleted before it finished, so that it may not have reached its peak. */
  succeeded: boolean;
}

/** A figure that is unknown is absent, never zero. */
export interface UsageFigures {
  /** Without page cache: processes' memory, and files on memory volumes. This is what a limit must cover. */
  peakBytes?: number;
  /** The kernel's own peak. It counts page cache, so a step that copies files peaks at its limit. */
  peakWithCacheBytes?: number;
  cpuSeconds?: number;
  /** The most cores that it used between two samples, which are a second or more apart. */
  peakCores?: number;
  /** The share of its time in which its CPU limit held it back, from 0 to 1. */
  throttledShare?: number;
  /** How long it was ready to run while its node ran other pods. Time that its CPU limit took is not counted. */
  cpuWaitSeconds?: number;
  /** How long it could do nothing but wait for a disk, or for memory to be reclaimed or read back. */
  diskWaitSeconds?: number;
  memoryWaitSeconds?: number;
  /** From and to disks. What the page cache or the network served is not counted. */
  readBytes?: number;
  writtenBytes?: number;
}

export interface DiskUsage {
  /** The most that its emptyDirs on disk and its logs took together. The containers' writable layers are not counted. */
  diskPeakBytes?: number;
  /** Lists `diskPeakBytes` if that may truly be higher. */
  lowerBounds?: "diskPeakBytes"[];
  /** What that peak was made of. */
  diskShares?: DiskShares;
  /** The `ephemeral-storage` limit that the kubelet holds the whole pod to. */
  diskLimitBytes?: number;
  /** The kubelet evicted it for this limit on its disk use. */
  diskEviction?: KubeletEviction;
  /** The memory volumes that were seen full. The runtime's own is named `/dev/shm`. */
  fullVolumes?: FullVolume[];
}

export interface DiskShares {
  /** The largest emptyDir that is not the engine's. */
  largestVolume?: { name: string; bytes: number };
  /** The emptyDirs that the engine adds for its own files. */
  engineBytes?: number;
  /** Rotated ones included. Absent where the agent cannot read the logs, which makes the total a lower bound. */
  logBytes?: number;
}

export interface FullVolume {
  name: string;
  bytes: number;
  /** It was still full when the last container ended. */
  stayedFull?: true;
}

/** The figures that come from pressure files, which only cgroup v2 has. */
export const WAITS = ["cpuWaitSeconds", "diskWaitSeconds", "memoryWaitSeconds"] as const;
export type Wait = (typeof WAITS)[number];

export interface Resources {
  memoryBytes?: number;
  cpuCores?: number;
}

export interface ContainerUsage extends UsageFigures {
  name: string;
  /** `main` does the step's work. `helper` and some `init` containers are the engine's own. */
  role: "init" | "main" | "helper" | "sidecar" | "native-sidecar";
  /** How long it ran. */
  seconds?: number;
  /** The part of `seconds` after the step before it had ended, where an engine's steps wait their turn in one pod. */
  turnSeconds?: number;
  /** The most cores that it may have used in any one second. A burst between two samples makes it exceed `peakCores`. */
  burstCores?: number;
  /** Files that ended containers had left in the pod's memory volumes. The pod holds them besides `peakBytes`. */
  leftBytes?: number;
  /** The highest memory limit that it was killed or thrashed at. */
  hitLimitBytes?: number;
  /** Absent if the agent did not look for any, as 0.1.0 did not. */
  ties?: Tie[];
  /** How often its cgroup was read. */
  samples: number;
  /** The figures that may truly be higher. */
  lowerBounds?: (keyof UsageFigures)[];
  /** It lost a process to the OOM killer, so it needed more than `peakBytes`. */
  oomKilled?: true;
  /** The memory limit that the agent raised it to. `requests` and `limits` are as its author declared them. */
  raisedToBytes?: number;
  /** It stayed just short of the raised limit, as a program does that sizes itself to its limit. Its need is unknown. */
  filledRaise?: true;
  /** Present if it failed, and the agent has read its log. */
  logEnd?: LogEnd;
  requests: Resources;
  limits: Resources;
  otherResources?: OtherResources;
}
