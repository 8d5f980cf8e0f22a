import { msOf } from "../../base/time.ts";
import { quote } from "../../model/causes/cause.ts";
import type { Run, RunObject, RunReader } from "../../model/run.ts";
import { readRefusal } from "../refusal.ts";
import { scheduleCause } from "../schedule.ts";
import { scheduleStopped, submissionFailed } from "./causes.ts";

interface CronWorkflow extends RunObject {
  spec?: { schedule?: string; schedules?: string[]; suspend?: boolean };
  status?: {
    phase?: string;
    lastScheduledTime?: string;
    conditions?: { type?: string; status?: string; message?: string }[];
  };
}

export const cronWorkflows: RunReader<CronWorkflow> = {
  isFinished: () => false,
  read({ spec, status }: CronWorkflow): Run {
    const startedMs = msOf(status?.lastScheduledTime);
    const error = status?.conditions?.find(
      ({ type = "", status }) => /^(Spec|Submission)Error$/.test(type) && status === "True",
    );
    const fault = error && submissionFailed(quote(error.message)[0]);
    const ended = status?.phase === "Stopped" ? scheduleStopped() : undefined;
    const schedules = spec?.schedules ?? [spec?.schedule ?? ""];
    const cause =
      readRefusal(error?.message, "Workflow") ?? fault ?? ended ?? scheduleCause(schedules, !!spec?.suspend, startedMs);
    return { phase: "active", startedMs, cause, steps: [] };
  },
};
