import { clean } from "../../base/text.ts";
import { msOf } from "../../base/time.ts";
import { quote } from "../../model/causes/cause.ts";
import { ranOutOfTime, stopped, timedOut } from "../../model/causes/run.ts";
import type { Finding } from "../../model/finding.ts";
import type { Companion, Reference, Run, RunContext, RunObject, RunReader, Step } from "../../model/run.ts";
import { stepsOfPods } from "../pod-steps.ts";
import { readRefusal } from "../refusal.ts";
import {
  awaitsChild,
  awaitsCustomTask,
  childFailed,
  createdPending,
  customTaskFailed,
  customTaskIgnored,
  PIPELINE_TIMEOUT,
  stopsGracefully,
} from "./causes.ts";
import { passOn, readControllerError } from "./controller-errors.ts";
import { nameAttempt, readPipelineCourse } from "./course.ts";
import { readPipelineDefinition } from "./definition.ts";
import { CUSTOM_RUN, PIPELINE_RUN, TASK_RUN } from "./kinds.ts";
import { findMissingResult, readSkips } from "./results.ts";
import { conditionOf, isFinished, limitIn, outlineOf, type PipelineRunObject, type Status } from "./status.ts";
import { stepNameOf, taskRuns } from "./task-run.ts";
import { LONGEST_ANSWER_MS, readIgnoredCancel, readResolving } from "./waits.ts";

export const pipelineRuns: RunReader<PipelineRunObject> = {
  isFinished,
  stepNameOf,
  readDefinition: readPipelineDefinition,
  logError: taskRuns.logError,
  logNoise: taskRuns.logNoise,
  mayRefer: ({ status }) => !!status?.childReferences?.some(({ kind }) => kind === PIPELINE_RUN.name),
  companions: ({ status }): Companion[] =>
    [CUSTOM_RUN, PIPELINE_RUN]
      .filter(({ name }) => status?.childReferences?.some(({ kind }) => kind === name))
      .map((kind) => ({ kind })),

  read(pipelineRun: PipelineRunObject, context: RunContext): Run {
    const { children, pods, owned } = context;
    const outline = outlineOf(pipelineRun);
    const tasks = children.length > 0 ? children.flatMap((child) => child.steps) : stepsOfPods(pods, stepNameOf);
    const steps = [...tasks, ...otherTasks(pipelineRun, tasks, context)];
    const references = (pipelineRun.status?.childReferences ?? []).filter(({ kind }) => kind === TASK_RUN.name);
    const skips = outline.phase === "succeeded" ? readSkips(pipelineRun, owned(TASK_RUN.name)) : undefined;
    const isStopping = conditionOf(pipelineRun.status).reason === "StoppedRunningFinally";
    return {
      ...outline,
      cause: causeOf(pipelineRun, steps, context),
      missed: skips && (skips.missed ?? children.find(({ missed }) => missed)?.missed),
      notes: isStopping ? [stopsGracefully()] : skips?.notes,
      isPartial: children.length < references.length,
      steps,
      readCourse: () => readPipelineCourse(pipelineRun, context),
    };
  },
};

