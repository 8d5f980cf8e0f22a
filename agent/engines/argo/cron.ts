import { msOf } from "../../base/time.ts";
import { isCause, quote } from "../../model/causes/cause.ts";
import type { Finding } from "../../model/finding.ts";
import type { Run, RunContext, RunObject, RunReader } from "../../model/run.ts";
import { editedAfterStatusMs, scheduleWrittenMs } from "../../model/spec-writers.ts";
import { readRefusal } from "../refusal.ts";
import { type Schedule, scheduleCause } from "../schedule.ts";
import { cronLacksReferent, cronNeverTried, cronUnreadable, scheduleSkipped } from "./causes/cron.ts";
import { scheduleStopped, submissionFailed } from "./causes/run.ts";
import { type CronSpec, findSpecError, listSchedules, listTemplateRefs } from "./cron-spec.ts";

interface CronWorkflow extends RunObject {
  spec?: CronSpec;
  status?: {
    phase?: string;
    active?: Schedule["active"];
    lastScheduledTime?: string;
    conditions?: { type?: string; status?: string; message?: string }[];
  };
}

/** Argo writes it the first time that a start is due, even if `when` then leaves that start out. */
const TRIED_ANNOTATION = "cronworkflows.argoproj.io/last-used-schedule";

export const cronWorkflows: RunReader<CronWorkflow> = {
  isFinished: () => false,
  readsEvents: true,
  listRequired: (cron, nowMs) => (isLate(checkTimes(cron, nowMs)) ? listTemplateRefs(cron.spec ?? {}) : []),

  read(cron: CronWorkflow, context: RunContext): Run {
    const { status } = cron;
    const error = status?.conditions?.find(
      ({ type = "", status }) => /^(Spec|Submission)Error$/.test(type) && status === "True",
    );
    const ended = status?.phase === "Stopped" ? scheduleStopped() : undefined;
    const cause = error ? readError(cron, error.message, context) : (ended ?? inferCause(cron, context));
    return { phase: "active", startedMs: msOf(status?.lastScheduledTime), cause, steps: [] };
  },
};

/** Argo removes an error only at the next start, so until one is due, an edit may have corrected it. */
function readError(cron: CronWorkflow, message: string | undefined, context: RunContext): Finding {
  const editedMs = editedAfterStatusMs(cron);
  if (editedMs) {
    const timed = checkTimes(cron, context.nowMs, editedMs);
    if (isCause(timed, "NotDue") || isCause(timed, "Suspended")) {
      const cause = inferCause(cron, context, timed);
      const earlier = ["It has been edited since Argo last failed to start it.", ...quote(message)];
      return { ...cause, details: [...(cause.details ?? []), ...earlier] };
    }
  }
  return readRefusal(message, "Workflow") ?? submissionFailed(quote(message)[0]);
}

/** For one whose status names no error that still holds. */
function inferCause(
  cron: CronWorkflow,
  { events, nowMs, isAbsent }: RunContext,
  timed: Finding = checkTimes(cron, nowMs),
): Finding {
  const { spec = {}, status, metadata } = cron;
  const writtenMs = scheduleWrittenMs(cron, { orStatus: false });
  // A start proves that Argo accepts the spec, whatever we would make of it.
  const isAccepted =
    (msOf(status?.lastScheduledTime) ?? 0) > (editedAfterStatusMs(cron) ?? writtenMs) && !isLate(timed);
  if (cron.spec && !isAccepted && !spec.suspend) {
    const event = events.findLast(
      (each) => each.reason === "Malformed" && each.involvedObject.resourceVersion === metadata?.resourceVersion,
    );
    const error = event
      ? { ...cronUnreadable(), details: quote(event.message) }
      : findSpecError(metadata?.name ?? "", spec);
    if (error) return { ...error, sinceMs: writtenMs || undefined };
  }
  if (!isLate(timed)) return timed;
  const { details, sinceMs } = timed;
  const absent = listTemplateRefs(spec).find((each) => isAbsent?.(each));
  if (absent) return { ...cronLacksReferent(absent.name, !!absent.isGlobal), details, sinceMs };
  return wasTried(cron) ? timed : { ...cronNeverTried(), details, sinceMs };
}

function checkTimes(cron: CronWorkflow, nowMs: number, fromMs?: number): Finding {
  const { spec = {}, status } = cron;
  const schedule: Schedule = {
    // Unlike a CronJob's, Argo's startingDeadlineSeconds drops no start. It only lets a controller make up for one.
    spec: { ...spec, startingDeadlineSeconds: undefined },
    ...{
      fromMs,
      schedules: listSchedules(spec),
      timeZone: spec.timezone,
      lastStartMs: msOf(status?.lastScheduledTime),
    },
    ...{ kind: "Workflow", active: status?.active, deadlineField: "spec.workflowSpec.activeDeadlineSeconds" },
    skipped: spec.when && wasTried(cron) ? scheduleSkipped() : undefined,
  };
  return scheduleCause(cron, schedule, nowMs);
}

function wasTried({ metadata, status }: CronWorkflow): boolean {
  return !!(status?.lastScheduledTime ?? metadata?.annotations?.[TRIED_ANNOTATION]);
}

function isLate(cause: Finding): boolean {
  return isCause(cause, "ScheduleMissed");
}
