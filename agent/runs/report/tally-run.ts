import type { RunSummary, StepFailures, Tally } from "../../../proto/history.ts";
import type { PodUsage } from "../../../proto/usage.ts";
import { SECOND } from "../../base/clock.ts";
import { sum } from "../../base/sum.ts";
import { clean } from "../../base/text.ts";
import { measureUnion, msOf } from "../../base/time.ts";
import { findPodLayout } from "../../engines/pod-layout.ts";
import { toTotals, wasSaved } from "../../sizing/totals.ts";
import type { Answer, FindingAnswer, StepAnswer } from "../answer.ts";
import { nameAcrossRuns } from "../step-name.ts";
import { addTallies, NO_TALLY } from "./tally.ts";

const LONGEST_STEP = 80;

/** What one run adds to `report` and to the recorder's metrics. `attempts` are those that no earlier record has. */
export function tallyRun(run: RunSummary, attempts: StepAnswer[], answer?: Pick<Answer, "pods" | "notes">): Tally {
  const hasSucceeded = run.verdict === "succeeded";
  const isCancelled = !hasSucceeded && run.class === "cancelled";
  const startedMs = msOf(run.startedAt) ?? 0;
  const endedPods = (answer?.pods ?? []).filter(({ ended, time }) => ended && (msOf(time) ?? 0) >= startedMs).length;
  const good = attempts.filter(({ verdict, pod }) => verdict === "succeeded" && pod);
  const measured = good.flatMap(({ usage }) => (usage ? { ...NO_TALLY, sums: sumUsage(usage) } : []));
  const sums: Tally["sums"] = {
    failedSeconds: hasSucceeded || isCancelled ? 0 : run.seconds,
    retriedSeconds: hasSucceeded ? Math.min(run.seconds, measureRetries(attempts)) : 0,
    pods: good.length,
    ...addTallies(measured).sums,
    endedPods,
    endedInGoodRuns: hasSucceeded ? endedPods : 0,
  };
  const culprit = !hasSucceeded && run.step !== undefined && isStepsOwn(run) ? nameStep(run, run.step) : undefined;
  const failed = culprit === undefined ? [] : [{ step: culprit, failed: 1, passedNext: 0, cured: 0 }];
  const cured = isCancelled ? [] : findCured(run, attempts, answer?.notes ?? []);
  return {
    runs: 1,
    endings: hasSucceeded ? [] : [[run.class ?? "unknown", run.reason ?? "Unknown", 1]],
    durations: hasSucceeded ? [[run.seconds, 1]] : [],
    slowestSeconds: hasSucceeded ? run.seconds : undefined,
    sums: Object.fromEntries(Object.entries(sums).filter(([, amount]) => amount > 0)),
    steps: [...failed, ...cured.filter(({ step }) => step !== culprit)],
    beginsWell: isCancelled ? undefined : hasSucceeded,
    endsWithStep: culprit,
  };
}

function wasRetried({ verdict, excuse }: StepAnswer): boolean {
  return verdict === "failed" && excuse === "retried";
}

function isStepsOwn(cause: Partial<Pick<FindingAnswer, "class">> | undefined): boolean {
  return cause?.class === "step" || cause?.class === "resources";
}

function nameStep(run: RunSummary, name: string): string {
  return clean(nameAcrossRuns(run, name), LONGEST_STEP);
}

function findCured(run: RunSummary, attempts: StepAnswer[], notes: FindingAnswer[]): StepFailures[] {
  const steps = Map.groupBy(attempts, ({ name }) => nameStep(run, name));
  // A restart in place leaves no attempt of its own, and its note names no step.
  const wasRestarted = steps.size === 1 && notes.some(({ reason }) => reason === "Restarted");
  return [...steps].flatMap(([step, own]) => {
    const last = own.filter(({ excuse }) => excuse !== "retried");
    const hasPassed = last.length > 0 && last.every(({ verdict }) => verdict === "succeeded");
    const hadFailed = wasRestarted || own.some((attempt) => wasRetried(attempt) && isStepsOwn(attempt.cause));
    return hasPassed && hadFailed ? { step, failed: 0, passedNext: 0, cured: 1 } : [];
  });
}

/** By the clock, so that a fan-out's retries never add up to more than the run took. */
function measureRetries(attempts: StepAnswer[]): number {
  const spans = attempts
    .filter(wasRetried)
    .map(({ started, since }) => ({ fromMs: msOf(started) ?? Infinity, toMs: msOf(since) ?? 0 }));
  return Math.round(measureUnion(spans) / SECOND);
}

/** It rests on the figures that `usage` trusts, and on the upper bound of a peak, so it never overstates what was unused. */
function sumUsage(usage: PodUsage): Tally["sums"] {
  const layout = findPodLayout(usage);
  const all = layout.containers.map((container) => toTotals(usage, container, 0, layout));
  const cpu = all.filter(({ cpuRuns }) => cpuRuns);
  const memory = all.filter(({ memoryRuns }, index) => memoryRuns && layout.containers[index]?.seconds !== undefined);
  const round = (coreSeconds: number): number => Math.round(coreSeconds * 1000) / 1000;
  return {
    cpuPods: Number(cpu.length > 0),
    memoryPods: Number(memory.length > 0),
    requestedCoreSeconds: round(sum(cpu, (each) => each.requestCores * each.seconds)),
    unusedCoreSeconds: round(sum(cpu, (each) => Math.max(0, each.requestCores * each.seconds - each.cpuSeconds))),
    requestedByteSeconds: sum(memory, (each) => each.requestBytes * each.seconds),
    unusedByteSeconds: sum(memory, (each) => Math.max(0, each.requestBytes - each.ceilingBytes) * each.seconds),
    savedSteps: Number(usage.containers.some((container) => wasSaved(usage, container))),
  };
}
