import { msOf } from "../../base/time.ts";
import { isCause, quote } from "../../model/causes/cause.ts";
import type { Finding } from "../../model/finding.ts";
import type { Run, RunContext, RunObject, RunReader } from "../../model/run.ts";
import { scheduleWrittenMs } from "../../model/spec-writers.ts";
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
    const fault = error && submissionFailed(quote(error.message)[0]);
    const ended = status?.phase === "Stopped" ? scheduleStopped() : undefined;
    const cause = readRefusal(error?.message, "Workflow") ?? fault ?? ended ?? inferCause(cron, context);
    return { phase: "active", startedMs: msOf(status?.lastScheduledTime), cause, steps: [] };
  },
};

/** For one whose status names no error. */
function inferCause(cron: CronWorkflow, { events, nowMs, isAbsent }: RunContext): Finding {
  const { spec = {}, status, metadata } = cron;
  const writtenMs = scheduleWrittenMs(cron, { orStatus: false });
  const timed = checkTimes(cron, nowMs);
  // A start proves that Argo accepts the spec, whatever we would make of it.
  const isAccepted = (msOf(status?.lastScheduledTime) ?? 0) > writtenMs && !isLate(timed);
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
  // A deadline that is too short has a cause of its own.
  return wasTried(cron) || timed.class === "definition" ? timed : { ...cronNeverTried(), details, sinceMs };
}

function checkTimes(cron: CronWorkflow, nowMs: number): Finding {
  const { spec = {}, status } = cron;
  const schedule: Schedule = {
    ...{ spec, schedules: listSchedules(spec), timeZone: spec.timezone, lastStartMs: msOf(status?.lastScheduledTime) },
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
