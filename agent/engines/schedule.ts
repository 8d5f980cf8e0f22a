import { quoted } from "../base/text.ts";
import type { Cause } from "../model/run.ts";

/** What to say of a schedule that has no run to show. */
export function scheduleCause(schedules: string[], isSuspended: boolean, lastStartMs: number | undefined): Cause {
  if (isSuspended) {
    const fix = "Ask whoever suspended it. Setting spec.suspend to false may start a missed run at once.";
    return { reason: "Suspended", summary: "the schedule is suspended, and starts no run.", fix };
  }
  const past = lastStartMs ? "its latest run has been deleted" : "it has not run yet";
  return {
    reason: "NotDue",
    summary: `${past}; its schedule is ${quoted(schedules)}.`,
    // Argo rejects an invalid CronWorkflow in its log alone.
    fix: "If it should have run by now, read its controller's log: a spec that it rejects may leave no other trace.",
    sinceMs: lastStartMs,
  };
}
