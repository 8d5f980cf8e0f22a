import type { PodSnapshot } from "../../proto/snapshot.ts";
import type { AwaitedExit, Engine } from "../core/engine.ts";
import { isLive } from "../core/pod.ts";
import { argo } from "./argo/remedy.ts";
import { job } from "./job/failure-policy.ts";
import { labelled } from "./labelled/index.ts";
import { tekton } from "./tekton/attempt.ts";

/** A pod belongs to the first that claims it. */
export const ENGINES: readonly Engine[] = [argo, tekton, job, labelled];

export function engineOf(pod: PodSnapshot): Engine {
  return ENGINES.find((engine) => engine.name === pod.engine) ?? labelled;
}

export function awaitedExits(pod: PodSnapshot): AwaitedExit[] {
  return isLive(pod) && !pod.paused ? (engineOf(pod).awaitedExits?.(pod) ?? []) : [];
}
