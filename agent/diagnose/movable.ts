import { isRunning } from "../node/pod.ts";
import type { Suspicion } from "../node/pod-state.ts";
import type { Subject } from "./rule.ts";

/** Whether replacing a pod that cannot start might help, and would lose nothing. */
export function movable({ pod }: Subject, isTheNodes: boolean): Pick<Suspicion, "standing" | "spared"> {
  if (!isTheNodes) {
    return { spared: { code: "not-the-node", why: "nothing shows that a new pod would fare any better" } };
  }
  const busy = pod.containers.find(
    (container) =>
      (container.role === "init" && isRunning(container)) ||
      (container.role === "main" && container.state !== "waiting"),
  );
  if (pod.phase === "Pending" && !busy) return { standing: "may-heal" };
  const why = busy ? `container "${busy.name}" has started its work` : "the pod has started its work";
  return { spared: { code: "work-in-progress", why } };
}
