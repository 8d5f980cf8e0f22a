import { msOf } from "../../base/time.ts";
import { quote } from "../../model/causes/cause.ts";
import type { Run, RunContext, RunObject, RunReader } from "../../model/run.ts";
import { readRefusal } from "../refusal.ts";
import { type Schedule, scheduleCause } from "../schedule.ts";
import { scheduleStopped, submissionFailed } from "./causes/run.ts";

interface CronWorkflow extends RunObject {
  spec?: Schedule["spec"] & { schedule?: string; schedules?: string[]; timezone?: string; when?: string };
  status?: {
    phase?: string;
    active?: Schedule["active"];
    lastScheduledTime?: string;
    conditions?: { type?: string; status?: string; message?: string }[];
  };
}

export const cronWorkflows: RunReader<CronWorkflow> = {
  isFinished: () => false,
  read(cron: CronWorkflow, { nowMs }: RunContext): Run {
    const { spec = {}, status } = cron;
    const startedMs = msOf(status?.lastScheduledTime);
    const error = status?.conditions?.find(
      ({ type = "", status }) => /^(Spec|Submission)Error$/.test(type) && status === "True",
    );
    const fault = error && submissionFailed(quote(error.message)[0]);
    const ended = status?.phase === "Stopped" ? scheduleStopped() : undefined;
    const schedules = spec?.schedules ?? [spec?.schedule ?? ""];
    const schedule = {
      ...{ spec, schedules, timeZone: spec.timezone, lastStartMs: startedMs, isConditional: !!spec.when },
      ...{ kind: "Workflow", active: status?.active, deadlineField: "spec.workflowSpec.activeDeadlineSeconds" },
    };
    const cause = readRefusal(error?.message, "Workflow") ?? fault ?? ended ?? scheduleCause(cron, schedule, nowMs);
    return { phase: "active", startedMs, cause, steps: [] };
  },
};
