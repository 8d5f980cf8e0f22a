import { MINUTE, SECOND } from "../base/clock.ts";
import { plural, quoted } from "../base/text.ts";
import { formatTime, msOf } from "../base/time.ts";
import { notDue, scheduleBlocked, scheduleMissed, scheduleSuspended } from "../model/causes/schedule.ts";
import type { Finding } from "../model/finding.ts";
import type { RunObject } from "../model/run.ts";
import { scheduleWrittenMs } from "../model/spec-writers.ts";
import { dueTimes, type Timetable } from "./due-times.ts";

/** What a CronJob and a CronWorkflow state alike. */
export interface Schedule extends Timetable {
  spec: { suspend?: boolean; concurrencyPolicy?: string; startingDeadlineSeconds?: number };
  /** The kind of run that it starts, and those that have not ended. */
  kind: string;
  active?: { name?: string }[];
  /** The field that limits how long one of its runs takes. */
  deadlineField: string;
  /** For one with a condition that may leave out any start, what to say when some were. */
  skipped?: Finding;
  /** Starts that were due before this do not count. */
  fromMs?: number;
}

/** A controller that is up starts a run within a second or two. */
const START_TAKES_MS = 10 * SECOND;
const OVERDUE_MS = MINUTE;
/** `Forbid` is there so that a slow run can cost a start. It is trouble when that goes on. */
const BLOCKED = { starts: 2, ms: 60 * MINUTE };
const MOST_COUNTED = 100;

/** What to say of a schedule itself, whatever has become of its latest run. */
export function scheduleCause(object: RunObject, schedule: Schedule, nowMs: number): Finding {
  const { spec, schedules, lastStartMs, kind, active = [] } = schedule;
  if (spec.suspend) return scheduleSuspended();
  const holders = spec.concurrencyPolicy === "Forbid" ? active.flatMap(({ name }) => name ?? []) : [];
  // A start was not missed if the schedule was then another, was suspended, or waited for a run that has since ended.
  const afterMs = Math.max(
    schedule.fromMs ?? 0,
    lastStartMs ?? msOf(object.metadata?.creationTimestamp) ?? nowMs,
    scheduleWrittenMs(object, { orStatus: spec.concurrencyPolicy === "Forbid" && holders.length === 0 }),
  );
  const due = dueTimes(schedule, afterMs, nowMs - START_TAKES_MS, MOST_COUNTED + 1);
  const [sinceMs = nowMs] = due;
  if (nowMs - sinceMs < OVERDUE_MS) return { ...notDue(schedules, !!lastStartMs), sinceMs: lastStartMs };
  const count = due.length > MOST_COUNTED ? `More than ${MOST_COUNTED} starts` : plural(due.length, "start");
  const tally = (verb: string): string =>
    `${count} ${due.length === 1 ? "was" : "were"} ${verb}, the first at ${formatTime(sinceMs).replace(".000", "")}. Its schedule is ${quoted(schedules)}.`;
  if (holders.length === 0 && schedule.skipped) return { ...schedule.skipped, details: [tally("left out")], sinceMs };
  if (holders.length === 0)
    return { ...scheduleMissed(spec.startingDeadlineSeconds), details: [tally("missed")], sinceMs };
  return {
    ...scheduleBlocked(kind, schedule.deadlineField),
    details: [tally("skipped"), `It waits for ${kind} ${quoted(holders)}.`],
    isStuck: !schedule.skipped && (due.length >= BLOCKED.starts || nowMs - sinceMs > BLOCKED.ms),
    sinceMs,
  };
}
