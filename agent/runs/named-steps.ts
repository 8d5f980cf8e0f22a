import type { CoreV1Event } from "@kubernetes/client-node";
import type { NamedRun } from "../../proto/engines.ts";
import { EVENT_RUN_ANNOTATION, USAGE_ANNOTATION } from "../../proto/names.ts";
import type { PodUsage } from "../../proto/usage.ts";
import { SECOND } from "../base/clock.ts";
import { timeOf } from "../base/time.ts";
import { endOfPod, phaseOfPod } from "../engines/pod-steps.ts";
import { parseNamedRun, parsePodUsage } from "../model/parse-usage.ts";
import type { RunPod, Step } from "../model/run.ts";
import { effectOf } from "./findings.ts";
import { GONE } from "./match-steps.ts";
import type { ReportedPod } from "./reported-pods.ts";

/** One of our Events about a pod of a named run. Most engines delete a finished pod, and these are all that is left. */
export interface Trace {
  event: CoreV1Event;
  run: NamedRun;
  usage?: PodUsage;
  /** The pod had begun by then. */
  beganMs: number;
}

export function traceOf(event: CoreV1Event): Trace | undefined {
  const annotations = event.metadata.annotations ?? {};
  const usage = parsePodUsage(annotations[USAGE_ANNOTATION]);
  const run = usage?.run ?? parseNamedRun(annotations[EVENT_RUN_ANNOTATION]);
  const ranSeconds = Math.max(0, ...(usage?.containers ?? []).map(({ seconds = 0 }) => seconds));
  return run && { event, run, usage, beganMs: timeOf(event) - ranSeconds * SECOND };
}

/** `unknown` has the UIDs of the pods that are gone with no sign of how they ended. */
export function stepsOfNamedRun(
  pods: RunPod[],
  traces: Trace[],
  reports: ReportedPod[],
): { steps: Step[]; unknown: Set<string> } {
  const tracesByUid = Map.groupBy(traces, ({ event }) => event.involvedObject.uid ?? "");
  for (const { snapshot } of pods) tracesByUid.delete(snapshot.uid);
  const reportsByUid = new Map(reports.map((report) => [report.uid, report]));
  const gone = [...tracesByUid].map(([uid, own]) => ({ uid, step: stepOfGone(own, reportsByUid.get(uid)) }));
  // A pod that is there goes first, since a deleted one may have had its name.
  const steps = [...pods.map(stepOfPod), ...gone.flatMap(({ step }) => step ?? [])];
  for (const namesakes of Map.groupBy(steps, ({ name }) => name).values()) markAttempts(namesakes);
  return { steps, unknown: new Set(gone.flatMap(({ uid, step }) => (step ? [] : uid))) };
}

function stepOfPod(pod: RunPod): Step {
  const { run, owner, name, declared } = pod.snapshot;
  const times = { startedMs: pod.createdMs, endedMs: endOfPod(pod) };
  return {
    name: run?.step ?? (declared ? name : (owner?.name ?? name)),
    phase: phaseOfPod(pod),
    podName: name,
    ...times,
  };
}

/** CI runners delete a pod while its containers run, whatever became of the job, so a deletion alone is no failure. */
function stepOfGone(traces: Trace[], report: ReportedPod | undefined): Step | undefined {
  const { run, event } = traces[0] as Trace;
  const usage = traces.find((trace) => trace.usage)?.usage;
  const podName = event.involvedObject.name;
  const step = {
    name: run.step ?? usage?.owner?.name ?? podName ?? "",
    podName,
    startedMs: Math.min(...traces.map(({ beganMs }) => beganMs)),
  };
  const endedMs = Math.max(...traces.map((trace) => timeOf(trace.event)));
  if (usage?.succeeded) return { ...step, endedMs, phase: "succeeded" };
  if (usage?.exit) return { ...step, endedMs, phase: "failed", exit: usage.exit };
  if (!report?.findings.some(({ reason }) => effectOf({ reason, summary: "" }))) return undefined;
  const mayBeThere = report.state === "unknown" && !usage;
  return mayBeThere ? { ...step, phase: "pending" } : { ...step, endedMs, phase: "failed", cause: GONE };
}

/** Pods of one step that overlap are no retries: an executor's pod may start the pod that does the work. */
function markAttempts(steps: Step[]): void {
  const ordered = steps.toSorted((a, b) => (a.startedMs ?? 0) - (b.startedMs ?? 0));
  const last = ordered.at(-1);
  const follows = (later: Step | undefined, earlier: Step): boolean =>
    !!later && later !== earlier && (later.startedMs ?? 0) >= (earlier.endedMs ?? Infinity) - SECOND;
  const isSeries = ordered.length > 1 && ordered.every((step, n) => step === last || follows(ordered[n + 1], step));
  for (const [index, step] of ordered.entries()) {
    if (isSeries) step.attempt = index + 1;
    if (step.phase === "failed" && follows(last, step)) step.excuse = "retried";
  }
}
