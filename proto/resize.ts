/** Why a container's memory limit was not raised as far as the agent asked. */
export type ResizeRefusal =
  "deferred" | "infeasible" | "quota" | "limit-range" | "init-container" | "cannot-resize" | "forbidden";

export interface MemorySizes {
  limitBytes: number;
  requestBytes: number;
}

/** A container whose memory that cannot be reclaimed is close to its limit, or climbs towards it fast. */
export interface NearLimit {
  heldBytes: number;
  /** The limit in its cgroup. */
  limitBytes: number;
  bytesPerSecond: number;
}

/** What the agent has asked for one container. */
export interface Resize {
  /** As its author wrote them. */
  declared: MemorySizes;
  /** The limit that was in force before the latest request, and the one asked for. They are equal for a withdrawal. */
  fromBytes: number;
  toBytes: number;
  /** What the container held then. */
  heldBytes: number;
  /** The API server's answer. `taken` does not yet mean that the kubelet has room. */
  answer?: "taken" | "refused" | "unsure";
  refusal?: ResizeRefusal;
  /** The latest limits that may have reached the pod's spec. Any other is somebody else's. */
  askedBytes: number[];
  /** How often the latest raise has been made smaller. */
  cuts: number;
  /** Attempts in a row that gained nothing. */
  failures: number;
}
