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

export interface Finding {
  reason: Reason;
  /** `<reason>: <summary> <fix>` */
  message: string;
  /** What happened, and what to do about it. Version 0.1.0 wrote only `message`. */
  summary?: string;
  fix?: string;
  /** A word from the reason's own fixed vocabulary, such as a `SandboxCause`. */
  cause?: string;
  container?: string;
  /** For `PodDeletedWhileRunning`: each container's last known state. */
  containers?: ContainerOutcome[];
}
