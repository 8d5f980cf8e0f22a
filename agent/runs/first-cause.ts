import { isCause } from "../model/causes/cause.ts";
import type { Finding } from "../model/finding.ts";
import type { Run } from "../model/run.ts";
import type { AssessedStep } from "./assess-step.ts";
import { findDisruption } from "./disruption.ts";
import { findHoldUp } from "./hold-up.ts";

/** What ends a step is often only the last of several things. The first is its cause, and the rest follow it. */

/** These say how a step ended, and not why. */
const SYMPTOMS = ["ContainerFailed", "StepFailed", "PodGone"] as const;

export function withFirstCauses(run: Run, steps: AssessedStep[], nowMs: number): AssessedStep[] {
  const traced = steps.map((each) => (each.verdict === "failed" ? trace(each, run, nowMs) : each));
  const last = isCause(run.cause, "TimedOut") ? lastOfFailedRetries(run, traced) : undefined;
  return traced.map((each) => (each === last ? unexcused(each) : each));
}

/** More time would not have helped, so a timeout that follows its cause has no fix. */
export function asConsequence(finding: Finding): Finding {
  return isCause(finding, "TimedOut") ? { ...finding, fix: undefined, details: undefined } : finding;
}

/** A busy controller ends a run some time before the steps that its timeout cuts short. */
export function findStandingHoldUp(run: Run, steps: AssessedStep[], nowMs: number): Finding | undefined {
  if (!isCause(run.cause, "TimedOut")) return undefined;
  return steps
    .filter(({ verdict }) => verdict === "stuck" || verdict === "waiting")
    .flatMap((each) => {
      const holdUp = each.verdict === "stuck" ? each.cause : findHoldUp(each, nowMs);
      return holdUp && tookTheTime(run, each, holdUp) ? holdUp : [];
    })[0];
}

/** A step that had only just begun an ordinary wait is not what took the run's time. */
function tookTheTime(run: Run, { step }: AssessedStep, holdUp: Finding): boolean {
  return !!holdUp.isStuck || shareOfRun(run, step.startedMs) <= 1 / 2;
}

function trace(assessed: AssessedStep, run: Run, nowMs: number): AssessedStep {
  const { step, cause, findings, pod, report } = assessed;
  const isCutShort = step.excuse === "collateral";
  if (isCause(cause, "TimedOut") || (isCutShort && isCause(run.cause, "TimedOut"))) {
    const holdUp = findHoldUp(assessed, nowMs);
    if (!holdUp || (isCutShort && !tookTheTime(run, assessed, holdUp))) return assessed;
    const others = findings.filter(({ key }) => key !== holdUp.key);
    const timeout = cause && !(isCutShort && run.cause) ? [asConsequence(cause)] : [];
    const traced = { ...assessed, cause: holdUp, exit: undefined, findings: [...others, ...timeout] };
    return isCutShort ? unexcused(traced) : traced;
  }
  const isBareDeletion = cause?.reason === "PodDeletedWhileRunning" && cause.class === "cancelled";
  const isSymptom = SYMPTOMS.some((name) => isCause(cause, name));
  if (isCutShort || report?.ended || !(isSymptom || isBareDeletion)) return assessed;
  const disruption = findDisruption(assessed, isSymptom && (!pod || !!pod.snapshot.deletion));
  return disruption ? { ...assessed, cause: disruption } : assessed;
}

/** The attempt to blame, if a run's time went on attempts at one step that kept failing. */
function lastOfFailedRetries(run: Run, steps: AssessedStep[]): AssessedStep | undefined {
  const last = steps.findLast(({ step, verdict }) => step.excuse === "retried" && verdict === "failed");
  if (!last || shareOfRun(run, last.sinceMs) < 1 / 3) return undefined;
  const isItsRetry = ({ step }: AssessedStep): boolean => !!step.excuse && step.name === last.step.name;
  return steps.every(isItsRetry) ? last : undefined;
}

/** How much of the run's time had passed by then. */
function shareOfRun({ startedMs, endedMs }: Run, atMs: number | undefined): number {
  return startedMs && endedMs && atMs ? (atMs - startedMs) / (endedMs - startedMs) : 0;
}

function unexcused(assessed: AssessedStep): AssessedStep {
  return { ...assessed, step: { ...assessed.step, excuse: undefined } };
}
