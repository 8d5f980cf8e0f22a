/** Why a container's memory limit was not raised as far as the agent asked. */
export type ResizeRefusal =
  | "deferred"
  | "infeasible"
  | "quota"
  | "limit-range"
  | "init-container"
  | "cannot-resize"
  | "unsupported"
  | "forbidden"
  | "kueue";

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
  /** It has stopped growing, so it earns no raise. */
  isFlat?: true;
  /** How long it must stop growing to count as flat. */
  settlesInMs?: number;
}

/**
 * What has become of a raise, once its container has stopped growing. `unused`: the container fits its declared limit.
 * `cached`: it would, but for its page cache. `filled`: it stays just short of the raised limit.
 */
export interface Loan {
  state: "unused" | "cached" | "filled";
  /** The most that it has held under this limit. */
  peakBytes: number;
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
  /** The agent itself refused the latest request, and sent nothing. */
  isUnsent?: true;
  /** That of the reading which led to the latest raise. */
  settlesInMs?: number;
  /** The id of the container's previous run at the latest raise. Any other shows a restart under the raised limit. */
  previousId?: string;
  /** The latest request gives a raise back. */
  isReturn?: true;
  /**
   * The raises that the agent has given back, or tried to: how many, their highest limit, and the most that the
   * container held under them. `keepsLimit`: the cluster lowers no limit.
   */
  returned?: { count: number; limitBytes: number; peakBytes: number; keepsLimit?: true };
}
