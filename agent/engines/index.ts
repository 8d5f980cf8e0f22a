import type { PodSnapshot } from "../../proto/snapshot.ts";
import { isLive } from "../node/pod.ts";
import { argo } from "./argo.ts";
import type { AwaitedExit, Engine } from "./engine.ts";
import { job } from "./job.ts";
import { labelled } from "./labelled.ts";
import { tekton } from "./tekton.ts";

/** A pod belongs to the first that claims it. */
export const ENGINES: readonly Engine[] = [argo, tekton, job, labelled];

export function engineOf(pod: PodSnapshot): Engine {
  return ENGINES.find((engine) => engine.name === pod.engine) ?? labelled;
}

export function awaitedExits(pod: PodSnapshot): AwaitedExit[] {
  return isLive(pod) && !pod.paused ? (engineOf(pod).awaitedExits?.(pod) ?? []) : [];
}
