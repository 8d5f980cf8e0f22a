import { isRunning } from "../../core/pod.ts";
import type { RuleInput } from "../../core/rule.ts";
import type { Symptom } from "../../core/symptom.ts";

/** A pod that cannot start may be replaced only if the fault is the node's and none of its work has begun. */
export function replaceable({ pod }: RuleInput, isNodeFault: boolean): Pick<Symptom, "prognosis" | "spared"> {
  if (!isNodeFault) {
    return { spared: { code: "not-the-node", why: "nothing suggests that a new pod would do better" } };
  }
  const busy = pod.containers.find(
    (container) =>
      (container.role === "init" && isRunning(container)) ||
      (container.role === "main" && container.state !== "waiting"),
  );
  if (pod.phase === "Pending" && !busy) return { prognosis: "may-start" };
  const why = busy ? `container "${busy.name}" has started its work` : "the pod has started its work";
  return { spared: { code: "work-in-progress", why } };
}
