import type { CoreV1Event } from "@kubernetes/client-node";
import * as v from "valibot";
import type { Decision } from "../../../proto/decision.ts";
import {
  EVENT_KIND_ANNOTATION,
  EVENT_POD_ANNOTATION,
  EVENT_POD_UID_ANNOTATION,
  FINDING_ANNOTATION,
  POD_REPORT_PREFIX,
} from "../../../proto/names.ts";
import { describeDecision } from "../../core/describe-decision.ts";
import { timeOf } from "../../kube/event-time.ts";
import type { Evidence } from "./gather.ts";

export interface ReportedFinding {
  reason: string;
  message: string;
}

/** What one source says of one pod. */
export interface ReportedState {
  uid: string;
  pod: string;
  node?: string;
  timeMs: number;
  findings: ReportedFinding[];
  cleared: ReportedFinding[];
  /** What was decided, in words. */
  action?: string;
  /** Whether that is only to wait. */
  isWaiting?: boolean;
  isEnded: boolean;
}

const said = v.array(v.object({ reason: v.string(), message: v.string() }));
const remedy = v.optional(v.picklist(["evict", "fail"]));
// Whoever may write a pod may write its annotation, so nothing about its form is taken on trust.
const reportSchema = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    node: v.string(),
    pod: v.string(),
    uid: v.string(),
    time: v.string(),
    findings: said,
    cleared: v.optional(said, []),
    decision: v.optional(v.object({ verdict: v.picklist(["act", "wait", "refuse"]), why: v.string(), remedy })),
    ended: remedy,
  }),
);

export function fromReports({ pods, results }: Evidence): ReportedState[] {
  const kept = results.flatMap(({ metadata }) =>
    Object.entries(metadata?.annotations ?? {}).flatMap(([key, text]) =>
      key.startsWith(POD_REPORT_PREFIX) ? parseReport(text, key.slice(POD_REPORT_PREFIX.length)) : [],
    ),
  );
  return [
    ...kept,
    ...pods.flatMap(({ metadata }) => parseReport(metadata?.annotations?.[FINDING_ANNOTATION], metadata?.uid)),
  ];
}

/** A copy of a pod carries the original's annotation, and so another UID. */
function parseReport(text: string | undefined, uid: string | undefined): ReportedState[] {
  const parsed = v.safeParse(reportSchema, text);
  if (!parsed.success || parsed.output.uid !== uid) return [];
  const { pod, node, time, findings, cleared, decision, ended } = parsed.output;
  const decided = decision && describeDecision(decision as Decision);
  const action = ended && decision?.verdict !== "act" ? `${ended} the pod` : decided;
  const isEnded = ended !== undefined;
  const isWaiting = !isEnded && decision?.verdict === "wait";
  return [{ uid, pod, node, timeMs: Date.parse(time) || 0, findings, cleared, action, isWaiting, isEnded }];
}

/** Events are all that is left of a deleted pod that has no task result. */
export function fromEvents({ events }: Evidence): ReportedState[] {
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
    const suffix = ` (pod ${pod})`;
    const { reason = "", message = "" } = event;
    hear(reported, annotations[EVENT_KIND_ANNOTATION], {
      reason,
      message: message.endsWith(suffix) ? message.slice(0, -suffix.length) : message,
    });
  }
  return [...byPod.values()];
}

function hear(reported: ReportedState, kind: string | undefined, { reason, message }: ReportedFinding): void {
  const container = containerOf(message);
  const isOther = (finding: ReportedFinding): boolean =>
    finding.reason !== reason || (container !== undefined && (containerOf(finding.message) ?? container) !== container);
  if (kind === "found") {
    reported.findings = [...reported.findings.filter(isOther), { reason, message }];
    reported.cleared = reported.cleared.filter(isOther);
  } else if (kind === "cleared") {
    reported.cleared.push(...reported.findings.filter((finding) => !isOther(finding)));
    reported.findings = reported.findings.filter(isOther);
    if (reported.findings.length === 0 && !reported.isEnded) reported.action = undefined;
  } else if (kind === "acted" || kind === "refused") {
    reported.action = message.replace(`${reason}: `, "");
    reported.isEnded = kind === "acted";
  }
}

/** Only its words tell an Event that revises a finding from one about another container. */
function containerOf(message: string): string | undefined {
  return /container "([^"]+)"/.exec(message)?.[1];
}

/** Timestamps are to the second. One server's versions count up. */
export function byTime(a: CoreV1Event, b: CoreV1Event): number {
  return timeOf(a) - timeOf(b) || Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion) || 0;
}
