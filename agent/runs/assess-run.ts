import type { Config } from "../../proto/config.ts";
import { MINUTE } from "../base/clock.ts";
import { isCause } from "../model/causes/cause.ts";
import { restarted } from "../model/causes/exits.ts";
import { mainContainersInvalid } from "../model/causes/pod.ts";
import { controllerSilent, notStarted, unexplained } from "../model/causes/run.ts";
import type { Finding } from "../model/finding.ts";
import { hasEnded, type Run, type Verdict } from "../model/run.ts";
import { type AssessedStep, assessStep, restartsIn } from "./assess-step.ts";
import type { Evidence } from "./evidence.ts";
import { asConsequence, findStandingHoldUp, withFirstCauses } from "./first-cause.ts";
import { matchSteps } from "./match-steps.ts";

export interface Assessment {
  verdict: Verdict;
  sinceMs?: number;
  /** The one that matters. A run that is well has none. */
  cause?: Finding;
  /** Stuck, failed, or with work that was killed in a step that counts. */
  isTrouble: boolean;
  /** The attempts that count, with the one that has the cause first. */
  steps: AssessedStep[];
  /** Attempts that were replaced, and failures that the run went on without. */
  history: AssessedStep[];
  notes: Finding[];
}

type Outcome = Pick<Assessment, "verdict" | "sinceMs" | "cause"> & { consequence?: Finding };

/** A controller that is up looks at a run within seconds of a change, and a busy one within a minute or so. */
const SILENT_CONTROLLER_MS = 5 * MINUTE;
const MOST_RESTART_NOTES = 5;
const ORDER: Verdict[] = ["stuck", "failed", "waiting", "running", "succeeded"];

/** Joins what the engine, the pods, their Events and the agents say of a run into one verdict. */
export function assessRun(evidence: Evidence, config: Config, nowMs: number): Assessment {
  const { run } = evidence;
  const all = withFirstCauses(
    run,
    matchSteps(evidence).map((each) => assessStep(each, config, nowMs)),
    nowMs,
  );
  const phase = run.phase ?? phaseBySteps(all);
  const isPast = ({ step, verdict }: AssessedStep): boolean =>
    step.excuse === "retried" ||
    step.excuse === "tolerated" ||
    (phase === "succeeded" && !run.missed && verdict !== "succeeded" && !step.isDaemon && step.phase === "failed");
  const byTime = (a: AssessedStep, b: AssessedStep): number => (a.sinceMs ?? nowMs) - (b.sinceMs ?? nowMs);
  const history = all.filter(isPast).sort(byTime);
  const steps = all.filter((each) => !isPast(each)).sort((a, b) => rankOf(a, phase) - rankOf(b, phase) || byTime(a, b));
  if (phase === "failed" && !run.cause && !steps.some(({ verdict }) => verdict === "failed")) {
    // Its failure was taken for one that the run survives, and the run has failed all the same.
    const index = history.findLastIndex(({ verdict }) => verdict === "failed");
    if (index >= 0) steps.unshift(...history.splice(index, 1).map(withoutTolerance));
  }
  const { consequence, ...outcome } =
    phase === "active" ? unfinished(evidence, steps, history, nowMs) : finished(phase, run, steps, nowMs);
  const isAlso = run.cause?.key !== outcome.cause?.key && !isCause(run.cause, "PodGone");
  const isDamaged = steps.some(({ verdict, cause }) => cause && (verdict === "running" || verdict === "succeeded"));
  return {
    ...outcome,
    isTrouble: outcome.verdict === "stuck" || outcome.verdict === "failed" || isDamaged || !!run.missed,
    steps,
    history,
    notes: [
      ...(run.cause && isAlso ? [asConsequence(run.cause)] : []),
      ...(run.missed && run.missed !== outcome.cause ? [run.missed] : []),
      ...(consequence ? [consequence] : []),
      ...(run.notes ?? []),
      ...restartNotes(steps),
      ...annotationNotes(steps),
    ],
  };
}

function withoutTolerance(assessed: AssessedStep): AssessedStep {
  const { step } = assessed;
  return step.excuse === "tolerated" ? { ...assessed, step: { ...step, excuse: undefined } } : assessed;
}

/** Under restartPolicy OnFailure, a failed attempt leaves no pod of its own to list as history. */
function restartNotes(steps: AssessedStep[]): Finding[] {
  const notes = steps.flatMap(({ verdict, pod }) => {
    const restarts = verdict === "succeeded" && pod && restartsIn(pod);
    return restarts ? restarted(...restarts) : [];
  });
  return [...new Map(notes.map((note) => [note.key, note])).values()].slice(0, MOST_RESTART_NOTES);
}

