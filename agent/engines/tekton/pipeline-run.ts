import { quote } from "../../model/causes/cause.ts";
import { stopped, timedOut } from "../../model/causes/run.ts";
import type { Finding } from "../../model/finding.ts";
import type { Run, RunContext, RunObject, RunReader, Step } from "../../model/run.ts";
import { stepsOfPods } from "../pod-steps.ts";
import { readRefusal } from "../refusal.ts";
import { awaitsCustomTask, createdPending, PIPELINE_TIMEOUT, rejected, resolving } from "./causes.ts";
import { type Condition, conditionOf, isFinished, limitIn, outlineOf, stepNameOf, taskRuns } from "./task-run.ts";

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
  return names.length > 0 ? [{ name: names.join(" or "), phase: "pending", cause: awaitsCustomTask() }] : [];
}

function causeOf({ spec, status }: PipelineRun, steps: Step[]): Finding | undefined {
  const { reason = "", message = "", status: outcome } = conditionOf(status);
  if (spec?.status === "PipelineRunPending") return createdPending("PipelineRun");
  if (reason.startsWith("Resolving")) return { ...resolving(), details: quote(message) };
  if (outcome !== "False") return readRefusal(message, "claim");
  if (reason === "PipelineRunTimeout") return timedOut(PIPELINE_TIMEOUT, limitIn(message));
  if (spec?.status) return stopped("PipelineRun", spec.status);
  const isExplained =
    reason === "Failed" &&
    steps.some(({ phase, excuse }) => phase === "failed" && excuse !== "retried" && excuse !== "tolerated");
  return isExplained
    ? undefined
    : (readRefusal(message, "TaskRun or claim") ?? rejected("PipelineRun", reason, ...quote(message)));
}
