import type { Finding, Reason } from "../../../../proto/findings.ts";
import { EVICTED_PREFIX, POD_REPORT_PREFIX, WORKFLOW_LABEL } from "../../../../proto/names.ts";
import type { PodReport } from "../../../../proto/report.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import { findingKey } from "../../../core/pod-state.ts";
import { type Call, TASK_RESULTS } from "../../../kube/call.ts";
import { ownTaskResultName, type TaskResult } from "./task-results.ts";

/** The requests that write one pod's part of our own task result. */

/** An object's annotations may not exceed 256 KiB. */
const MAX_REPORTS = 10;
const MAX_CLEARED = 10;

export interface StoredReport {
  report: PodReport;
  evictedFor?: Reason;
}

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
  { report, evictedFor }: StoredReport,
  { metadata }: TaskResult,
): Call {
  const own = POD_REPORT_PREFIX + pod.uid;
  const reports = Object.entries(metadata.annotations ?? {})
    .filter(([key]) => key.startsWith(POD_REPORT_PREFIX))
    .map(([key, text]) => ({ key, ...parseReport(text) }));
  const before = reports.find(({ key }) => key === own);
  const others = reports.filter(({ key }) => key !== own).sort((a, b) => a.time.localeCompare(b.time));
  const cleared = healed([...(before?.findings ?? []), ...(report.cleared ?? [])], report.findings);
  const annotations = {
    ...Object.fromEntries(others.slice(0, 1 - MAX_REPORTS).map(({ key }) => [key, null])),
    [own]: JSON.stringify({ ...report, cleared }),
    [EVICTED_PREFIX + pod.uid]: evictedFor ?? null,
  };
  const body = { metadata: { uid: metadata.uid, annotations }, message: report.message ?? null };
  const name = ownTaskResultName(pod);
  return { verb: "patch", resource: TASK_RESULTS, namespace: pod.namespace, name, body, metadataOnly: true };
}

/** The latest word of each finding that no longer stands. */
export function healed(earlier: readonly Finding[], prognosis: readonly Finding[]): Finding[] | undefined {
  const byKey = new Map(earlier.map((finding) => [findingKey(finding), finding]));
  for (const finding of prognosis) byKey.delete(findingKey(finding));
  return byKey.size > 0 ? [...byKey.values()].slice(-MAX_CLEARED) : undefined;
}

/** Anyone who may write task results may have edited it. */
function parseReport(text: string): { time: string; findings: Finding[] } {
  try {
    const { time, cleared = [], findings = [] }: PodReport = JSON.parse(text);
    return {
      time: String(time),
      findings: [...cleared, ...findings].filter(isFinding),
    };
  } catch {
    return { time: "", findings: [] };
  }
}

function isFinding(one: Finding | null): boolean {
  return [one?.reason, one?.message, one?.container ?? ""].every((field) => typeof field === "string");
}
