import type { ContainerSnapshot } from "../../../proto/snapshot.ts";
import { isLive, isRunning, withRole } from "../../model/pod.ts";
import type { PodView } from "../../model/pod-view.ts";

/** The containers that should be at work now: an init container, or else the main ones. */
export function expectedAtWork({ pod, engine, workingSince }: PodView): ContainerSnapshot[] {
  if (!isLive(pod) || pod.paused) return [];
  const init = withRole(pod, "init").filter(isRunning);
  if (init.length > 0) return init;
  return workingSince === undefined || engine.mayIdle?.(pod) ? [] : withRole(pod, "main").filter(isRunning);
}
