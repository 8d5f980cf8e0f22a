import { SECOND } from "../../base/clock.ts";
import { msOf } from "../../base/time.ts";
import { period } from "../../model/course.ts";
import type { Answer, StepAnswer } from "../answer.ts";
import { dropIdleSaving, measure } from "./measure.ts";
import type { Attempt } from "./schedule.ts";
import { Axis, addSeconds } from "./spans.ts";
import { toStepTime } from "./time-run.ts";

/** The times that a record holds, once the pods and Events that showed them are gone. */

function countUnknown({ timing }: Answer): number {
  const spans = timing?.chart?.rows.flatMap((row) => row.spans) ?? [];
  return timing?.chart ? addSeconds(spans.filter(({ phase }) => phase === "unknown")) : Infinity;
}

export function hasLostTimes(answer: Answer): boolean {
  return !!answer.timing && countUnknown(answer) > 0;
}

export function withRecordedTimes(live: Answer, recorded: Answer): Answer {
  if (!recorded.timing || countUnknown(recorded) >= countUnknown(live)) return live;
  // A record's names have no values in them, so a step is known by its pod.
  const byPod = new Map([...recorded.steps, ...recorded.history].map(({ pod, spans }) => [pod?.name, spans]));
  const renew = (step: StepAnswer): StepAnswer => ({
    ...step,
    spans: (step.pod && byPod.get(step.pod.name)) ?? step.spans,
  });
  return { ...live, timing: recorded.timing, steps: live.steps.map(renew), history: live.history.map(renew) };
}

/** Times a run with no object anew, over steps that come from several answers, each with its own beginning. */
export function retime(answer: Answer, sources: Answer[], beganMs: number, endedMs: number): Answer {
  const origins = new Map(
    sources.flatMap(({ steps, history, timing }) =>
      [...steps, ...history].map((step) => [step, msOf(timing?.started)]),
    ),
  );
  const all = [...answer.steps, ...answer.history];
  const ids = new Map(
    all.map((step, index) => [step, `${step.pod?.name ?? step.name}${step.attempt ? ` ${index}` : ""}`]),
  );
  const attempts = all.flatMap((step): Attempt[] => {
    const { name, attempt, verdict, excuse, pod, spans = [] } = step;
    const [startedMs, origin = 0] = [msOf(step.started), origins.get(step)];
    const periods = spans.map(({ phase, start, seconds, detail }) =>
      period(phase, origin + start * SECOND, origin + (start + seconds) * SECOND, detail),
    );
    const own = { id: ids.get(step) ?? "", name, attempt, verdict, isRetried: excuse === "retried", node: pod?.node };
    return startedMs ? [{ ...own, startedMs, endedMs: msOf(step.since) ?? endedMs, periods }] : [];
  });
  const { timing, steps } = measure(attempts, undefined, new Axis(beganMs, endedMs));
  const renew = (step: StepAnswer): StepAnswer => ({ ...step, ...toStepTime(steps.get(ids.get(step) ?? "")) });
  return {
    ...answer,
    timing: dropIdleSaving(timing, answer),
    steps: answer.steps.map(renew),
    history: answer.history.map(renew),
  };
}
