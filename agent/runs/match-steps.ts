import type { CoreV1Event } from "@kubernetes/client-node";
import { MINUTE, SECOND } from "../base/clock.ts";
import { timeOf } from "../base/time.ts";
import { stepOfPod } from "../engines/pod-steps.ts";
import { podGone } from "../model/causes/pod.ts";
import type { Step } from "../model/run.ts";
import type { StepEvidence } from "./assess-step.ts";
import type { Evidence } from "./evidence.ts";
import { isBlocking } from "./findings.ts";
import type { ReportedPod } from "./reported-pods.ts";

/** A report is stamped by its node, and a step by its controller. */
const CLOCK_SKEW_MS = 5 * SECOND;

/** Gives each step its pod and its report. Pods and reports that no step accounts for become steps of their own. */
export function matchSteps({
  run,
  pods,
  reports,
  podEvents,
  claimEvents,
  hasSucceeded,
  log,
}: Evidence): StepEvidence[] {
  const unclaimed = new Map(pods.map((pod) => [pod.snapshot.name, pod]));
  const unread = new Map(reports.map((report) => [report.uid, report]));
  const join = (step: Step): StepEvidence => {
    const pod = unclaimed.get(step.podName ?? "");
    const report = pod ? unread.get(pod.snapshot.uid) : [...unread.values()].findLast((each) => isLastWord(each, step));
    unclaimed.delete(step.podName ?? "");
    unread.delete(report?.uid ?? "");
    const isOwn = (event: CoreV1Event): boolean =>
      pod ? event.involvedObject.uid === pod.snapshot.uid : timeOf(event) >= (step.startedMs ?? 0) - SECOND;
    const name = pod?.snapshot.run?.step ?? step.name;
    const claims = (pod?.scheduling?.claims ?? step.claims)?.map((name) => ({ name, events: claimEvents(name) }));
    return { step: { ...step, name }, pod, report, claims, log, events: podEvents(step.podName ?? "").filter(isOwn) };
  };
  const known = run.steps.map(join);
  const excuse = run.phase === "succeeded" || run.phase === "failed" ? "tolerated" : undefined;
  const unlisted = [...unclaimed.values()].map((pod) => join({ ...stepOfPod(pod, pod.snapshot.name), excuse }));
  const current = [...known, ...unlisted];
  const gone = [...unread.values()].map((report, index, all): StepEvidence => {
    if (run.phase === "active" && index === all.length - 1 && isStandingIn(report, current)) {
      const startedMs = report.timeMs;
      return { step: { name: report.name, podName: report.name, phase: "pending", startedMs }, report, events: [] };
    }
    const isReplaced = current.length > 0 || index < all.length - 1 || run.phase === "active";
    const name = current.find(({ step }) => step.podName === report.name)?.step.name ?? report.name;
    const ended = { name, podName: report.name, endedMs: report.timeMs };
    const hasNamesake = current.some(({ step }) => step.podName === report.name);
    const step: Step =
      hasSucceeded(report) && !hasNamesake
        ? { ...ended, phase: "succeeded" }
        : { ...ended, phase: "failed", cause: podGone(), excuse: isReplaced ? "retried" : undefined };
    return { step, report, events: [] };
  });
  return [...current, ...gone];
}

/** Some runs name no pod. Where pods may not be read, one that an agent last saw held up is taken to be so still. */
function isStandingIn({ state, ended, findings }: ReportedPod, current: StepEvidence[]): boolean {
  const isBlocked = findings.some(isBlocking);
  const isUnseen = current.some(({ step }) => step.phase === "running" && !step.podName);
  return state === "unknown" && !ended && isBlocked && isUnseen;
}

/** Whether a deleted pod's report is about this attempt. An evicted pod's replacement may have its name. */
function isLastWord(report: ReportedPod, step: Step): boolean {
  if (report.name !== step.podName) return false;
  // A manual retry can start a step anew under its old pod's name.
  if (report.timeMs < (step.startedMs ?? 0) - CLOCK_SKEW_MS) return false;
  if (!report.ended) return true;
  return step.phase === "pending" || (step.phase === "failed" && (step.endedMs ?? 0) < report.timeMs + MINUTE);
}
