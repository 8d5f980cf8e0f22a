import type { RunSample, StepTimes } from "../../../proto/run-samples.ts";
import { sum } from "../../base/sum.ts";
import { PHASES, type Phase } from "../../model/phase.ts";
import { hasEnded } from "../../model/run.ts";
import type { StepAnswer } from "../answer.ts";
import {
  addUpPhases,
  findSlowestMember,
  groupAttempts,
  listSpans,
  nameStep,
  type Subject,
  totalSeconds,
} from "./sample.ts";
import { findSlowBound, LEAST_RUNS, median } from "./statistics.ts";
import type { Slowness } from "./types.ts";

/** What accounts for less of the lost time than this is not named. */
const LEAST_SHARE = 1 / 3;
/** With fewer units, progress says too little of the time that is left. */
const LEAST_UNITS = 10;
/** A run that has no step after this long waits for something whose end is unknown. */
const FIRST_STEP_SECONDS = 15;

type Timed = Pick<StepTimes, "phases">;

export function findStep({ steps }: RunSample, name: string): StepTimes | undefined {
  return steps.find((step) => step.name === name);
}

/** Names what made a slow run slow. A step that the run did not wait for cannot have. */
export function findSlowness(subject: Subject, own: RunSample, good: RunSample[]): Slowness {
  const lostSeconds = own.seconds - median(good.map(({ seconds }) => seconds));
  const path = subject.answer.timing?.criticalPath;
  const critical = path?.some(({ more }) => more)
    ? undefined
    : path?.map(({ step }) => step && nameStep(subject, step));
  const [worst] = own.steps
    .filter(({ name }) => critical?.includes(name) ?? true)
    .flatMap((step) => {
      const before = good.flatMap((run) => findStep(run, step.name) ?? []);
      if (before.length === 0 && good.some(({ omitsSteps }) => omitsSteps)) return [];
      const usualSeconds = Math.round(median(before.map(totalSeconds)));
      return { step, before, usualSeconds, lost: totalSeconds(step) - usualSeconds };
    })
    .sort((a, b) => b.lost - a.lost);
  if (!worst || worst.lost < lostSeconds * LEAST_SHARE) return { phase: findSlowPhase(own, good, lostSeconds) };
  const { step, before, usualSeconds, lost } = worst;
  const { length: attempts } = findSlowestMember(subject, groupAttempts(subject).get(step.name) ?? []);
  return {
    step: { name: step.name, seconds: totalSeconds(step), usualSeconds, attempts: attempts > 1 ? attempts : undefined },
    phase: findSlowPhase(step, before, lost),
  };
}

function findSlowPhase({ phases }: Timed, before: Timed[], lostSeconds: number): Slowness["phase"] {
  const excesses = PHASES.map((name) => ({
    ...{ name, seconds: phases[name] ?? 0 },
    usualSeconds: Math.round(median(before.map((each) => each.phases[name] ?? 0))),
  }));
  const [worst] = excesses.sort((a, b) => b.seconds - b.usualSeconds - (a.seconds - a.usualSeconds));
  if (!worst || worst.name === "unknown") return undefined;
  // Time that went to an unknown phase in the usual runs may have gone to this one.
  const unknownSeconds = median(before.map((each) => each.phases.unknown ?? (totalSeconds(each) ? 0 : Infinity)));
  return worst.seconds - worst.usualSeconds - unknownSeconds >= lostSeconds * LEAST_SHARE ? worst : undefined;
}

/**
 * How many more seconds a run that is under way should take: for each step, what it has left and then what usually
 * follows it. Returns nothing if a step is overdue, since the usual runs then say nothing of its end.
 */
export function estimateRest(subject: Subject, own: RunSample, good: RunSample[]): number | undefined {
  const groups = groupAttempts(subject);
  if (groups.size === 0)
    return own.seconds > FIRST_STEP_SECONDS
      ? undefined
      : Math.max(0, median(good.map(({ seconds }) => seconds)) - own.seconds);
  const ends = own.steps.map(({ name, start, end }) => {
    const runs = good.flatMap((run) => (findStep(run, name) ? { run, step: findStep(run, name) as StepTimes } : []));
    const before = runs.map(({ step }) => step);
    const open = (groups.get(name) ?? []).filter((attempt) => !hasEnded(attempt));
    const tail = median(runs.map(({ run, step }) => measureTail(run, step, groups)));
    if (open.length === 0) return end + tail;
    const rest = open.reduce((most, attempt) => Math.max(most, estimateAttempt(subject, attempt, before)), 0);
    // A fan-out may have members that are yet to start.
    return Math.max(own.seconds + rest, start + median(before.map((step) => step.end - step.start))) + tail;
  });
  const rest = Math.max(own.seconds, ...ends) - own.seconds;
  return Number.isFinite(rest) ? Math.round(rest) : undefined;
}

/** How long that run took from the first step after this one that is yet to start now, or else from its last step's end. */
function measureTail(run: RunSample, step: StepTimes, started: Map<string, unknown>): number {
  const later = run.steps.filter(({ name, start }) => !started.has(name) && start >= step.end - 1);
  const lastEnd = Math.max(...run.steps.map(({ end }) => end));
  return Math.max(0, run.seconds - Math.min(lastEnd, ...later.map(({ start }) => start)));
}

/** Time that it lost in a phase that is over does not make the others shorter. */
function estimateAttempt(subject: Subject, attempt: StepAnswer, before: StepTimes[]): number {
  if (before.length < LEAST_RUNS) return Infinity;
  const spans = listSpans(subject, attempt);
  const current = spans.at(-1)?.phase ?? "unknown";
  const addUp = (phases: Record<string, number>, among: readonly Phase[]): number =>
    sum(among, (phase) => phases[phase] ?? 0);
  const later = current === "unknown" ? [] : PHASES.slice(PHASES.indexOf(current) + 1);
  const present = current === "unknown" ? PHASES : [current];
  const own = addUpPhases(spans);
  const [spent, usual] = [addUp(own, present), before.map(({ phases }) => addUp(phases, present))];
  const afterwards = Math.max(0, median(before.map(({ phases }) => addUp(phases, later))) - addUp(own, later));
  const { done = 0, total = 0 } = attempt.units ?? {};
  const byProgress = done > 0 && total >= LEAST_UNITS && (current === "work" || current === "unknown");
  const projected = byProgress ? (spent * total) / done : spent;
  if (projected <= findSlowBound(usual)) return Math.max(0, median(usual) - spent) + afterwards;
  // Its first units also bear the time that it took to start.
  return byProgress && done >= total / LEAST_UNITS ? projected - spent + afterwards : Infinity;
}
