import type { Cause, Run, RunContext, RunObject, RunReader, Step } from "../../model/run.ts";
import { readRefusal, stopped, suspended, timedOut } from "../causes.ts";
import { stepsOfPods } from "../pod-steps.ts";
import {
  type Condition,
  conditionOf,
  isFinished,
  limitIn,
  outlineOf,
  rejection,
  resolving,
  stepNameOf,
  taskRuns,
} from "./task-run.ts";

interface PipelineRun extends RunObject {
  spec?: { status?: string };
  status?: { conditions?: Condition[]; childReferences?: { kind?: string; pipelineTaskName?: string }[] };
}

export const pipelineRuns: RunReader<PipelineRun> = {
  isFinished,
  stepNameOf,
  logNoise: taskRuns.logNoise,
  read(pipelineRun: PipelineRun, { children, pods }: RunContext): Run {
    const outline = outlineOf(pipelineRun);
    const steps = children.length > 0 ? children.flatMap((child) => child.steps) : stepsOfPods(pods, stepNameOf);
    const isPartial = children.length < (pipelineRun.status?.childReferences?.length ?? 0);
    const isIdle =
      outline.phase === "active" && steps.every(({ phase }) => phase === "succeeded" || phase === "failed");
    return {
      ...outline,
      cause: causeOf(pipelineRun, steps),
      isPartial,
      steps: isIdle ? [...steps, ...customTasksOf(pipelineRun)] : steps,
    };
  },
};

/** A custom task, such as an approval, has no TaskRun and no pod. With nothing else under way, one of them must be. */
function customTasksOf({ status }: PipelineRun): Step[] {
  const names = (status?.childReferences ?? [])
    .filter(({ kind }) => kind !== "TaskRun")
    .map((each) => each.pipelineTaskName);
  const cause = { reason: "CustomTask", summary: "it waits for a custom task, which has a controller of its own." };
  return names.length > 0 ? [{ name: names.join(" or "), phase: "pending", cause }] : [];
}

function causeOf({ spec, status }: PipelineRun, steps: Step[]): Cause | undefined {
  const { reason = "", message = "", status: outcome } = conditionOf(status);
  if (spec?.status === "PipelineRunPending")
    return suspended("the PipelineRun was created as pending.", "clear its spec.status");
  if (reason.startsWith("Resolving")) return resolving(message);
  if (outcome !== "False") return readRefusal(message, "claim");
  if (reason === "PipelineRunTimeout")
    return timedOut(`the PipelineRun reached its timeout${limitIn(message)}.`, "its timeouts");
  if (spec?.status) return stopped(`someone stopped the PipelineRun (${spec.status}).`);
  const isExplained =
    reason === "Failed" &&
    steps.some(({ phase, excuse }) => phase === "failed" && excuse !== "retried" && excuse !== "tolerated");
  return isExplained
    ? undefined
    : (readRefusal(message, "TaskRun or claim") ?? rejection("PipelineRun", reason, message));
}
