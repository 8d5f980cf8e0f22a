import { formatTime } from "../../base/time.ts";
import { isCause } from "../../model/causes/cause.ts";
import type { Course, Period } from "../../model/course.ts";
import type { Finding } from "../../model/finding.ts";
import type { Verdict } from "../../model/run.ts";
import { drawChart } from "./chart.ts";
import { findSaving } from "./saving.ts";
import { type Attempt, inferCourse, type Leg, type Placed, Schedule, sortCourse } from "./schedule.ts";
import { type Axis, addByPhase, addSeconds, clipSpans, findHighest } from "./spans.ts";
import type { PathPart, TimeSpent } from "./types.ts";

const MOST_PATH_PARTS = 100;

export interface Measurement {
  timing: { seconds: number } & TimeSpent;
  /** By the attempt's ID. */
  steps: Map<string, Placed>;
}

/** `held` is what holds up the run as a whole, after its last step. */
export function measure(attempts: Attempt[], given: Course | undefined, axis: Axis, held: Period[] = []): Measurement {
  const course = (given && sortCourse(given)) ?? inferCourse(attempts);
  const schedule = new Schedule(attempts, course, axis);
  const steps = [...schedule.placed.values()].filter(({ endedMs }) => endedMs >= axis.beganMs);
  const last = findLast(steps);
  const path: Leg[] = [{ spans: axis.split(last?.end ?? 0, axis.seconds, held, course.explainGap) }];
  for (let step = last, until = last?.end ?? 0; step && until > 0; step = step.after) {
    path.push({ step, spans: clipSpans(step.spans, 0, until) });
    until = Math.min(until, step.ready);
    // A step that began beside others, with no step before it, leaves the run's start to account for.
    if (!step.after) path.push({ spans: axis.split(0, until, []) });
  }
  const legs = path.filter(({ spans }) => spans.length > 0).reverse();
  const timing = {
    ...{ seconds: axis.seconds, started: formatTime(axis.beganMs) },
    phases: addByPhase(legs.flatMap(({ spans }) => spans)),
    criticalPath: toPathParts(legs),
    saving: last && isBlocked(last) ? undefined : findSaving(schedule, legs, course.fixes),
    chart: drawChart(steps, legs, axis.seconds),
  };
  return { timing, steps: schedule.placed };
}

/** Of steps that end together, as all do that are under way, the one that is stuck or at work holds the others up. */
function findLast(steps: Placed[]): Placed | undefined {
  const own = steps.filter(({ stage }) => stage.doneMs === undefined);
  const candidates = own.length > 0 ? own : steps;
  const end = findHighest(candidates, (step) => step.end)?.end;
  const last = candidates.filter((step) => step.end === end);
  const [foremost = last] = ["stuck", "running", "waiting"]
    .map((wanted) => last.filter(({ verdict }) => verdict === wanted))
    .filter((found) => found.length > 0);
  return findHighest(foremost, ({ startedMs }) => -startedMs);
}

/** It is not slow but broken, and its cause has the fix. */
function isBlocked({ verdict, spans }: Placed): boolean {
  return verdict === "stuck" || (verdict === "failed" && !spans.some(({ phase }) => phase === "work"));
}

function toPathParts(legs: Leg[]): PathPart[] {
  const size = Math.ceil(legs.length / MOST_PATH_PARTS);
  return [...Map.groupBy(legs, (_, index) => Math.floor(index / size)).values()].map((group) => {
    const [first, ...others] = group.flatMap(({ step }) => step ?? []);
    const spans = group.flatMap((leg) => leg.spans);
    return {
      ...{ step: first?.name, attempt: first?.attempt, more: others.length || undefined },
      ...{ start: spans[0]?.start ?? 0, seconds: addSeconds(spans), phases: addByPhase(spans) },
    };
  });
}

/** A run that is stuck, or whose work ended in a failure, needs the fix of its cause and no advice on its speed. */
export function dropIdleSaving<Timing extends TimeSpent>(
  timing: Timing,
  { verdict, cause }: { verdict: Verdict; cause?: Pick<Finding, "reason"> },
): Timing {
  const isFailedWork = verdict === "failed" && timing.saving?.phase === "work" && !isCause(cause, "TimedOut");
  const hasNotBegun = timing.saving?.phase === "controller" && !timing.criticalPath?.some(({ step }) => step);
  return verdict === "stuck" || isFailedWork || hasNotBegun ? { ...timing, saving: undefined } : timing;
}
