import type { Outcome, Remedy } from "./decision.ts";
import type { ObstacleCode, Reason, SandboxCause } from "./findings.ts";
import type { Loan, NearLimit, Resize } from "./resize.ts";
import type { KubeletEviction, PodSnapshot } from "./snapshot.ts";
import type { ContainerUsage, DiskShares, FullVolume, PodUsage, UsageFigures } from "./usage.ts";

/** Everything that the rules are told. Given the same observations at the same times, they decide the same. */
export type Observation =
  | { kind: "pod"; uid: string; pod: PodSnapshot }
  | { kind: "gone"; uid: string }
  | FactObservation
  /** `resetsBudget`: any later pod of the step is a manual retry, and starts with no evictions. */
  | { kind: "action"; uid: string; reason: Reason; remedy: Remedy; outcome: Outcome; resetsBudget?: true }
  /** Whether the watch is up. `serverTime` is the API server's clock at that moment. */
  | { kind: "view"; fresh: boolean; serverTime: number }
  | { kind: "node"; ageMs: number };

export type FactObservation = {
  [Name in FactName]: { kind: "fact"; uid: string; name: Name; value: Facts[Name] };
}[FactName];

export type FactName = keyof Facts;

/** What the Pod object does not say. The catalog does not compile until a source declares each of these. */
export interface Facts {
  events: EventsFact;
  /** Whether the pod's cgroup holds any process. */
  processes: "none" | "some" | "unknown";
  /** Whether the pod's cgroup has run into its memory limit. It is read while the pod has no sandbox. */
  hitMemoryLimit: boolean;
  /** Ended containers that left no exit file for the engine's helper. */
  missingExitFiles: string[];
  /** The pod's volumes that are still mounted on the node, or null if the mount table cannot be read. */
  mounts: string[] | null;
  taskRun: TaskRunFact;
  /** `hasRetryLeft`: one more failed pod would not fail the Job. */
  job: { ignoresDisruption: boolean; hasRetryLeft?: boolean };
  /** The label keys that the Workflow's `podMetadata` asks for. */
  wantedLabels: string[];
  /** UIDs of this step's evicted pods, on any node. */
  evictions: string[];
  /** UIDs of this step's pods that were evicted before a person ran the step again. They no longer count. */
  earlierEvictions: string[];
  evictionRecord: EvictionRecord;
  /** By container id. */
  oomKills: Record<string, OomKills>;
  /** By container id. A restart of the agent goes on from this. */
  usageSoFar: Record<string, ContainerRunUsage>;
  /** By container id, for the containers that have run for 10 s or more. */
  pace: Record<string, Pace>;
  /** Read only while a step is quiet. */
  signs: Signs;
  /** All three by container name. */
  nearLimit: Record<string, NearLimit>;
  loans: Record<string, Loan>;
  resizes: Record<string, Resize>;
  /** Its emptyDirs and logs, and its memory volumes. */
  disk: { peak?: DiskPeak; nearLimit?: DiskNearLimit; fullVolumes?: FullVolume[] };
  /** The figures that were reported when the step ended. */
  usage: PodUsage;
  /** Canonical `N/M`. */
  progress: string;
  /** How long ago the progress line last changed without changing `progress`: it is rounded, or cannot be read. */
  progressLineAgeMs: number;
  /**
   * For a pod with `stall-after` whose progress comes from its log: how long ago the log last said something new, or
   * may have done so unseen. Null once a progress file has taken over.
   */
  progressLogAgeMs: number | null;
  progressFault: ProgressFault | null;
}

/** The failures that a pod's Events show and that no later Event undoes. `ageMs` is that of the latest. */
export interface EventsFact {
  /** `dependsOnNode`: the runtime refuses the spec, but may take it on another node, or once this one is set up. */
  sandbox?: { cause: SandboxCause; detail: string; ageMs: number; dependsOnNode?: true };
  volume?: { name?: string; obstacle: string; obstacleCode: ObstacleCode; ageMs: number };
  eviction?: KubeletEviction;
  /** The container that the kubelet has started last, if it has done nothing for the pod since. */
  lastStarted?: { container: string; ageMs: number };
  /** An image pull has begun and has not ended. */
  pulling: boolean;
  /** The age of the latest Event in which the kubelet works on the sandbox, an image or a container. */
  activityAgeMs?: number;
  /** The age of the latest failure to pull or start a container. The kubelet sends none while it is pulling. */
  failureAgeMs?: number;
}

/** What our Events say of the evictions of a Job or a declared engine's step, on any node. */
export interface EvictionRecord {
  uids: string[];
  /** False if such Events may have expired, or cannot be read. */
  isComplete: boolean;
}

