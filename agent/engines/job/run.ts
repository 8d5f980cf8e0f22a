import type { CoreV1Event, V1Job, V1JobCondition } from "@kubernetes/client-node";
import { SECOND } from "../../base/clock.ts";
import { clean } from "../../base/text.ts";
import { msOf, timeOf } from "../../base/time.ts";
import { formatDuration } from "../../base/units.ts";
import { creationFailed } from "../../model/causes/admission.ts";
import { quote } from "../../model/causes/cause.ts";
import { retryBackoff, timedOut } from "../../model/causes/run.ts";
import type { Course } from "../../model/course.ts";
import type { Finding } from "../../model/finding.ts";
import { isTerminal } from "../../model/pod.ts";
import type { Run, RunContext, RunPod, RunReader, Step } from "../../model/run.ts";
import { claimsIn, stepsOfPods } from "../pod-steps.ts";
import { readRefusal } from "../refusal.ts";
import {
  gaveUpRestarting,
  indexesFailed,
  JOB_DEADLINE,
  jobSuspended,
  noFailedPod,
  noParallelism,
  noPod,
  parallelismReached,
} from "./causes.ts";
import { readJobCourse } from "./course.ts";
import { readDefinition } from "./definition.ts";
import { readQueue, workloadsOf } from "./kueue.ts";
import { COMPLETION_INDEX } from "./resources.ts";

const OPERATORS: Record<string, (key: string, values: string) => string> = {
  In: (key, values) => `${key} in (${values})`,
  NotIn: (key, values) => `${key} notin (${values})`,
  Exists: (key) => key,
  DoesNotExist: (key) => `!${key}`,
};

