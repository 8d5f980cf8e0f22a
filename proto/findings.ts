/** Gravest first: where one line must stand for a pod, it is the first of these that holds. */
export const REASONS = [
  "InitContainerOOMKilled",
  "SandboxLost",
  "SupersededAttempt",
  "SandboxFailed",
  "ContainerOOMKilled",
  "VolumeStuck",
  "ImagePullFailed",
  "ContainerNotStarted",
  "ExecutorHung",
  "SidecarOutlivesStep",
  "StuckTerminating",
  "PodDeletedWhileRunning",
  "ProcessOOMKilled",
  "ProgressStalled",
  "ProgressInvalid",
  "ExecutorSkew",
  "PodMetadataMissing",
  "NodeUnhealthy",
] as const;

export type Reason = (typeof REASONS)[number];

export type SandboxCause =
  | "addresses-exhausted"
  | "network-plugin"
  | "name-reserved"
  | "runtime-timeout"
  | "pause-image"
  | "memory-limit-too-low"
  | "invalid-spec"
  | "unknown";

export interface ContainerOutcome {
  name: string;
  state: "waiting" | "running" | "terminated";
  reason?: string;
  exitCode?: number;
}

export interface Finding {
  reason: Reason;
  /** Starts with the reason, then says what happened and what to do. */
  message: string;
  /** A word from the reason's own fixed vocabulary, such as a `SandboxCause`. */
  cause?: string;
  container?: string;
  /** For `PodDeletedWhileRunning`: each container's last known state. */
  containers?: ContainerOutcome[];
}
