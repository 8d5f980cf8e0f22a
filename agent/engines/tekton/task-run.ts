import { msOf } from "../../base/time.ts";
import { isCause, quote } from "../../model/causes/cause.ts";
import { containerNotCreated, readPullFailure } from "../../model/causes/pod.ts";
import { ranOutOfTime, stopped, timedOut } from "../../model/causes/run.ts";
import { unschedulable } from "../../model/causes/scheduling.ts";
import type { Finding } from "../../model/finding.ts";
import type { Run, RunContext, RunPod, RunReader, Step } from "../../model/run.ts";
import { containerObstacle } from "../../model/snapshot/obstacles.ts";
import { claimsIn } from "../pod-steps.ts";
import { createdPending, PARENT_TIMEOUT, resolving, stepTimeout, TASK_TIMEOUT } from "./causes.ts";
import { passOn, readControllerError } from "./controller-errors.ts";
import { nameAttempt, readTaskCourse } from "./course.ts";
import { readTaskDefinition } from "./definition.ts";
import { readEntrypointError } from "./entrypoint-errors.ts";
import { ENTRYPOINT_ERROR, LOG_NOISE } from "./entrypoint-log.ts";
import { readPodRefusal } from "./pod-refusal.ts";
import { findCutResults } from "./results.ts";
import {
  type Attempt,
  conditionOf,
  isFinished,
  limitIn,
  outlineOf,
  PIPELINE_TASK,
  type StepState,
  type TaskRunObject,
} from "./status.ts";
import { sumRequests } from "./summed-requests.ts";
import { readIgnoredCancel, readResolving } from "./waits.ts";

const ON_ERROR = "pipeline.tekton.dev/pipeline-task-on-error";
const BY_PIPELINE = "the PipelineRun it belongs to";

export const taskRuns: RunReader<TaskRunObject> = {
  isFinished,
  stepNameOf,
  readDefinition: readTaskDefinition,
  logError: ENTRYPOINT_ERROR,
  logNoise: LOG_NOISE,
  read(taskRun: TaskRunObject, context: RunContext): Run {
    const outline = outlineOf(taskRun);
    return {
      ...outline,
      cause: readIgnoredCancel("TaskRun", taskRun, context.nowMs),
      missed: outline.phase === "succeeded" ? findCutResults(taskRun) : undefined,
      steps: taskRun.status ? attemptsOf(taskRun, context) : [],
      readCourse: () => readTaskCourse(taskRun),
    };
  },
};

export function stepNameOf({ labels, snapshot }: RunPod): string {
  return labels[PIPELINE_TASK] ?? snapshot.owner?.name ?? snapshot.name;
}

/** All of a TaskRun's steps run in one pod, so each attempt at the whole TaskRun is one `Step` here. */
function attemptsOf(taskRun: TaskRunObject, context: RunContext): Step[] {
  const { metadata, spec, status = {} } = taskRun;
  const summed = sumRequests(taskRun, isInPipeline(taskRun));
  const attempts = [...(status.retriesStatus ?? []), status];
  return attempts.map((attempt, index): Step => {
    const { status: outcome, reason, message } = conditionOf(attempt);
    const isEarlier = index < attempts.length - 1;
    const isFailed = isEarlier || outcome === "False";
    // Until the retry's pod starts, the status still has the steps of the attempt before.
    const states = isEarlier || attempt.podName ? (attempt.steps ?? []) : [];
    const culprit = states.find(hasFailed);
    return {
      name: metadata?.labels?.[PIPELINE_TASK] ?? metadata?.name ?? "",
      id: nameAttempt(taskRun, index),
      phase: isFailed ? "failed" : outcome === "True" ? "succeeded" : reason === "Running" ? "running" : "pending",
      attempt: attempts.length > 1 ? index + 1 : undefined,
      podName: attempt.podName || undefined,
      // Tekton starts the clock anew each time that a quota refuses the pod.
      startedMs: msOf((index > 0 || attempt.podName ? attempt.startTime : undefined) ?? metadata?.creationTimestamp),
      endedMs: msOf(attempt.completionTime),
      cause: withSums(causeOf(taskRun, attempt, culprit, context), summed, message),
      ...readPreviousStatus(message ?? ""),
      claims: isFailed ? claimsIn(spec?.workspaces) : undefined,
      summed,
      message: quote(message)[0],
      // When Tekton itself ends a TaskRun, it invents an exit code for each step.
      exit: isFailed && culprit && culprit.terminationReason !== reason ? exitOf(culprit) : undefined,
      progress: progressOf(states),
      excuse: isEarlier ? "retried" : excuseOf(taskRun, reason),
    };
  });
}

function isInPipeline({ metadata }: TaskRunObject): boolean {
  return !!metadata?.labels?.[PIPELINE_TASK];
}

/** An optional task that times out or cannot start keeps that reason, so only its annotation tells. */
function excuseOf({ metadata, spec, status }: TaskRunObject, reason: string | undefined): Step["excuse"] {
  if (reason === "TaskRunCancelled") return spec?.statusMessage?.includes(BY_PIPELINE) ? "collateral" : undefined;
  const isOptional = metadata?.annotations?.[ON_ERROR] === "continue" && conditionOf(status).status === "False";
  return reason === "FailureIgnored" || isOptional ? "tolerated" : undefined;
}

