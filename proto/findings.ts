/** Names a kind of finding, such as `SandboxFailed`. Each rule declares its own. */
export type Reason = string;

/** Why a container cannot start, an image cannot be pulled, or a volume cannot be mounted. */
export type ObstacleCode =
  | "missing-secret"
  | "missing-configmap"
  | "missing-key"
  | "missing-claim"
  | "missing-host-path"
  | "storage-driver"
  | "attached-elsewhere"
  | "attach-failed"
  | "mount-failed"
  | "sub-path"
  | "runs-as-root"
  | "bad-command"
  | "missing-file"
  | "memory-limit-too-low"
  | "name-reserved"
  | "disk-full"
  | "permission-denied"
  | "image-not-found"
  | "missing-layer"
  | "wrong-platform"
  | "unauthorized"
  | "rate-limited"
  | "untrusted-certificate"
  | "registry-unreachable"
  | "timeout"
  | "unknown";

export type SandboxCause =
  | "addresses-exhausted"
  | "network-plugin"
  | "name-reserved"
  | "runtime-timeout"
  | "pause-image"
  | "memory-limit-too-low"
  | "invalid-spec"
  | "dynamic-resources"
  | "unknown";

export interface ContainerOutcome {
  name: string;
  state: "waiting" | "running" | "terminated";
  reason?: string;
  exitCode?: number;
}

/**
 * Who can mend it. `step`: the step's own code or data. `definition`: the run's spec, or an object that it names.
 * `resources`: a request, a limit or a quota. `infrastructure`: the cluster or the engine, so that a retry may pass.
 * `cancelled`: someone stopped or paused it.
 */
export const CAUSE_CLASSES = ["step", "definition", "resources", "infrastructure", "cancelled"] as const;
export type CauseClass = (typeof CAUSE_CLASSES)[number];

/** The size that a fix names, with what it takes to tell whether a namespace admits it. */
export interface SizeToSet {
  resource: "memory" | "disk";
  /** A container's, or that of the whole pod. */
  field: "limit" | "request" | "pod-limit";
  bytes: number;
  /** As they are declared now. */
  requestBytes?: number;
  limitBytes?: number;
  /** The sums of the containers that run beside it. */
  others?: { requestBytes: number; limitBytes: number };
  /** For a pod's limit that is the sum of its containers', how many those are. */
  containers?: number;
}

/** A finding as the journal, reports and `status` hold it. Older ones have only `reason`, `message` and `container`. */
export interface StoredFinding {
  reason: Reason;
  /** `<reason>: <summary> <fix>` */
  message: string;
  /** What happened, and what to do about it. */
  summary?: string;
  fix?: string;
  class?: CauseClass;
  /** A word from the reason's own fixed vocabulary, such as a `SandboxCause`. */
  cause?: string;
  /** What it is about, such as an image or a volume. Pods with the same reason, cause and subject have one problem. */
  subject?: string;
  container?: string;
  /** For a finding about a container's memory limit: the limit that its fix names, or zero if it names none. */
  limitBytes?: number;
  size?: SizeToSet;
  /** For `PodDeletedWhileRunning`: each container's last known state. */
  containers?: ContainerOutcome[];
}