export interface TaskRunFact {
  /** `unrecorded`: the TaskRun names another pod, and has no record of this one. */
  attempt: "current" | "superseded" | "unrecorded" | "unknown";
  currentPod?: string;
  /** This pod is the TaskRun's last attempt. The TaskRun has failed, and the pod's steps go on. */
  outlivesRun?: true;
  /** The TaskRun has finished without ever naming this pod. */
  neverAdopted?: true;
  retriesLeft: number;
}

export interface OomKills {
  count: number;
  /** The rest is of the latest kill, and comes from the kernel log. */
  victim?: string;
  rssBytes?: number;
  /** Whose memory ran out. */
  scope?: "container" | "pod" | "node";
}

/** What one run of a container has used. */
export interface ContainerRunUsage
  extends Omit<UsageFigures, "throttledShare">,
    Pick<ContainerUsage, "samples" | "lowerBounds" | "burstCores"> {
  /** The container's name, once the pod's status has shown the id. */
  name?: string;
  observedMs: number;
  throttledMs: number;
  /** The most memory that it could have held between two samples. */
  unseenBytes: number;
  /** How much of `observedMs` had passed when another container of the pod last ended. */
  waitedMs?: number;
  /** The most that ended containers had left in the pod's memory volumes while it ran. */
  leftBytes?: number;
  /** Its memory limit once left it no room for the files that it uses. */
  thrashed?: true;
  /** The memory limit that it was OOM-killed at, or zero if it hit none. The pod's status soon forgets the run. */
  killedAtBytes?: number;
  /** Its cgroup is gone. */
  ended?: true;
  /** Its memory at its first OOM kill, or else at its end. */
  memory?: MemoryAtKill;
}

export interface MemoryAtKill {
  /** Whose limit it was near, if that can be told. */
  scope?: OomKills["scope"];
  /** Zero if it is unknown. */
  heldBytes: number;
  /** The part of that in files on memory volumes. */
  volumeBytes: number;
  grownBytes: number;
  grownInMs: number;
}

/** How a container has been running lately. The figures are those from when each state began. */
export interface Pace {
  throttled?: { share: number };
  /** It waits for CPU that its node gives to other pods. */
  starved?: { share: number };
  thrashing?: { heldBytes: number; rereadBytesPerSecond: number };
  /** `idle`: next to no CPU and no disk I/O. `busy`: clearly more than a proxy at rest. */
  activity?: "idle" | "busy";
}

/** What a quiet step's log and processes show. It holds no text of the log. */
export interface Signs {
  /** When it last logged something new or had traffic, on the clock of a journal record's `at`. */
  aliveAt?: number;
  seesNetwork?: true;
  /** Its processes have been looked at only once, and it takes two looks to tell anything. */
  isPartial?: true;
  /** By id, the containers that should be at work. */
  containers: Record<string, ContainerSigns>;
}

export interface ContainerSigns {
  /** Since `aliveAt`. Absent if its log cannot be read. */
  output?: "quiet" | "repeats";
  /** What it repeats tells of waiting or of trying again. */
  isRetrying?: true;
  wait?: ProcessWait;
}

export interface ProcessWait {
  /** `polling`: they wake now and then. `blocked`: they never do, and nothing shows what for. */
  kind: "stopped" | "disk" | "lock" | "unanswered" | "connection" | "sleep" | "polling" | "blocked";
  /** Their short names, never a command line. */
  processes: string[];
  /** The other ends of the pod's connections, as in `10.0.3.4:5432`. */
  peers?: string[];
  /** The process that holds the lock, if it is in the same container. */
  holder?: string;
}

export interface DiskPeak {
  bytes: number;
  shares: DiskShares;
  isLowerBound?: true;
}

/** The figures are those from when it came near the limit, or passed it. Without `volume`, the limit is the pod's. */
export interface DiskNearLimit {
  volume?: string;
  bytes: number;
  limitBytes: number;
  shares: DiskShares;
}

export interface ProgressFault {
  /** Absent where the value is usable, and the only trouble is what it does to Argo. */
  cause?: "bare-number" | "over-total" | "zero-total" | "too-large" | "unreadable" | "symlink" | "not-a-file";
  /** Argo's executor cannot parse the last line. */
  fatalToArgo: boolean;
}

/** These two hide the stored name of the flag, so that only Argo's own folder needs to know it. */
export function progressFault(cause: ProgressFault["cause"], crashesExecutor: boolean): ProgressFault {
  return { ...(cause && { cause }), fatalToArgo: crashesExecutor };
}

export function crashesExecutor(fault: ProgressFault): boolean {
  return fault.fatalToArgo;
}
