import type { CoreV1Event } from "@kubernetes/client-node";
import type { Decision, Remedy } from "../../proto/decision.ts";
import type { StoredFinding } from "../../proto/findings.ts";
import {
  COMPONENT,
  EVENT_DETAILS_ANNOTATION,
  EVENT_KIND_ANNOTATION,
  EVENT_POD_ANNOTATION,
  EVENT_POD_UID_ANNOTATION,
  FINDING_ANNOTATION,
  POD_REPORT_PREFIX,
  USAGE_REASON,
} from "../../proto/names.ts";
import type { EventDetails } from "../../proto/report.ts";
import { msOf, timeOf } from "../base/time.ts";
import { describeDecision } from "../model/describe-decision.ts";
import type { Finding } from "../model/finding.ts";
import { parseEventDetails, parsePodReport } from "../model/parse-report.ts";
import type { RunObject, RunPod } from "../model/run.ts";
import { fromStored } from "./findings.ts";
import { releasedDetails } from "./released-format.ts";

/** What one report, or one series of Events, says of a pod. */
export interface ReportedState {
  uid: string;
  pod: string;
  node?: string;
  timeMs: number;
  findings: Finding[];
  cleared: Finding[];
  decision?: Decision;
  /** What was decided, in words. */
  action?: string;
  remedy?: Remedy;
  isEnded: boolean;
}

export function fromKeptReports({ metadata }: RunObject): ReportedState[] {
  return Object.entries(metadata?.annotations ?? {}).flatMap(([key, text]) =>
    key.startsWith(POD_REPORT_PREFIX) ? fromReport(text, key.slice(POD_REPORT_PREFIX.length)) : [],
  );
}

export function fromAnnotation({ annotations, snapshot }: RunPod): ReportedState[] {
  return fromReport(annotations[FINDING_ANNOTATION], snapshot.uid);
}

/** A copy of a pod carries the original's annotation, which then names another UID. */
function fromReport(text: string | undefined, uid: string | undefined): ReportedState[] {
  const report = parsePodReport(text);
  if (!report || report.uid !== uid) return [];
  const { pod, node, time, ended } = report;
  const [findings, cleared] = [report.findings.map(fromStored), (report.cleared ?? []).map(fromStored)];
  const decision = ended && report.decision?.verdict !== "act" ? undefined : report.decision;
  const action = decision ? describeDecision(decision) : ended && `${ended} the pod`;
  const timeMs = msOf(time) ?? 0;
  return [{ uid, pod, node, timeMs, findings, cleared, decision, action, remedy: ended, isEnded: !!ended }];
}

/** Events are all that is left of a deleted pod whose engine keeps no reports. */
export function fromEvents(events: CoreV1Event[]): ReportedState[] {
  const byPod = new Map<string, ReportedState>();
  for (const event of events.filter((each) => isOurs(each) && !isUsage(each)).sort(byTime)) {
    const annotations = event.metadata.annotations ?? {};
    const uid = annotations[EVENT_POD_UID_ANNOTATION];
    const pod = annotations[EVENT_POD_ANNOTATION];
    if (!uid || !pod) continue;
    const reported = byPod.getOrInsert(uid, { uid, pod, timeMs: 0, findings: [], cleared: [], isEnded: false });
    reported.node = event.source?.host;
    reported.timeMs = timeOf(event);
    apply(reported, annotations[EVENT_KIND_ANNOTATION], contentOf(event));
  }
  return [...byPod.values()];
}

export function isOurs(event: CoreV1Event): boolean {
  return event.source?.component === COMPONENT;
}

export function isUsage(event: CoreV1Event): boolean {
  return isOurs(event) && event.reason === USAGE_REASON;
}

function contentOf({ reason = "", message = "", metadata }: CoreV1Event): StoredFinding & EventDetails {
  const details = parseEventDetails(metadata.annotations?.[EVENT_DETAILS_ANNOTATION]);
  return { reason, message, ...(details ?? releasedDetails({ reason, message })) };
}

function apply(
  reported: ReportedState,
  kind: string | undefined,
  { decision, replaced, ...stored }: StoredFinding & EventDetails,
): void {
  const finding = fromStored(stored);
  const { reason, container } = finding;
  const isOther = (other: Finding): boolean =>
    other.reason !== reason || (container !== undefined && (other.container ?? container) !== container);
  if (kind === "found") {
    reported.findings = [...reported.findings.filter(isOther), finding];
    reported.cleared = reported.cleared.filter(isOther);
  } else if (kind === "cleared") {
    if (!replaced) reported.cleared.push(...reported.findings.filter((other) => !isOther(other)));
    reported.findings = reported.findings.filter(isOther);
    if (reported.findings.length === 0 && !reported.isEnded) reported.action = undefined;
  } else if (kind === "acted" || kind === "refused") {
    reported.decision = decision;
    reported.action = decision ? describeDecision(decision) : finding.summary;
    reported.remedy = decision?.verdict === "act" ? decision.remedy : undefined;
    reported.isEnded = kind === "acted";
  }
}

/** Timestamps are only to the second, so the resourceVersion breaks a tie. */
function byTime(a: CoreV1Event, b: CoreV1Event): number {
  return timeOf(a) - timeOf(b) || Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion) || 0;
}

/** The finding that stands on a node, by the latest of its Events. */
export function fromNodeEvents(events: CoreV1Event[]): { finding: Finding; timeMs: number } | undefined {
  const event = events.filter(isOurs).sort(byTime).at(-1);
  if (event?.metadata.annotations?.[EVENT_KIND_ANNOTATION] !== "found") return undefined;
  return { finding: fromStored(contentOf(event)), timeMs: timeOf(event) };
}
