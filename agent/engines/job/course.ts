import type { CoreV1Event, V1Job } from "@kubernetes/client-node";
import { doubling } from "../../base/backoff.ts";
import { MINUTE, SECOND } from "../../base/clock.ts";
import { clean } from "../../base/text.ts";
import { msOf, timeOf } from "../../base/time.ts";
import {
  type Course,
  countUpTo,
  findSlotWaits,
  type Period,
  period,
  type Stage,
  usualDelay,
} from "../../model/course.ts";
import type { RunContext, Step } from "../../model/run.ts";
import { QUEUE_LABEL } from "./kueue.ts";

/** The Job controller doubles its pause at each failure. */
const FIRST_BACKOFF_MS = 10 * SECOND;
const LONGEST_BACKOFF_MS = 10 * MINUTE;

export function readJobCourse(job: V1Job, all: Step[], { events }: RunContext): Course {
  const { active = 0, succeeded = 0, failed = 0 } = job.status ?? {};
  const { parallelism = 1, completions = 1, backoffLimitPerIndex } = job.spec ?? {};
  const steps = all.filter(({ podName }) => podName).sort((a, b) => (a.startedMs ?? 0) - (b.startedMs ?? 0));
  const fanOut = Math.max(parallelism, completions) > 1 ? job.metadata?.name : undefined;
  // Where pods are gone, a gap may be the time in which they ran.
  const isWhole = steps.length >= active + succeeded + failed;
  const slotWaits = findSlotWaits(isWhole ? steps : [], parallelism);
  const suspension = findSuspension(job, events);
  const held = [...(suspension ? [suspension] : []), ...listQuotaWaits(events, steps)];
  const findJobBackoff = trackFailures(steps);
  const stages = new Map<string, Stage>();
  for (const attempts of Map.groupBy(steps, ({ name }) => name).values()) {
    const findBackoff = backoffLimitPerIndex === undefined ? findJobBackoff : trackFailures(attempts);
    for (const [index, step] of attempts.entries()) {
      const { podName = "", startedMs = 0 } = step;
      const before = held.map((wait) => ({ ...wait, toMs: Math.min(wait.toMs, startedMs) }));
      const periods = [before, slotWaits.get(step) ?? [], findBackoff(startedMs)].flat();
      stages.set(podName, { needs: [attempts[index - 1]?.podName ?? []].flat(), startedMs, periods, fanOut });
    }
  }
  return {
    beganMs: suspension && msOf(job.metadata?.creationTimestamp),
    stages,
    // A suspension deletes the pods that run, and does not count them.
    explainGap: (fromMs, toMs) =>
      isWhole && toMs > (suspension?.fromMs ?? 0) ? [...held, ...usualDelay(fromMs, toMs)] : held,
  };
}

/** Gives the pause that came before a pod of this time. A success puts the count of failures back to 0. */
function trackFailures(steps: Step[]): (createdMs: number) => Period[] {
  const ended = steps.filter(({ endedMs }) => endedMs).sort((a, b) => (a.endedMs ?? 0) - (b.endedMs ?? 0));
  const ends = ended.map(({ endedMs = 0 }) => endedMs);
  const inARow: number[] = [];
  for (const { phase } of ended) inARow.push(phase === "failed" ? (inARow.at(-1) ?? 0) + 1 : 0);
  return (createdMs) => {
    const last = countUpTo(ends, createdMs - 1) - 1;
    const [failures, fromMs = 0] = [inARow[last], ends[last]];
    if (!failures) return [];
    const pauseMs = doubling(failures, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS);
    return [period("backoff", fromMs, Math.min(fromMs + pauseMs, createdMs))];
  };
}

/** Its condition has only the last change. A Job whose spec was edited just once, to resume it, was created suspended. */
function findSuspension({ metadata, status }: V1Job, events: CoreV1Event[]): Period | undefined {
  const condition = status?.conditions?.find(({ type }) => type === "Suspended");
  const changedMs = msOf(condition?.lastTransitionTime);
  if (!changedMs) return undefined;
  const queue = metadata?.labels?.[QUEUE_LABEL];
  const wait = (fromMs: number, toMs?: number): Period =>
    queue ? period("queue", fromMs, toMs, `queue ${clean(queue)}`) : period("suspended", fromMs, toMs, "spec.suspend");
  if (condition?.status === "True") return wait(changedMs);
  if ((metadata?.generation ?? Infinity) <= 2) return wait(-Infinity, changedMs);
  const notices = events.filter(({ reason }) => reason === "Suspended").map(timeOf);
  return wait(notices.length > 0 ? Math.max(...notices) : changedMs, changedMs);
}

/** From a quota's first refusal to the first pod after its last. */
function listQuotaWaits(events: CoreV1Event[], steps: Step[]): Period[] {
  const refusals = events.filter(
    ({ reason, message }) => reason === "FailedCreate" && message?.includes("exceeded quota"),
  );
  if (refusals.length === 0) return [];
  const fromMs = Math.min(...refusals.map((event) => msOf(event.firstTimestamp) ?? timeOf(event)));
  const lastMs = Math.max(...refusals.map(timeOf));
  return [
    period("queue", fromMs, steps.find(({ startedMs = 0 }) => startedMs >= lastMs)?.startedMs, "a ResourceQuota"),
  ];
}
