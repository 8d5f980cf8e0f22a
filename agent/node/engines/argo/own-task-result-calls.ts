import { EVICTED_PREFIX, POD_REPORT_PREFIX, WORKFLOW_LABEL } from "../../../../proto/names.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import { TASK_RESULTS } from "../../../engines/argo/resources.ts";
import type { Call } from "../../../kube/call.ts";
import { parsePodReport } from "../../../model/parse-report.ts";
import { clearedOf } from "../../core/findings.ts";
import type { StoredReport } from "../../sinks/stores.ts";
import { getOwnTaskResult, ownTaskResultName, type TaskResult } from "./task-results.ts";

/** The requests that write one pod's part of our own task result. */

/** An object's annotations may not exceed 256 KiB. */
const MAX_REPORTS = 10;

/** It has none of Argo's labels, so that Argo's controller never sees it. */
export function createOwnTaskResult(pod: PodSnapshot, { report, evictedFor }: StoredReport): Call {
  const { namespace, owner, uid } = pod;
  const metadata = {
    name: ownTaskResultName(pod),
    labels: { [WORKFLOW_LABEL]: owner?.name.slice(0, 63).replace(/[-.]+$/, "") },
    ownerReferences: [owner],
    annotations: { [POD_REPORT_PREFIX + uid]: JSON.stringify(report), [EVICTED_PREFIX + uid]: evictedFor },
  };
  const body = { apiVersion: TASK_RESULTS.apiVersion, kind: "WorkflowTaskResult", metadata, message: report.message };
  return { verb: "create", resource: TASK_RESULTS, namespace, body, metadataOnly: true };
}

export function patchOwnTaskResult(
  pod: PodSnapshot,
  { report, replaced = [], evictedFor }: StoredReport,
  { metadata }: TaskResult,
): Call {
  const own = POD_REPORT_PREFIX + pod.uid;
  const reports = Object.entries(metadata.annotations ?? {})
    .filter(([key]) => key.startsWith(POD_REPORT_PREFIX))
    .map(([key, text]) => ({ key, time: "", ...parsePodReport(text) }));
  const before = reports.find(({ key }) => key === own);
  const others = reports.filter(({ key }) => key !== own).sort((a, b) => a.time.localeCompare(b.time));
  const cleared = clearedOf(
    [...(before?.cleared ?? []), ...(before?.findings ?? []), ...(report.cleared ?? [])],
    [...report.findings, ...replaced],
  );
  const annotations = {
    ...Object.fromEntries(others.slice(0, 1 - MAX_REPORTS).map(({ key }) => [key, null])),
    [own]: JSON.stringify({ ...report, cleared }),
    [EVICTED_PREFIX + pod.uid]: evictedFor ?? null,
  };
  const body = { metadata: { uid: metadata.uid, annotations }, message: report.message ?? null };
  return { ...getOwnTaskResult(pod), verb: "patch", body };
}