export const jobs: RunReader<V1Job> = {
  isFinished: (job) => conditionOf(job, "Complete", "Failed") !== undefined,
  companions: workloadsOf,
  readDefinition,
  stepNameOf: (pod) => indexOf(pod) ?? pod.snapshot.owner?.name ?? pod.snapshot.name,

  /** With `manualSelector`, the pods have none of the usual labels. */
  podSelector({ spec }: V1Job): string | undefined {
    const { matchLabels = {}, matchExpressions = [] } = spec?.selector ?? {};
    const terms = [
      ...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`),
      ...matchExpressions.map(({ key, operator, values = [] }) => OPERATORS[operator]?.(key, values.join())),
    ];
    return terms.join() || undefined;
  },

  readsEvents: true,

  read(job: V1Job, context: RunContext): Run {
    const { pods, events } = context;
    // These two come first, and the final conditions only once every pod has stopped.
    const failure = conditionOf(job, "Failed", "FailureTarget");
    const success = conditionOf(job, "Complete", "SuccessCriteriaMet");
    const steps = stepsOf(job, pods, failure);
    const times = {
      ...{ startedMs: msOf(job.status?.startTime), endedMs: msOf((failure ?? success)?.lastTransitionTime) },
      readCourse: (): Course => readJobCourse(job, steps, context),
    };
    if (failure) {
      const cause = failureOf(job, failure, steps);
      if (cause) steps.push(...vanishedSteps(job, failure, cause, context));
      return { ...times, phase: "failed", cause, steps };
    }
    if (success) return { ...times, phase: "succeeded", steps };
    // Its pods may be unreadable.
    if (job.status?.active && pods.length === 0)
      steps.push({ name: `${job.metadata?.name}`, phase: "running", startedMs: times.startedMs });
    const refusal = creationFailureOf(events, "pod", Math.max(0, ...pods.map(({ createdMs }) => createdMs)));
    const cause = suspensionOf(job, context) ?? refusal ?? backoffOf(job, pods, steps) ?? absenceOf(job, pods);
    const lost = job.status?.failedIndexes;
    const isSeen = cause !== undefined || pods.length > 0 || !!job.status?.active || !!job.status?.succeeded;
    return {
      ...times,
      phase: isSeen ? "active" : undefined,
      steps,
      cause,
      notes: [...parallelismOf(job), ...(lost ? [indexesFailed(clean(lost))] : [])],
    };
  },
};

function conditionOf({ status }: V1Job, ...types: string[]): V1JobCondition | undefined {
  return status?.conditions?.find((condition) => types.includes(condition.type) && condition.status === "True");
}

function indexOf({ annotations }: RunPod): string | undefined {
  return annotations[COMPLETION_INDEX] && `index ${annotations[COMPLETION_INDEX]}`;
}

/** In a Job of several completions that is not indexed, nothing says which pod replaces which. */
function stepName({ metadata, spec }: V1Job, podName: string): string {
  return (spec?.completions ?? 1) <= 1 && (spec?.parallelism ?? 1) <= 1 ? `${metadata?.name}` : podName;
}

/** Reads a list such as `1,3-5`. */
function isAmong(indexes: string = "", index: number): boolean {
  return [...indexes.matchAll(/(\d+)(?:-(\d+))?/g)].some(
    ([, from, to = from]) => index >= Number(from) && index <= Number(to),
  );
}

function stepsOf(job: V1Job, pods: RunPod[], failure: V1JobCondition | undefined): Step[] {
  const deleted = new Set(
    pods.filter(({ snapshot }) => snapshot.deletion && !snapshot.disruption).map(({ snapshot }) => snapshot.name),
  );
  const nameOf = (pod: RunPod): string => indexOf(pod) ?? stepName(job, pod.snapshot.name);
  const isLost = (pod: RunPod): boolean =>
    isAmong(job.status?.failedIndexes, Number(pod.annotations[COMPLETION_INDEX]));
  const lost = new Set(pods.filter(isLost).map(nameOf));
  return stepsOfPods(pods, nameOf).map((step): Step => {
    if (failure && deleted.has(step.podName ?? "")) return { ...step, phase: "failed", excuse: "collateral" };
    const isSurvived = (!failure || failure.reason === "DeadlineExceeded") && !lost.has(step.name);
    return step.phase === "failed" && isSurvived ? { ...step, excuse: "retried" } : step;
  });
}

function failureOf({ spec }: V1Job, { reason, message }: V1JobCondition, steps: Step[]): Finding | undefined {
  if (reason === "DeadlineExceeded") {
    const deadline = formatDuration((spec?.activeDeadlineSeconds ?? 0) * SECOND);
    return timedOut(JOB_DEADLINE, deadline);
  }
  if (steps.some(({ phase, excuse }) => phase === "failed" && !excuse)) return undefined;
  const restartsInPlace = spec?.template.spec?.restartPolicy === "OnFailure";
  return { ...(restartsInPlace ? gaveUpRestarting : noFailedPod)(reason), details: quote(message) };
}

/** The last pods of a failed Job are often gone. Its Events name them, and theirs may say what became of them. */
function vanishedSteps(job: V1Job, failure: V1JobCondition, cause: Finding, { pods, events }: RunContext): Step[] {
  const { metadata, spec, status } = job;
  const podsIn = (reason: string): [name: string, atMs: number][] =>
    events
      .flatMap((event): [string, number][] => {
        const name = event.reason === reason && / pod: ([a-z0-9.-]+)$/.exec(event.message ?? "")?.[1];
        return name ? [[name, timeOf(event)]] : [];
      })
      .sort((a, b) => a[1] - b[1]);
  const created = new Map(podsIn("SuccessfulCreate"));
  const present = new Set(pods.map(({ snapshot }) => snapshot.name));
  const ended = { phase: "failed", endedMs: msOf(failure.lastTransitionTime) } as const;
  const stepOf = (podName: string): Step => ({
    ...{ ...ended, name: stepName(job, podName), podName, claims: claimsIn(spec?.template.spec?.volumes) },
    startedMs: created.get(podName) ?? msOf(status?.startTime),
  });
  const deleted = podsIn("SuccessfulDelete").map(([name]) => name);
  if (failure.reason !== "DeadlineExceeded") {
    const last = [...created.keys()].findLast((name) => !present.has(name) && !deleted.includes(name));
    return last ? [{ ...stepOf(last), cause, message: failure.message }] : [];
  }
  const cutShort = deleted.filter((name) => !present.has(name)).map((name) => ({ ...stepOf(name), cause }));
  const lastCreatedMs = Math.max(0, ...created.values(), ...pods.map(({ createdMs }) => createdMs));
  // A pod that the deadline deletes counts as failed.
  const hadNoPod =
    !status?.failed && !status?.succeeded && !status?.active && !status?.terminating && lastCreatedMs === 0;
  const heldBy = creationFailureOf(events, "pod", lastCreatedMs) ?? (hadNoPod ? noPod() : undefined);
  const unmade = heldBy && { ...ended, name: `${metadata?.name}`, startedMs: lastCreatedMs, cause, heldBy };
  return [...cutShort, ...(unmade ? [unmade] : [])].map((step) => ({ ...step, excuse: "collateral" }));
}

function suspensionOf(job: V1Job, context: RunContext): Finding | undefined {
  if (job.spec?.parallelism === 0) return noParallelism();
  if (!job.spec?.suspend) return undefined;
  const sinceMs = msOf(conditionOf(job, "Suspended")?.lastTransitionTime);
  return { sinceMs, ...(readQueue(job, context) ?? jobSuspended()) };
}

/** Only an Event says that the controller's request was refused. The Event of a later success may be dropped as spam. */
export function creationFailureOf(events: CoreV1Event[], what: string, lastCreatedMs: number): Finding | undefined {
  const latest = events
    .filter(({ reason }) => reason === "FailedCreate" || reason === "SuccessfulCreate")
    .sort(
      (a, b) => (msOf(a.lastTimestamp) ?? 0) - (msOf(b.lastTimestamp) ?? 0) || (a.reason === "FailedCreate" ? 1 : -1),
    )
    .at(-1);
  if (latest?.reason !== "FailedCreate" || (msOf(latest.lastTimestamp) ?? 0) < lastCreatedMs) return undefined;
  return readRefusal(latest.message, what) ?? { ...creationFailed(what), details: quote(latest.message) };
}

function backoffOf({ status }: V1Job, pods: RunPod[], steps: Step[]): Finding | undefined {
  if (!status?.failed || status.active || pods.some(({ snapshot }) => !isTerminal(snapshot))) return undefined;
  return { ...retryBackoff(), sinceMs: Math.max(0, ...steps.map(({ endedMs = 0 }) => endedMs)) || undefined };
}

/** The Event that would say why may have expired, or be unreadable. */
function absenceOf({ status }: V1Job, pods: RunPod[]): Finding | undefined {
  if (!status?.startTime || status.active || status.succeeded || pods.length > 0) return undefined;
  return noPod();
}

function parallelismOf({ spec, status }: V1Job): Finding[] {
  const { active = 0, succeeded = 0 } = status ?? {};
  const left = (spec?.completions ?? 0) - succeeded - active;
  if (left <= 0 || active === 0 || active < (spec?.parallelism ?? 1)) return [];
  return [parallelismReached(spec?.parallelism, succeeded, spec?.completions, left)];
}