/** A custom task, such as an approval, and a child PipelineRun have no TaskRun and no pod. */
function otherTasks(pipelineRun: PipelineRunObject, tasks: Step[], { owned, nowMs }: RunContext): Step[] {
  const references = (pipelineRun.status?.childReferences ?? []).filter(({ kind }) => kind !== TASK_RUN.name);
  const { phase: parentPhase } = outlineOf(pipelineRun);
  const { reason: parentReason } = conditionOf(pipelineRun.status);
  const objects: (RunObject & { spec?: { status?: string }; status?: Status })[] =
    references.length > 0 ? [...owned(CUSTOM_RUN.name), ...owned(PIPELINE_RUN.name)] : [];
  const unread: typeof references = [];
  const steps = references.flatMap((reference): Step[] => {
    const object = objects.find(({ metadata }) => metadata?.name === reference.name);
    if (!object) unread.push(reference);
    if (!object) return [];
    const { phase, startedMs = msOf(object.metadata?.creationTimestamp), endedMs } = outlineOf(object);
    const { reason, message } = conditionOf(object.status);
    const step = { name: reference.pipelineTaskName ?? "", id: nameAttempt(object, 0), startedMs, endedMs };
    if (phase === "succeeded") return [{ ...step, phase }];
    const isUnderWay = phase !== "failed" && parentPhase === "active";
    const excuse = phase !== "failed" || object.spec?.status ? "collateral" : undefined;
    if (reference.kind === PIPELINE_RUN.name) {
      const child = { ...step, reference: referToChild(reference.name) };
      return [
        isUnderWay ? { ...child, phase: "running" } : { ...child, phase: "failed", cause: childFailed(), excuse },
      ];
    }
    const details = [`It is ${reference.kind} "${clean(reference.name ?? "")}".`];
    const isIgnored = !phase && nowMs - (startedMs ?? nowMs) > LONGEST_ANSWER_MS;
    if (isUnderWay)
      return [
        { ...step, phase: "pending", cause: { ...(isIgnored ? customTaskIgnored : awaitsCustomTask)(), details } },
      ];
    const cause = phase === "failed" ? { ...customTaskFailed(quote(message ?? reason)[0]), details } : undefined;
    return [{ ...step, phase: "failed", cause, excuse }];
  });
  if (unread.length === 0) return steps;
  // With nothing else to account for the run's state, one of those that cannot be read must.
  const all = [...tasks, ...steps];
  const name = unread.map(({ pipelineTaskName }) => pipelineTaskName).join(" or ");
  const isChild = unread.every(({ kind }) => kind === PIPELINE_RUN.name);
  if (parentPhase === "active" && all.every(({ phase }) => phase === "succeeded" || phase === "failed"))
    return [...steps, { name, phase: "pending", cause: isChild ? awaitsChild() : awaitsCustomTask() }];
  if (parentReason === "Failed" && !all.some(isBlamed))
    return [...steps, { name, phase: "failed", cause: isChild ? childFailed() : customTaskFailed(undefined) }];
  return steps;
}

function referToChild(name: string | undefined): Reference {
  return {
    ...{ apiVersion: PIPELINE_RUN.resource.apiVersion, kind: PIPELINE_RUN.name, name },
    read: ({ verdict, cause }) =>
      cause && verdict !== "running" && verdict !== "succeeded"
        ? { ...cause, isStuck: verdict === "stuck" }
        : undefined,
  };
}

function isBlamed({ phase, excuse }: Step): boolean {
  return phase === "failed" && excuse !== "retried" && excuse !== "tolerated";
}

function causeOf(pipelineRun: PipelineRunObject, steps: Step[], { owned, nowMs }: RunContext): Finding | undefined {
  const { spec, status } = pipelineRun;
  const condition = conditionOf(status);
  const { reason = "", message = "", status: outcome } = condition;
  if (spec?.status === "PipelineRunPending") return createdPending("PipelineRun");
  if (outcome !== "False")
    return (
      readIgnoredCancel("PipelineRun", pipelineRun, nowMs) ??
      readResolving(condition, nowMs) ??
      readRefusal(message, "claim")
    );
  if (reason === "PipelineRunTimeout") return timedOut(PIPELINE_TIMEOUT, limitIn(message));
  if (spec?.status) return stopped("PipelineRun", spec.status);
  if (["Failed", "Cancelled"].includes(reason) && steps.some(isBlamed)) return undefined;
  if (status?.skippedTasks?.some((task) => task.reason?.includes("timeout"))) return ranOutOfTime(PIPELINE_TIMEOUT);
  return (
    readRefusal(message, "TaskRun or claim") ??
    readControllerError(message, true) ??
    readMissingResult(pipelineRun, owned(TASK_RUN.name)) ??
    passOn("PipelineRun", reason, message)
  );
}

function readMissingResult({ status }: PipelineRunObject, taskRuns: RunObject[]): Finding | undefined {
  const { reason, message = "" } = conditionOf(status);
  const { tasks = [], results = [] } = status?.pipelineSpec ?? {};
  if (reason === "CouldntGetPipelineResult")
    return findMissingResult(results, taskRuns, (name) => `the Pipeline's result "${name}" has no value`);
  if (!/Failed Validation|did not emit the result|Could not find result/.test(message)) return undefined;
  const started = new Set(status?.childReferences?.map(({ pipelineTaskName }) => pipelineTaskName));
  const skipped = new Set(status?.skippedTasks?.map(({ name }) => name));
  const unstarted = tasks.filter(({ name }) => !started.has(name));
  const users = unstarted.toSorted((a, b) => Number(skipped.has(a.name)) - Number(skipped.has(b.name)));
  return findMissingResult(users, taskRuns, (name) => `task "${name}" could not start`);
}
