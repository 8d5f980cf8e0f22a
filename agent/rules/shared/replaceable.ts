import type { ObstacleCode } from "../../../proto/findings.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import { isEnded, isRunning } from "../../model/pod.ts";
import type { RuleInput } from "../../model/rule.ts";
import type { Blockage, Symptom } from "../../model/symptom.ts";

/** A pod that cannot start may be replaced only if the fault is the node's and none of its work has begun. */
export function replaceable({ pod }: RuleInput, isNodeFault: boolean): Pick<Symptom, "prognosis" | "spared"> {
  if (!isNodeFault) {
    return { spared: { code: "not-the-node", why: "nothing suggests that a new pod would do better" } };
  }
  const spared = workInProgress(pod, false);
  return spared ? { spared } : { prognosis: "may-start" };
}

/** It may be failed, whoever is at fault, if none of its work has begun. */
export function failable({ pod, engine }: RuleInput, isCertain: boolean): Blockage {
  return { isCertain, spared: workInProgress(pod, !!engine.withholdsStart?.(pod)) };
}

/** Whether an object or a key that the pod's spec names does not exist, which is so on every node. */
export function isMissingObject(code: ObstacleCode | undefined): boolean {
  return ["missing-secret", "missing-configmap", "missing-key", "missing-claim"].includes(code ?? "");
}

/** With `isWithheld`, a main container that runs is only waiting for its engine's signal to begin. */
function workInProgress(pod: PodSnapshot, isWithheld: boolean): Symptom["spared"] {
  const busy = pod.containers.find(
    (container) =>
      (container.role === "init" && isRunning(container)) ||
      (container.role === "main" && (isEnded(container) || (isRunning(container) && !isWithheld))),
  );
  if (pod.phase === "Pending" && !busy) return undefined;
  const why = busy ? `container "${busy.name}" has started its work` : "the pod has started its work";
  return { code: "work-in-progress", why };
}
