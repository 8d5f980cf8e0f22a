import { quoted } from "../../base/text.ts";
import type { Finding } from "../finding.ts";
import { cause } from "./cause.ts";

/** Why a schedule starts no run. */

/** The controllers look at a schedule only every so often, and Kubernetes warns of a shorter deadline than this. */
const SHORTEST_SAFE_DEADLINE_SECONDS = 10;
const CHECK_CONTROLLER =
  "Check that its controller runs, and read its log: a spec that it rejects may leave no other trace.";

export const scheduleSuspended = cause("Suspended/schedule", "cancelled", () => ({
  summary: "the schedule is suspended, and starts no run.",
  fix: "Ask whoever suspended it. Setting spec.suspend to false may start a missed run at once.",
}));

export const notDue = cause("NotDue", "definition", (schedules: string[], hasRun: boolean) => ({
  summary: `${hasRun ? "its latest run has been deleted" : "it has not run yet"}; its schedule is ${quoted(schedules)}.`,
  fix: "If it should have run by now, read its controller's log: a spec that it rejects may leave no other trace.",
}));

export const scheduleBlocked = cause(
  "ScheduleBlocked",
  "step",
  (kind: string, deadlineField: string) => ({
    summary: `an earlier ${kind} has not ended, so concurrencyPolicy Forbid skips each new start.`,
    fix: `Run stepwarden explain on that ${kind}, and delete it if it hangs. Set or shorten ${deadlineField}, so that the next one cannot block the schedule.`,
  }),
  (own) => own,
);

const deadlineTooShort = cause("ScheduleMissed/deadline", "definition", (seconds: number) => ({
  summary: `it is overdue, most likely because its startingDeadlineSeconds of ${seconds} drops each start that comes a moment late.`,
  fix: "Raise spec.startingDeadlineSeconds to a minute or more, or remove it. If starts are still missed, check that its controller runs.",
  isStuck: true,
}));

const overdue = cause("ScheduleMissed", "infrastructure", (seconds: number | undefined) => ({
  summary: `it is overdue: its controller has not started the runs that were due${seconds ? ` within its startingDeadlineSeconds of ${seconds}` : ""}.`,
  fix: `${CHECK_CONTROLLER}${seconds ? " If it is only late, raise spec.startingDeadlineSeconds." : ""}`,
  isStuck: true,
}));

export function scheduleMissed(deadlineSeconds: number | undefined): Finding {
  const isTooShort = deadlineSeconds !== undefined && deadlineSeconds <= SHORTEST_SAFE_DEADLINE_SECONDS;
  return isTooShort ? deadlineTooShort(deadlineSeconds) : overdue(deadlineSeconds);
}