/** A quota counts the sum of the steps' requests too. */
function withSums(cause: Finding | undefined, summed: Step["summed"], message: string = ""): Finding | undefined {
  const requested = message.match(/exceeded quota: \S+ requested: (\S+)/)?.[1] ?? "";
  const sums = Object.entries(summed?.sums ?? {}).flatMap(([resource, sum]) =>
    new RegExp(`(^|,|requests\\.)${resource}=`).test(requested) ? sum : [],
  );
  if (!cause || !isCause(cause, "QuotaExceeded") || sums.length === 0) return cause;
  return { ...cause, details: [...sums, ...(cause.details ?? [])], fix: `${summed?.fix} Otherwise: ${cause.fix}` };
}

/** When it times out or cancels a TaskRun, Tekton appends what the TaskRun was waiting for. */
function readPreviousStatus(message: string): Pick<Step, "heldBy" | "unplaced"> {
  const [, reason = "", said = ""] = /\nPrevious status: \[(\w+)\] (.*)/s.exec(message) ?? [];
  if (reason.startsWith("Resolving")) return { heldBy: resolving() };
  if (reason === "PullImageFailed")
    return { heldBy: { ...readPullFailure(said.replaceAll("\\", "")), details: quote(said) } };
  if (reason === "ExceededNodeResources") return { heldBy: unschedulable("too few resources are free", "no-room") };
  const unplaced = /"PodScheduled":"False"; message: "(.+)"/.exec(said)?.[1]?.replaceAll("\\", "");
  return { unplaced, heldBy: readPodRefusal(said) };
}

/** The steps after a failed one exit 1 too. One with `onError: continue` shows its real exit code, and fails nothing. */
function hasFailed({ terminated, terminationReason = "" }: StepState): boolean {
  const isKilled = terminated?.reason === "OOMKilled";
  return isKilled || (!!terminated?.exitCode && !["Skipped", "Continued"].includes(terminationReason));
}

function exitOf({ container = "", terminated }: StepState): Step["exit"] {
  return { container, code: terminated?.exitCode ?? 0, reason: terminated?.reason };
}

function progressOf(states: StepState[]): string | undefined {
  const index = states.findIndex(({ terminated }) => !terminated);
  return index >= 0 && states.length > 1
    ? `at "${states[index]?.name}", step ${index + 1} of ${states.length}`
    : undefined;
}

function causeOf(
  taskRun: TaskRunObject,
  attempt: Attempt,
  culprit: StepState | undefined,
  { log, nowMs }: RunContext,
): Finding | undefined {
  const { spec } = taskRun;
  const { reason = "", message = "", status } = conditionOf(attempt);
  if (culprit?.terminationReason === "TimeoutExceeded") return timedOut(stepTimeout(culprit.name));
  switch (reason) {
    case "TaskRunTimeout":
      return timedOut(TASK_TIMEOUT, limitIn(message));
    case "TaskRunCancelled":
      return spec?.statusMessage?.includes("timed out")
        ? ranOutOfTime(PARENT_TIMEOUT)
        : { ...stopped("TaskRun"), details: quote(spec?.statusMessage) };
    case "TaskRunPending":
      return createdPending("TaskRun");
    case "TaskRunImagePullFailed":
    case "CreateContainerConfigError":
      return startFailureOf(attempt, reason, message);
  }
  const known = status === "False" ? readControllerError(message, isInPipeline(taskRun)) : undefined;
  if (known) return known;
  if (!attempt.podName) {
    const wait = readResolving(conditionOf(attempt), nowMs) ?? readPodRefusal(message);
    return wait ?? (status === "False" ? passOn("TaskRun", reason, message) : undefined);
  }
  if (message.includes("failed to start")) return startFailureOf(attempt, reason, message);
  if (!culprit) return /Validation/.test(reason) ? passOn("TaskRun", reason, message) : undefined;
  const declared = attempt.taskSpec?.steps?.find(({ name }, index) => (name || `unnamed-${index}`) === culprit.name);
  const { tail, engineError } = log(attempt.podName, culprit.container ?? "");
  return readEntrypointError(tail, engineError, { ...declared, name: culprit.name });
}

/** Tekton deletes a pod that cannot start, so its own message is all that is left of the kubelet's. */
function startFailureOf({ taskSpec }: Attempt, reason: string, message: string): Finding {
  const [, role = "step", name] = /^the (\w+) "([^"]*)"/.exec(message) ?? [];
  const subject = name ? `${role} "${name}"` : "a step";
  const said = /errored with the message: "(.*)\."$/s.exec(message)?.[1] ?? message;
  if (reason !== "TaskRunImagePullFailed")
    return containerNotCreated(subject, quote(said)[0], containerObstacle(said)?.obstacle);
  const declared = taskSpec?.[role === "step" ? "steps" : "sidecars"]?.find((each) => each.name === name)?.image;
  return { ...readPullFailure(said, subject, declared), details: quote(said) };
}
