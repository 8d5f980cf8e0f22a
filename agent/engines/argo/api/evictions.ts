import { EVICTED_PREFIX } from "../../../../proto/names.ts";
import { clean } from "../../../base/text.ts";
import type { PodState } from "../../../core/pod-state.ts";
import type { Api } from "../../../kube/api.ts";
import { isTransient } from "../../../kube/reply.ts";
import type { Probe } from "../../../sources/probe.ts";
import { getOwnTaskResult, isOurs, type TaskResult } from "./task-results.ts";

/** Reads the step's evictions on all nodes from our task result. If that is forbidden, only this node's count. */
export function evictionsProbe(api: Api): Probe<"evictions"> {
  return {
    name: "evictions",
    perSecond: 5,
    async read({ pod }: PodState): Promise<string[] | undefined> {
      if (!pod.argo?.nodeId) return [];
      const reply = await api.send<TaskResult>(getOwnTaskResult(pod));
      if (!reply.ok) return isTransient(reply) ? undefined : [];
      const keys = isOurs(reply.body, pod) ? Object.keys(reply.body.metadata.annotations ?? {}) : [];
      const marks = keys.filter((key) => key.startsWith(EVICTED_PREFIX)).slice(0, 100);
      return marks.map((key) => clean(key.slice(EVICTED_PREFIX.length)));
    },
  };
}
