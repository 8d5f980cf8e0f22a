import { MINUTE } from "../../base/clock.ts";
import { clean } from "../../base/text.ts";
import { msOf } from "../../base/time.ts";
import { quote } from "../../model/causes/cause.ts";
import type { Finding } from "../../model/finding.ts";
import { stopWrittenMs } from "../../model/spec-writers.ts";
import { cancelIgnored, cancelUnknown, resolving } from "./causes.ts";
import { type Condition, conditionOf, isFinished, type PipelineRunObject } from "./status.ts";

/** By kind, what `spec.status` may say. The first cancels the run. */
const COMMANDS = {
  TaskRun: ["TaskRunCancelled", "TaskRunPending"],
  PipelineRun: ["Cancelled", "CancelledRunFinally", "StoppedRunFinally", "PipelineRunPending"],
};
const CANCEL_TAKES_MS = MINUTE;
/** Tekton gives a resolver one minute by default. */
export const LONGEST_ANSWER_MS = 5 * MINUTE;

/** A command in `spec.status` that has had no effect. */
export function readIgnoredCancel(
  kind: keyof typeof COMMANDS,
  run: PipelineRunObject,
  nowMs: number,
): Finding | undefined {
  const command = run.spec?.status;
  const { reason = "", message } = conditionOf(run.status);
  if (!command || isFinished(run) || command.endsWith("Pending") || /^(Cancelled|Stopped)RunningFinally$/.test(reason))
    return undefined;
  const sinceMs = stopWrittenMs(run);
  if (!COMMANDS[kind].includes(command))
    return { ...cancelUnknown(kind, clean(command), COMMANDS[kind][0] ?? ""), sinceMs };
  const hasFailed = reason === "PipelineRunCouldntCancel";
  if (!hasFailed && nowMs - (sinceMs ?? nowMs) < CANCEL_TAKES_MS) return undefined;
  return { ...cancelIgnored(kind, command), details: hasFailed ? quote(message) : [], sinceMs };
}

export function readResolving({ reason = "", lastTransitionTime }: Condition, nowMs: number): Finding | undefined {
  const isStuck = nowMs - (msOf(lastTransitionTime) ?? nowMs) > LONGEST_ANSWER_MS;
  return reason.startsWith("Resolving") ? { ...resolving(), isStuck } : undefined;
}
