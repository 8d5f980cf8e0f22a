import type { CoreV1Event, V1CronJob, V1Job, V1JobCondition } from "@kubernetes/client-node";
import { SECOND } from "../../base/clock.ts";
import { msOf } from "../../base/time.ts";
import { formatDuration } from "../../base/units.ts";
import { creationFailed } from "../../model/causes/admission.ts";
import { quote } from "../../model/causes/cause.ts";
import { retryBackoff, timedOut } from "../../model/causes/run.ts";
import type { Finding } from "../../model/finding.ts";
import { isTerminal } from "../../model/pod.ts";
import type { Run, RunContext, RunPod, RunReader, Step } from "../../model/run.ts";
import { stepsOfPods } from "../pod-steps.ts";
import { readRefusal } from "../refusal.ts";
import { scheduleCause } from "../schedule.ts";
import { JOB_DEADLINE, jobSuspended, noFailedPod, noParallelism, noPod, parallelismReached, queued } from "./causes.ts";

const COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index";
const OPERATORS: Record<string, (key: string, values: string) => string> = {
  In: (key, values) => `${key} in (${values})`,
  NotIn: (key, values) => `${key} notin (${values})`,
  Exists: (key) => key,
  DoesNotExist: (key) => `!${key}`,
};

export const jobs: RunReader<V1Job> = {
  isFinished: (job) => conditionOf(job, "Complete", "Failed") !== undefined,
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

  read(job: V1Job, { pods, events }: RunContext): Run {
    // These two come first, and the final conditions only once every pod has stopped.
    const failure = conditionOf(job, "Failed", "FailureTarget");
    const success = conditionOf(job, "Complete", "SuccessCriteriaMet");
    const times = { startedMs: msOf(job.status?.startTime), endedMs: msOf((failure ?? success)?.lastTransitionTime) };
    const steps = stepsOf(job, pods, failure);
    if (failure) return { ...times, phase: "failed", steps, cause: failureOf(job, failure, steps) };
    if (success) return { ...times, phase: "succeeded", steps };
    // Its pods may be unreadable.
    if (job.status?.active && pods.length === 0)
      steps.push({ name: `${job.metadata?.name}`, phase: "running", startedMs: times.startedMs });
    const refusal = creationFailureOf(events, "pod", Math.max(0, ...pods.map(({ createdMs }) => createdMs)));
    const cause = suspensionOf(job) ?? refusal ?? backoffOf(job, pods, steps) ?? absenceOf(job, pods);
    const isSeen = cause !== undefined || pods.length > 0 || !!job.status?.active || !!job.status?.succeeded;
    return { ...times, phase: isSeen ? "active" : undefined, steps, cause, notes: parallelismOf(job) };
  },
};

export const cronJobs: RunReader<V1CronJob> = {
  isFinished: () => false,
  read({ spec, status }: V1CronJob, { events }: RunContext): Run {
    const startedMs = msOf(status?.lastScheduleTime);
    const refusal = spec?.suspend ? undefined : creationFailureOf(events, "Job", startedMs ?? 0);
    // A quota on Jobs counts the finished ones too, so waiting frees nothing.
    const cause = refusal
      ? { ...refusal, isStuck: true }
      : scheduleCause([spec?.schedule ?? ""], !!spec?.suspend, startedMs);
    return { phase: "active", startedMs, cause, steps: [] };
  },
};

function conditionOf({ status }: V1Job, ...types: string[]): V1JobCondition | undefined {
  return status?.conditions?.find((condition) => types.includes(condition.type) && condition.status === "True");
}

function indexOf({ annotations }: RunPod): string | undefined {
  return annotations[COMPLETION_INDEX] && `index ${annotations[COMPLETION_INDEX]}`;
}

/** In a Job of several completions that is not indexed, nothing says which pod replaces which. */
function stepsOf({ metadata, spec }: V1Job, pods: RunPod[], failure: V1JobCondition | undefined): Step[] {
  const isSingle = (spec?.completions ?? 1) <= 1 && (spec?.parallelism ?? 1) <= 1;
  const deleted = new Set(
    pods.filter(({ snapshot }) => snapshot.deletion && !snapshot.disruption).map(({ snapshot }) => snapshot.name),
  );
  const nameOf = (pod: RunPod): string => indexOf(pod) ?? (isSingle ? `${metadata?.name}` : pod.snapshot.name);
  return stepsOfPods(pods, nameOf).map((step): Step => {
    if (failure && deleted.has(step.podName ?? "")) return { ...step, phase: "failed", excuse: "collateral" };
    const isSurvived = !failure || failure.reason === "DeadlineExceeded";
    return step.phase === "failed" && isSurvived ? { ...step, excuse: "retried" } : step;
  });
}

function failureOf({ spec }: V1Job, { reason, message }: V1JobCondition, steps: Step[]): Finding | undefined {
  if (reason === "DeadlineExceeded") {
    const deadline = formatDuration((spec?.activeDeadlineSeconds ?? 0) * SECOND);
    return timedOut(JOB_DEADLINE, deadline);
  }
  if (steps.some(({ phase, excuse }) => phase === "failed" && !excuse)) return undefined;
  return { ...noFailedPod(reason, spec?.template.spec?.restartPolicy === "OnFailure"), details: quote(message) };
}

function suspensionOf(job: V1Job): Finding | undefined {
  if (job.spec?.parallelism === 0) return noParallelism();
  if (!job.spec?.suspend) return undefined;
  const queue = job.metadata?.labels?.["kueue.x-k8s.io/queue-name"];
  const sinceMs = msOf(conditionOf(job, "Suspended")?.lastTransitionTime);
  return { ...(queue ? queued(queue) : jobSuspended()), sinceMs };
}

/** Only an Event says that the controller's request was refused. The Event of a later success may be dropped as spam. */
function creationFailureOf(events: CoreV1Event[], what: string, lastCreatedMs: number): Finding | undefined {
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