function annotationNotes(steps: AssessedStep[]): Finding[] {
  const [pod] = steps.flatMap(({ pod }) => (pod?.snapshot.badMainContainers ? pod.snapshot : []));
  if (!pod) return [];
  const names = pod.containers.flatMap(({ name, role }) => (role === "init" || role === "native-sidecar" ? [] : name));
  return [mainContainersInvalid(names)];
}

function rankOf({ verdict, step }: AssessedStep, phase: Run["phase"]): number {
  if (phase === "failed" && verdict === "failed") return step.excuse ? -1 : -2;
  return ORDER.indexOf(verdict);
}

/** For a run that has no status to read. */
function phaseBySteps(all: AssessedStep[]): NonNullable<Run["phase"]> {
  const verdicts = all.filter(({ step }) => !step.excuse).map(({ verdict }) => verdict);
  if (verdicts.length === 0 || verdicts.some((verdict) => !hasEnded({ verdict }))) return "active";
  return verdicts.includes("failed") ? "failed" : "succeeded";
}

function finished(verdict: "failed" | "succeeded", run: Run, steps: AssessedStep[], nowMs: number): Outcome {
  const sinceMs = run.endedMs ?? lastChangeOf(steps);
  if (verdict === "succeeded")
    return {
      verdict,
      sinceMs,
      cause: steps.find((each) => each.verdict === verdict && each.cause)?.cause ?? run.missed,
    };
  const first = steps.find((each) => each.verdict === verdict);
  const holdUp = !first || first.step.excuse === "collateral" ? findStandingHoldUp(run, steps, nowMs) : undefined;
  if (holdUp) return { verdict, sinceMs, cause: holdUp };
  if (run.cause && first?.step.excuse === "collateral") {
    return {
      verdict,
      sinceMs,
      cause: isCause(run.cause, "TimedOut") ? { ...run.cause, ...first.obstacle } : run.cause,
    };
  }
  return { verdict, sinceMs, cause: first?.cause ?? run.cause ?? unexplained() };
}

function unfinished(
  { run, createdMs }: Evidence,
  steps: AssessedStep[],
  history: AssessedStep[],
  nowMs: number,
): Outcome {
  const first = (verdict: Verdict): AssessedStep | undefined =>
    steps.find((each) => each.verdict === verdict && (verdict !== "running" || !each.step.isDaemon));
  const outcomeOf = ({ verdict, sinceMs, cause }: AssessedStep): Outcome => ({ verdict, sinceMs, cause });
  const startedMs = run.startedMs ?? createdMs;
  // A run that is retried starts anew, and keeps the steps that succeeded long before.
  const idleSinceMs = Math.max(lastChangeOf([...steps, ...history]) ?? 0, startedMs ?? 0) || undefined;
  const blocked = run.cause && { sinceMs: run.cause.sinceMs ?? idleSinceMs, cause: run.cause };
  const [stuck, running, waiting] = [first("stuck"), first("running"), first("waiting")];
  if (stuck) return outcomeOf(stuck);
  if (blocked?.cause.isStuck) return { verdict: "stuck", ...blocked };
  const cause = steps.find((each) => each.cause && each.verdict !== "waiting")?.cause;
  if (running) return { verdict: "running", sinceMs: startedMs ?? running.sinceMs, cause };
  if (blocked) return { verdict: "waiting", ...blocked };
  if (waiting) return outcomeOf(waiting);
  const stall = run.stall ?? { cause: controllerSilent(!!run.phase), afterMs: SILENT_CONTROLLER_MS };
  if (!run.isPartial && nowMs - Math.max(idleSinceMs ?? nowMs, run.changedMs ?? 0) > stall.afterMs) {
    // A failure that the controller has not got past stays the cause.
    const isLast = ({ verdict, sinceMs = 0 }: AssessedStep): boolean =>
      verdict === "failed" && sinceMs >= (run.changedMs ?? 0);
    const failure = (steps.find(isLast) ?? (run.stall && history.findLast(isLast)))?.cause;
    return {
      verdict: "stuck",
      sinceMs: idleSinceMs,
      cause: failure ?? stall.cause,
      consequence: failure && stall.cause,
    };
  }
  if (run.isPartial || steps.length + history.length > 0) return { verdict: "running", sinceMs: startedMs, cause };
  return { verdict: "waiting", sinceMs: createdMs, cause: notStarted() };
}

function lastChangeOf(steps: AssessedStep[]): number | undefined {
  return steps.reduce((latest, { sinceMs = 0 }) => Math.max(latest, sinceMs), 0) || undefined;
}
