import { orUndefined } from "../../base/errors.ts";
import { type CauseName, isCause } from "../../model/causes/cause.ts";
import { type Course, type Period, period } from "../../model/course.ts";
import type { Finding } from "../../model/finding.ts";
import type { Phase } from "../../model/phase.ts";
import { hasEnded } from "../../model/run.ts";
import type { Answer, StepAnswer } from "../answer.ts";
import type { AssessedStep } from "../assess-step.ts";
import type { Judgement } from "../verdict.ts";
import { listGonePeriods } from "./gone-pod.ts";
import { dropIdleSaving, measure } from "./measure.ts";
import { listPodPeriods } from "./pod-periods.ts";
import type { Attempt, Placed } from "./schedule.ts";
import { Axis, addSeconds } from "./spans.ts";

/** The causes that say what a step with no pod, or a whole run, waits for. */
const WAITS: Partial<Record<CauseName, [Phase, string?]>> = {
  WaitingForLock: ["queue", "a lock"],
  ParallelismLimit: ["queue", "parallelism"],
  QuotaExceeded: ["queue", "a ResourceQuota"],
  RetryBackoff: ["backoff"],
  Suspended: ["suspended"],
  Resolving: ["controller", "resolving its definition"],
  NotStarted: ["controller"],
};

type FindUsage = (step: AssessedStep) => StepAnswer["usage"];
type StepTime = Pick<StepAnswer, "spans" | "fanOut" | "title">;

export interface TimedRun {
  timing?: Answer["timing"];
  timeStep(step: AssessedStep): StepTime;
}

/** Where the time of a run went, up to `endedMs`. */
export function timeRun(judgement: Judgement, endedMs: number | undefined, findUsage: FindUsage): TimedRun {
  const { evidence, steps, history } = judgement;
  const { run, id, createdMs } = evidence;
  // The engine's reader has vouched for no more of the status than a verdict needs.
  const course = orUndefined(() => run.readCourse?.());
  const attempts = new Map<AssessedStep, Attempt>();
  const ids = new Set<string>();
  for (const assessed of [...steps, ...history]) {
    const attempt = endedMs ? toAttempt(assessed, course, endedMs, findUsage) : undefined;
    if (!attempt) continue;
    if (ids.has(attempt.id)) attempt.id += ` ${ids.size}`;
    ids.add(attempt.id);
    attempts.set(assessed, attempt);
  }
  const all = [...attempts.values()];
  const firstMs = id.kind.isDeclared ? all.reduce((first, { startedMs }) => Math.min(first, startedMs), Infinity) : 0;
  const beganMs = course?.beganMs ?? run.startedMs ?? createdMs ?? firstMs;
  if (!beganMs || beganMs === Infinity || !endedMs || id.kind.starts) return { timeStep: () => ({}) };
  const held = run.phase === "failed" ? [] : listWaits(run.cause, run.cause?.sinceMs ?? -Infinity);
  // An engine can tell a queue from a suspension, and has the name of its lock.
  const isInCourse = isCause(run.cause, "Suspended") ? course : isCause(run.cause, "WaitingForLock") && course?.beganMs;
  const { timing, steps: placed } = measure(all, course, new Axis(beganMs, endedMs), isInCourse ? [] : held);
  return {
    timing: dropIdleSaving(timing, judgement),
    timeStep: (step) => toStepTime(placed.get(attempts.get(step)?.id ?? "")),
  };
}

export function toStepTime(placed: Placed | undefined): StepTime {
  const { spans = [], stage: { fanOut, title } = {}, name } = placed ?? {};
  return { spans: spans.length > 0 ? spans : undefined, fanOut, title: fanOut || title === name ? undefined : title };
}

function toAttempt(
  assessed: AssessedStep,
  course: Course | undefined,
  runEndedMs: number,
  findUsage: FindUsage,
): Attempt | undefined {
  const { step, pod, report, events, verdict } = assessed;
  const id = step.id ?? step.podName ?? step.name;
  const startedMs = step.startedMs || pod?.createdMs;
  if (!startedMs) return undefined;
  const endedMs = findEnd(assessed) ?? runEndedMs;
  const hasWork = !!course?.stages.get(id)?.periods?.some(({ phase }) => phase === "work");
  const periods = pod
    ? listPodPeriods(pod, events, endedMs, hasWork)
    : [
        ...listGonePeriods(events, findUsage(assessed), endedMs, hasWork),
        ...listWaits(step.heldBy, startedMs),
        ...listWaits(step.cause, startedMs),
      ];
  return {
    ...{ id, name: step.name, attempt: step.attempt, verdict, isRetried: step.excuse === "retried" },
    ...{ node: pod?.node ?? report?.node, startedMs, endedMs },
    // An engine may explain a gap between steps, but not the time of a pod that is gone.
    periods: pod ? periods : [...periods, period("unknown", startedMs, undefined)],
  };
}

/** An engine may date a step's end by its last container's, although the kubelet ended its pod much later. */
function findEnd({ pod, verdict, sinceMs }: AssessedStep): number | undefined {
  if (!hasEnded({ verdict })) return undefined;
  return pod?.snapshot.statusReason ? Math.max(sinceMs ?? 0, pod.changedMs) : sinceMs;
}

function listWaits(cause: Finding | undefined, fromMs: number): Period[] {
  const wait = cause && Object.hasOwn(WAITS, cause.reason) ? WAITS[cause.reason as CauseName] : undefined;
  return wait ? [period(wait[0], fromMs, undefined, wait[1])] : [];
}

/** For how long a pod was being set up or scheduled with nothing but its Events to say why. */
export function countUnexplained(assessed: AssessedStep, nowMs: number): number {
  const { pod } = assessed;
  if (!pod) return 0;
  const endedMs = findEnd(assessed) ?? nowMs;
  const axis = new Axis(pod.createdMs, endedMs);
  const periods = [...listPodPeriods(pod, [], endedMs, false), period("controller", -Infinity, undefined)];
  return addSeconds(axis.split(0, axis.seconds, periods).filter(({ phase }) => phase === "unknown"));
}
