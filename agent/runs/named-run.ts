import type { CoreV1Event } from "@kubernetes/client-node";
import type { NamedRun } from "../../proto/engines.ts";
import { EVENT_RUN_ANNOTATION, USAGE_ANNOTATION } from "../../proto/names.ts";
import type { PodUsage } from "../../proto/usage.ts";
import { SECOND } from "../base/clock.ts";
import { timeOf } from "../base/time.ts";
import { isRunNamed } from "../engines/declared/run-name.ts";
import { stepOfPod } from "../engines/pod-steps.ts";
import { podGone } from "../model/causes/pod.ts";
import { parseNamedRun, parsePodUsage } from "../model/parse-usage.ts";
import type { RunPod, Step } from "../model/run.ts";
import { affectsVerdict } from "./findings.ts";
import type { ReportedPod } from "./reported-pods.ts";
import type { Target } from "./target.ts";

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
  const steps = [...pods.map((pod) => stepOfPod(pod, nameStep(pod))), ...gone.flatMap(({ step }) => step ?? [])];
  for (const namesakes of Map.groupBy(steps, ({ name }) => name).values()) markAttempts(namesakes);
  return { steps, unknown: new Set(gone.flatMap(({ uid, step }) => (step ? [] : uid))) };
}

function nameStep({ snapshot: { run, owner, name, declared } }: RunPod): string {
  return run?.step ?? (declared ? name : (owner?.name ?? name));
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
  if (!report?.findings.some(affectsVerdict)) return undefined;
  const mayBeThere = report.state === "unknown" && !usage;
  return mayBeThere ? { ...step, phase: "pending" } : { ...step, endedMs, phase: "failed", cause: podGone() };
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

/** One pod of a named run, or what is left of it. */
export interface Member {
  run: NamedRun;
  atMs: number;
  template?: string;
  /** Absent where it is unknown who owned the pod. */
  ownership?: Pick<PodUsage, "owner">;
}

/** The named runs that a user's words fit, as a template's name fits many. The one that is meant comes first. */
export function namedRunsFitting({ engines, name }: Target, pods: RunPod[], traces: Trace[]): [Member, ...Member[]][] {
  const members = [
    ...pods.flatMap(({ snapshot: { run, names, owner }, createdMs }): Member[] =>
      run ? [{ run, atMs: createdMs, template: names?.template, ownership: { owner } }] : [],
    ),
    ...traces.map(
      ({ run, beganMs, usage }): Member => ({ run, atMs: beganMs, template: usage?.template, ownership: usage }),
    ),
  ];
  const isMeant = ({ run, template }: Member): boolean =>
    engines.some((engine) => engine.name === run.engine) &&
    (isRunNamed(run, name) || (template === name && template !== run.engine));
  const newestFirst = members.sort((a, b) => b.atMs - a.atMs);
  const runs = [...Map.groupBy(newestFirst, ({ run }) => `${run.engine}/${run.name}`).values()] as [Member][];
  const isExact = ([{ run }]: [Member]): number => Number(run.name === name);
  return runs.filter((own) => own.some(isMeant)).sort((a, b) => isExact(b) - isExact(a));
}
