import { notDue, scheduleSuspended } from "../model/causes/run.ts";
import type { Finding } from "../model/finding.ts";

/** What to say of a schedule that has no run to show. */
export function scheduleCause(schedules: string[], isSuspended: boolean, lastStartMs: number | undefined): Finding {
  return isSuspended ? scheduleSuspended() : { ...notDue(schedules, !!lastStartMs), sinceMs: lastStartMs };
}
