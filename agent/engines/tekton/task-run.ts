import { msOf } from "../../base/time.ts";
import { quote } from "../../model/causes/cause.ts";
import { containerNotCreated, imageNotPulled } from "../../model/causes/pod.ts";
import { ranOutOfTime, stopped, timedOut } from "../../model/causes/run.ts";
import type { Finding } from "../../model/finding.ts";
import type { Run, RunObject, RunPod, RunReader, Step } from "../../model/run.ts";
import { readRefusal } from "../refusal.ts";
import { createdPending, PARENT_TIMEOUT, rejected, resolving, stepTimeout, TASK_TIMEOUT } from "./causes.ts";

export interface Condition {
  type?: string;
  status?: string;
  reason?: string;
  message?: string;
}

interface StepState {
  name?: string;
  container?: string;
  terminated?: { exitCode?: number; reason?: string };
  terminationReason?: string;
}

interface Attempt {
  conditions?: Condition[];
  podName?: string;
  startTime?: string;
  completionTime?: string;
  steps?: StepState[];
  taskSpec?: Partial<Record<"steps" | "sidecars", { name?: string; image?: string }[]>>;
}

export interface TaskRunObject extends RunObject {
  spec?: { status?: string; statusMessage?: string; timeout?: string };
  status?: Attempt & { retriesStatus?: Attempt[] };
}

const PIPELINE_TASK = "tekton.dev/pipelineTask";
const PHASES: Record<string, Run["phase"]> = { Unknown: "active", True: "succeeded", False: "failed" };

export const taskRuns: RunReader<TaskRunObject> = {
  isFinished,
  stepNameOf,
  logNoise: /^[\d/]+ [\d:]+ Skipping step because/,
  read: (taskRun: TaskRunObject): Run => ({ ...outlineOf(taskRun), steps: taskRun.status ? attemptsOf(taskRun) : [] }),
};

export function conditionOf(status: { conditions?: Condition[] } | undefined): Condition {
  return status?.conditions?.find(({ type }) => type === "Succeeded") ?? {};
}

export function isFinished({ status }: { status?: Attempt }): boolean {
  return ["True", "False"].includes(conditionOf(status).status ?? "");
}

/** What a TaskRun and a PipelineRun state alike. */
export function outlineOf({ status }: { status?: Attempt }): Omit<Run, "steps"> {
  const phase = PHASES[conditionOf(status).status ?? ""];
  return { phase, startedMs: msOf(status?.startTime), endedMs: msOf(status?.completionTime) };
}

export function stepNameOf({ labels, snapshot }: RunPod): string {
  return labels[PIPELINE_TASK] ?? snapshot.owner?.name ?? snapshot.name;
}

/** All of a TaskRun's steps run in one pod, so each attempt at the whole TaskRun is one `Step` here. */
function attemptsOf(taskRun: TaskRunObject): Step[] {
  const { metadata, status = {} } = taskRun;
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
      phase: isFailed ? "failed" : outcome === "True" ? "succeeded" : reason === "Running" ? "running" : "pending",
      attempt: attempts.length > 1 ? index + 1 : undefined,
      podName: attempt.podName || undefined,
      startedMs: msOf(attempt.startTime ?? metadata?.creationTimestamp),
      endedMs: msOf(attempt.completionTime),
      cause: causeOf(taskRun, attempt, culprit),
      message: quote(message)[0],
      // When Tekton itself ends a TaskRun, it invents an exit code for each step.
      exit: isFailed && culprit && culprit.terminationReason !== reason ? exitOf(culprit) : undefined,
      progress: progressOf(states),
      excuse: isEarlier ? "retried" : excuseOf(reason),
    };
  });
}

function excuseOf(reason: string | undefined): Step["excuse"] {
  if (reason === "FailureIgnored") return "tolerated";
  return reason === "TaskRunCancelled" ? "collateral" : undefined;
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

function causeOf({ spec }: TaskRunObject, attempt: Attempt, culprit: StepState | undefined): Finding | undefined {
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
  if (reason.startsWith("Resolving")) return { ...resolving(), details: quote(message) };
  if (attempt.podName)
    return message.includes("failed to start") ? startFailureOf(attempt, reason, message) : undefined;
  return readRefusal(message) ?? (status === "False" ? rejected("TaskRun", reason, ...quote(message)) : undefined);
}

/** Tekton deletes a pod that cannot start, so its own message is all that is left of the kubelet's. */
function startFailureOf({ taskSpec }: Attempt, reason: string, message: string): Finding {
  const [, role = "step", name] = /^the (\w+) "([^"]*)"/.exec(message) ?? [];
  const subject = name ? `${role} "${name}"` : "a step";
  const said = /errored with the message: "(.*)\."$/s.exec(message)?.[1] ?? message;
  if (reason !== "TaskRunImagePullFailed") return containerNotCreated(subject, quote(said)[0]);
  const declared = taskSpec?.[role === "step" ? "steps" : "sidecars"]?.find((each) => each.name === name)?.image;
  const [image] = quote(declared ?? /pulling image "([^"]+)"/.exec(said)?.[1]);
  return { ...imageNotPulled(image, subject), details: quote(said) };
}

/** Reads the limit from `failed to finish within "1h0m0s"`. */
export function limitIn(message: string): string | undefined {
  return /within "([\w.]+)"/.exec(message)?.[1];
}
