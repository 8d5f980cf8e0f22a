import { EVICTED_PREFIX, POD_REPORT_PREFIX } from "../../../../proto/names.ts";
import type { FactObservation } from "../../../../proto/observation.ts";
import { clean } from "../../../base/text.ts";
import type { Api } from "../../../kube/api.ts";
import { isTransient } from "../../../kube/reply.ts";
import { parsePodReport } from "../../../model/parse-report.ts";
import type { PodState } from "../../core/pod-state.ts";
import type { Probe } from "../../sources/probe.ts";
import { getOwnTaskResult, isOurs, type TaskResult } from "./task-results.ts";

const MAX_EVICTIONS = 100;

/** Reads the step's evictions on all nodes from our task result. If that is forbidden, only this node's count. */
export function evictionsProbe(api: Api, observe: (observation: FactObservation) => void): Probe<"evictions"> {
  return {
    name: "evictions",
    perSecond: 5,
    async read({ pod, facts }: PodState): Promise<string[] | undefined> {
      if (!pod.argo?.nodeId) return [];
      const reply = await api.send<TaskResult>(getOwnTaskResult(pod));
      if (!reply.ok) return isTransient(reply) ? undefined : [];
      const annotations = isOurs(reply.body, pod) ? (reply.body.metadata.annotations ?? {}) : {};
      const { current, earlier } = evictionsIn(annotations, pod.uid);
      if (earlier.length !== (facts.earlierEvictions?.value.length ?? 0)) {
        observe({ kind: "fact", uid: pod.uid, name: "earlierEvictions", value: earlier });
      }
      return current;
    },
  };
}

/**
 * `argo retry` reuses a step's node id. But a step has one pod at a time, so another pod that has a report and was not
 * evicted has ended the step, and the evictions before it belong to an earlier run. A Pending pod that someone else
 * deletes counts too, since nothing tells that from `argo terminate`. The agent's own evictions never renew a budget.
 */
export function evictionsIn(
  annotations: Record<string, string>,
  ownUid: string,
): { current: string[]; earlier: string[] } {
  const uidsAfter = (prefix: string): string[] =>
    Object.keys(annotations).flatMap((key) => (key.startsWith(prefix) ? key.slice(prefix.length) : []));
  const timeOf = (uid: string): string => parsePodReport(annotations[POD_REPORT_PREFIX + uid])?.time ?? "";
  const evicted = uidsAfter(EVICTED_PREFIX);
  const enders = uidsAfter(POD_REPORT_PREFIX).filter((uid) => uid !== ownUid && !evicted.includes(uid));
  const endedAt = enders.map(timeOf).sort().at(-1) ?? "";
  const those = (isEarlier: boolean): string[] =>
    evicted
      .filter((uid) => timeOf(uid) < endedAt === isEarlier)
      .slice(0, MAX_EVICTIONS)
      .map((uid) => clean(uid));
  return { current: those(false), earlier: those(true) };
}
