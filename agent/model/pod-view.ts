import type { Remedy } from "../../proto/decision.ts";
import type { ObstacleCode, Reason } from "../../proto/findings.ts";
import type { PodSnapshot } from "../../proto/snapshot.ts";
import type { EngineBehaviour } from "./engine.ts";

export interface Ending {
  reason: Reason;
  remedy: Remedy;
  status: "started" | "unsure" | "done";
  at: number;
  /** An attempt before this one that may have gone through. */
  earlier?: Ending;
}

/** The kubelet's latest failed attempt to pull or run a container. */
export interface FailedStart {
  /** The earliest that it can have failed. */
  at: number;
  obstacleCode?: ObstacleCode;
}

/** A pod's snapshot, and what following the pod over time has added to it. */
export interface PodView {
  pod: PodSnapshot;
  engine: EngineBehaviour;
  /** When a main container was last seen to start or end its work. Absent while none is at work. */
  workingSince?: number;
  /** Since when its status has looked like that of a dead pod. */
  stoppedAt?: number;
  /** When the grace period of its deletion was seen to be shortened. */
  graceCutAt?: number;
  /** By container, while the pod is Pending. */
  failedStarts?: Map<string, FailedStart>;
  /** It was deleted or disrupted before its work had ended. */
  interrupted: boolean;
  ending?: Ending;
  /** By container, why its latest call for a raise went unmet. */
  withheld?: Record<string, string>;
}
