import { EVICTED_PREFIX, POD_REPORT_PREFIX } from "../../../../proto/names.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import type { Next } from "../../../base/reconciler.ts";
import type { Call } from "../../../kube/call.ts";
import { isTransient, type Reply } from "../../../kube/reply.ts";
import { findingsOf } from "../../core/findings.ts";
import type { PodState } from "../../core/pod-state.ts";
import type { SinkContext } from "../../sinks/context.ts";
import { emptyReport } from "../../sinks/report-writer.ts";
import type { Reader } from "../../sources/source.ts";
import { oncePerPod } from "./once-per-pod.ts";
import { getOwnTaskResult, isOurs, type TaskResult } from "./task-results.ts";

/**
 * `argo retry` gets a fresh eviction budget because our task result has a report of the pod that ended the step. A pod
 * that fails with no finding has none, so this gives it an empty one, if earlier pods of its step were evicted.
 */
export function failedSteps(sinks: SinkContext): Reader {
  const hasFailed = ({ pod, endedAt }: PodState): boolean =>
    pod.phase === "Failed" && endedAt !== undefined && !!pod.argo?.nodeId;
  return oncePerPod(sinks, hasFailed, (state) => {
    const { pod, ending } = state;
    // Argo re-creates a pod that is deleted while Pending, so a deletion need not end the step.
    const isOwed = !ending && !pod.deletion && findingsOf(state).length === 0;
    return async () => (isOwed ? record(sinks, pod) : "done");
  });
}

async function record(sinks: SinkContext, pod: PodSnapshot): Promise<Next> {
  const send = (call: Call): Promise<Reply<TaskResult> | undefined> =>
    sinks.queue.submit<TaskResult>("event", () => call);
  const found = await send(getOwnTaskResult(pod));
  if (!found?.ok) return found && isTransient(found) ? "retry" : "done";
  const { annotations = {}, resourceVersion } = found.body.metadata;
  const key = POD_REPORT_PREFIX + pod.uid;
  const hasEvictions = Object.keys(annotations).some((name) => name.startsWith(EVICTED_PREFIX));
  if (!isOurs(found.body, pod) || !hasEvictions || key in annotations) return "done";
  // The resourceVersion keeps this from replacing a report of a finding that has come meanwhile.
  const body = { metadata: { resourceVersion, annotations: { [key]: JSON.stringify(emptyReport(sinks, pod)) } } };
  const reply = await send({ ...getOwnTaskResult(pod), verb: "patch", body });
  return reply?.ok === false && (isTransient(reply) || reply.status === 409) ? "retry" : "done";
}
