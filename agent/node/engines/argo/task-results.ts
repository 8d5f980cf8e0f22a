import type { V1ObjectMeta } from "@kubernetes/client-node";
import { TASK_RESULT_SUFFIX, WORKFLOW_LABEL } from "../../../../proto/names.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import { ARGO_WORKFLOW_LABEL, TASK_RESULTS } from "../../../engines/argo/resources.ts";
import type { Call } from "../../../kube/call.ts";

export interface TaskResult {
  metadata: V1ObjectMeta;
  progress?: string;
}

export function ownTaskResultName(pod: PodSnapshot): string {
  return `${pod.argo?.nodeId}${TASK_RESULT_SUFFIX}`;
}

export function getOwnTaskResult(pod: PodSnapshot): Call {
  return {
    verb: "get",
    resource: TASK_RESULTS,
    namespace: pod.namespace,
    name: ownTaskResultName(pod),
    metadataOnly: true,
  };
}

/** The name alone may belong to an earlier Workflow of the same name, or to another Workflow's step. */
export function isOurs({ metadata }: TaskResult, { owner }: PodSnapshot): boolean {
  const { labels = {}, ownerReferences = [] } = metadata;
  return (
    WORKFLOW_LABEL in labels &&
    !(ARGO_WORKFLOW_LABEL in labels) &&
    ownerReferences.some(({ uid }) => uid === owner?.uid)
  );
}

/** Up to Argo 3.5.1 the pod owns it, and later the Workflow. */
export function isExecutors({ metadata }: TaskResult, pod: PodSnapshot): boolean {
  const { labels = {}, ownerReferences = [] } = metadata;
  const isOwned = ownerReferences.some(({ uid }) => uid === pod.owner?.uid || uid === pod.uid);
  return isOwned && labels[ARGO_WORKFLOW_LABEL] === pod.owner?.name;
}

/** The executor sets this label when it starts, and changes it as its last act. */
export function isUnfinished({ metadata }: TaskResult): boolean {
  return metadata.labels?.["workflows.argoproj.io/report-outputs-completed"] === "false";
}
