import type { CoreV1Event } from "@kubernetes/client-node";
import type { Decision, Remedy } from "../../proto/decision.ts";
import type { Finding } from "../../proto/findings.ts";
import {
  EVENT_DETAILS_ANNOTATION,
  EVENT_KIND_ANNOTATION,
  EVENT_POD_ANNOTATION,
  EVENT_POD_UID_ANNOTATION,
  FINDING_ANNOTATION,
  POD_REPORT_PREFIX,
} from "../../proto/names.ts";
import type { EventDetails } from "../../proto/report.ts";
import { msOf, timeOf } from "../base/time.ts";
import { describeDecision } from "../model/describe-decision.ts";
import { parseEventDetails, parsePodReport } from "../model/parse-report.ts";
import type { RunObject, RunPod } from "../model/run.ts";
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

export function fromReports(pods: RunPod[], results: RunObject[]): ReportedState[] {
  const kept = results.flatMap(({ metadata }) =>
    Object.entries(metadata?.annotations ?? {}).flatMap(([key, text]) =>
      key.startsWith(POD_REPORT_PREFIX) ? fromReport(text, key.slice(POD_REPORT_PREFIX.length)) : [],
    ),
  );
  return [
    ...kept,
    ...pods.flatMap(({ annotations, snapshot }) => fromReport(annotations[FINDING_ANNOTATION], snapshot.uid)),
  ];
}

/** A copy of a pod carries the original's annotation, which then names another UID. */
function fromReport(text: string | undefined, uid: string | undefined): ReportedState[] {
  const report = parsePodReport(text);
  if (!report || report.uid !== uid) return [];
  const { pod, node, time, findings, cleared = [], ended } = report;
  const decision = ended && report.decision?.verdict !== "act" ? undefined : report.decision;
  const action = decision ? describeDecision(decision) : ended && `${ended} the pod`;
  const timeMs = msOf(time) ?? 0;
  return [{ uid, pod, node, timeMs, findings, cleared, decision, action, remedy: ended, isEnded: !!ended }];
}

/** Events are all that is left of a deleted pod whose engine keeps no reports. */
export function fromEvents(events: CoreV1Event[]): ReportedState[] {
  const byPod = new Map<string, ReportedState>();
  for (const event of events.toSorted(byTime)) {
    const annotations = event.metadata.annotations ?? {};
    const uid = annotations[EVENT_POD_UID_ANNOTATION];
    const pod = annotations[EVENT_POD_ANNOTATION];
    if (!uid || !pod) continue;
    const reported = byPod.get(uid) ?? { uid, pod, timeMs: 0, findings: [], cleared: [], isEnded: false };
    byPod.set(uid, reported);
    reported.node = event.source?.host;
    reported.timeMs = timeOf(event);
    apply(reported, annotations[EVENT_KIND_ANNOTATION], contentOf(event));
  }
  return [...byPod.values()];
}

/** An Event on a pod's owner has the pod's name added to its message. */
export function contentOf({
  reason = "",
  message = "",
  metadata: { annotations = {} },
}: CoreV1Event): Finding & EventDetails {
  const suffix = ` (pod ${annotations[EVENT_POD_ANNOTATION]})`;
  const said = { reason, message: message.endsWith(suffix) ? message.slice(0, -suffix.length) : message };
  return {
    ...said,
    ...(parseEventDetails(annotations[EVENT_DETAILS_ANNOTATION]) ?? releasedDetails(withoutReason(said))),
  };
}

function apply(
  reported: ReportedState,
  kind: string | undefined,
  { decision, replaced, ...finding }: Finding & EventDetails,
): void {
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
    reported.action = decision ? describeDecision(decision) : withoutReason(finding);
    reported.remedy = decision?.verdict === "act" ? decision.remedy : undefined;
    reported.isEnded = kind === "acted";
  }
}

export function withoutReason({ reason, message }: Finding): string {
  return message.startsWith(`${reason}: `) ? message.slice(reason.length + 2) : message;
}

/** Timestamps are only to the second, so the resourceVersion breaks a tie. */
export function byTime(a: CoreV1Event, b: CoreV1Event): number {
  return timeOf(a) - timeOf(b) || Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion) || 0;
}
