import { msOf } from "../../base/time.ts";
import type { Run, RunObject, RunReader } from "../../model/run.ts";
import { quote, readRefusal } from "../causes.ts";
import { scheduleCause } from "../schedule.ts";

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
    const fault = error && {
      reason: "SubmissionFailed",
      summary: `Argo cannot start a Workflow from it: ${quote(error.message)[0]}`,
      fix: "Correct what Argo names. The next Workflow starts on schedule.",
      isStuck: true,
    };
    const ended =
      status?.phase === "Stopped"
        ? { reason: "Suspended", summary: "its stopStrategy has ended the schedule, and it starts no run." }
        : undefined;
    const schedules = spec?.schedules ?? [spec?.schedule ?? ""];
    const cause =
      readRefusal(error?.message, "Workflow") ?? fault ?? ended ?? scheduleCause(schedules, !!spec?.suspend, startedMs);
    return { phase: "active", startedMs, cause, steps: [] };
  },
};
