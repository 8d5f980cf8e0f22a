import type { V1CronJob } from "@kubernetes/client-node";
import { msOf } from "../../base/time.ts";
import type { Run, RunContext, RunReader } from "../../model/run.ts";
import { scheduleCause } from "../schedule.ts";
import { creationFailureOf } from "./run.ts";

export const cronJobs: RunReader<V1CronJob> = {
  isFinished: () => false,
  readsEvents: true,

  read(cronJob: V1CronJob, { events, nowMs }: RunContext): Run {
    const { spec, status } = cronJob;
    const startedMs = msOf(status?.lastScheduleTime);
    const refusal = spec?.suspend ? undefined : creationFailureOf(events, "Job", startedMs ?? 0);
    const schedule = {
      ...{ spec: spec ?? {}, schedules: [spec?.schedule ?? ""], timeZone: spec?.timeZone, lastStartMs: startedMs },
      ...{ kind: "Job", active: status?.active, deadlineField: "spec.jobTemplate.spec.activeDeadlineSeconds" },
    };
    // A quota on Jobs counts the finished ones too, so waiting frees nothing.
    const cause = refusal ? { ...refusal, isStuck: true } : scheduleCause(cronJob, schedule, nowMs);
    return { phase: "active", startedMs, cause, steps: [] };
  },
};
