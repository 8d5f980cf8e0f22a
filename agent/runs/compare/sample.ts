import type { FailureSample, NodeCount, RunSample, StepTimes } from "../../../proto/run-samples.ts";
import { SECOND } from "../../base/clock.ts";
import { sum } from "../../base/sum.ts";
import { clean } from "../../base/text.ts";
import { msOf } from "../../base/time.ts";
import { findPodLayout } from "../../engines/pod-layout.ts";
import { type CauseName, isCause } from "../../model/causes/cause.ts";
import { hasEnded } from "../../model/run.ts";
import type { Answer, StepAnswer } from "../answer.ts";
import { attemptsSince } from "../run-record.ts";
import { nameAcrossRuns } from "../step-name.ts";
import { addSeconds } from "../timing/spans.ts";
import type { Span } from "../timing/types.ts";

export const MOST_STEPS = 40;
const MOST_FAILURES = 10;
const MOST_NODES = 5;
// biome-ignore format: related names share a line.
/** A bare exit, and what a log can make of one. */
const EXIT_CAUSES: CauseName[] = [
  "ContainerFailed", "StepFailed",
  "SharedMemoryFull", "DiskFull", "HeapExhausted", "ReadOnlyFilesystem", "PermissionDenied", "NotExecutable",
  "CommandNotRun", "ResultMissing", "ResultTooLarge",
];

/** A run, with what its answer does not say. */
export interface Subject {
  answer: Answer;
  template: string;
  startedMs: number;
}

/** A run begins where its timing does, which can be before its engine took it up. */
export function toSubject(answer: Answer, template: string): Subject {
  const { since, timing } = answer;
  return { answer, template, startedMs: msOf(timing?.started) ?? (msOf(since) ?? 0) - (timing?.seconds ?? 0) * SECOND };
}

/** `run` is the one whose step it is, if that is not the subject. */
export function nameStep({ answer, template }: Subject, name: string, run?: string): string {
  const own = answer.latestRun ?? answer;
  return clean(nameAcrossRuns({ kind: own.kind, name: run ?? own.name, template }, name), 120);
}

/** Its attempts at each step, oldest first. */
export function groupAttempts(subject: Subject): Map<string, StepAnswer[]> {
  const { answer, startedMs } = subject;
  const own = isManualRetry(subject) ? attemptsSince(answer, startedMs) : [...answer.history, ...answer.steps];
  const attempts = own.sort((a, b) => (a.attempt ?? 0) - (b.attempt ?? 0));
  return Map.groupBy(attempts, ({ name }) => nameStep(subject, name));
}

/** It starts anew, and keeps the steps that had succeeded. */
function isManualRetry({ answer, startedMs }: Subject): boolean {
  return answer.steps.some(
    ({ verdict, since }) => verdict === "succeeded" && (msOf(since) ?? Infinity) < startedMs - SECOND,
  );
}

/** What later runs are compared with. For a run that is under way, it tells of the time so far. */
export function sampleRun(subject: Subject): RunSample {
  const { answer, startedMs } = subject;
  const { kind, name } = answer.latestRun ?? answer;
  const groups = groupAttempts(subject);
  const steps = [...groups].map(([step, attempts]) => sampleStep(subject, step, attempts));
  return {
    ...{ kind, name, started: Math.round(startedMs / SECOND), seconds: answer.timing?.seconds ?? 0 },
    outcome: answer.verdict !== "succeeded" ? "failed" : answer.trouble ? "trouble" : "good",
    isRetry: isManualRetry(subject) || undefined,
    phases: answer.timing?.phases ?? {},
    steps: steps.sort((a, b) => totalSeconds(b) - totalSeconds(a)).slice(0, MOST_STEPS),
    omitsSteps: steps.length > MOST_STEPS || !!answer.omittedSteps || undefined,
    failures: sampleFailures(answer, groups),
  };
}

export function totalSeconds({ phases }: Pick<StepTimes, "phases">): number {
  return sum(Object.values(phases), (seconds) => seconds);
}

export function listSpans(subject: Subject, attempt: StepAnswer): Span[] {
  return attempt.spans?.length ? attempt.spans : [{ phase: "unknown", ...measure(subject, attempt) }];
}

export function addUpPhases(spans: Span[]): Record<string, number> {
  const phases: Record<string, number> = {};
  for (const { phase, seconds } of spans) phases[phase] = (phases[phase] ?? 0) + seconds;
  return phases;
}

function measure({ answer, startedMs }: Subject, attempt: StepAnswer): Pick<Span, "start" | "seconds"> {
  const runSeconds = answer.timing?.seconds ?? 0;
  const toOffset = (time: string | undefined): number =>
    time ? Math.max(0, Math.round(((msOf(time) ?? 0) - startedMs) / SECOND)) : runSeconds;
  const end = hasEnded(attempt) ? toOffset(attempt.since) : runSeconds;
  const start = Math.min(end, toOffset(attempt.started));
  return { start, seconds: end - start };
}

/** The attempts of the member that took longest. Steps of nested loops can share a name, and are no attempts at each other. */
export function findSlowestMember(subject: Subject, attempts: StepAnswer[]): StepAnswer[] {
  const members = [...Map.groupBy(attempts, ({ name }) => name).values()].flatMap((namesakes) =>
    namesakes.filter(({ excuse }) => excuse !== "retried").length > 1 ? namesakes.map((each) => [each]) : [namesakes],
  );
  const seconds = (member: StepAnswer[]): number => addSeconds(member.flatMap((each) => listSpans(subject, each)));
  return members.reduce((slowest, member) => (seconds(member) > seconds(slowest) ? member : slowest));
}

function sampleStep(subject: Subject, name: string, attempts: StepAnswer[]): StepTimes {
  const spans = attempts.flatMap((attempt) => listSpans(subject, attempt));
  const succeeded = attempts.filter(({ verdict }) => verdict === "succeeded");
  const peaks = new Map<string, number>();
  for (const { name, peakBytes, limits } of succeeded.flatMap(({ usage }) =>
    usage ? findPodLayout(usage).containers : [],
  ))
    if (peakBytes && limits.memoryBytes) peaks.set(name, Math.max(peaks.get(name) ?? 0, Math.round(peakBytes / 1024)));
  return {
    name,
    start: spans.reduce((first, { start }) => Math.min(first, start), Infinity),
    end: spans.reduce((last, { start, seconds }) => Math.max(last, start + seconds), 0),
    phases: addUpPhases(findSlowestMember(subject, attempts).flatMap((attempt) => listSpans(subject, attempt))),
    attemptSeconds: attempts.reduce((most, attempt) => Math.max(most, measure(subject, attempt).seconds), 0),
    nodes: countNodes(succeeded.filter(({ pod }) => pod?.node)).slice(0, MOST_NODES),
    peaks: [...peaks],
  };
}

function countNodes(attempts: StepAnswer[]): NodeCount[] {
  const counts = [...Map.groupBy(attempts, ({ pod }) => pod?.node ?? "")];
  return counts.map(([node, own]): NodeCount => [node, own.length]).sort(([, a], [, b]) => b - a);
}

function sampleFailures({ cause, verdict }: Answer, groups: Map<string, StepAnswer[]>): FailureSample[] {
  const ofSteps = [...groups].flatMap(([step, attempts]) => {
    const succeeded = new Set(attempts.filter((each) => each.verdict === "succeeded").map(({ name }) => name));
    const isCured = ({ name, excuse }: StepAnswer): boolean =>
      excuse !== "tolerated" && (succeeded.has(name) || verdict === "succeeded");
    return [...Map.groupBy(attempts, signFailure)].flatMap(([signature, alike]) => {
      if (!signature) return [];
      const [first = ["", 0], ...others] = countNodes(alike);
      const nodes: NodeCount[] = others.length > 0 ? [first, ["", alike.length - first[1]]] : [first];
      const exitCode = findOwnExit(alike[0] as StepAnswer);
      const failure: FailureSample = { step, signature, exitCode, isCured: alike.every(isCured) || undefined, nodes };
      return { failure, isTheCause: !failure.isCured && alike.some((each) => each.cause?.key === cause?.key) };
    });
  });
  const isRunsOwn =
    verdict === "failed" && cause && cause.class !== "cancelled" && !ofSteps.some((each) => each.isTheCause);
  return [
    ...(isRunsOwn ? [{ signature: cause.reason, nodes: [] }] : []),
    ...ofSteps.sort((a, b) => Number(b.isTheCause) - Number(a.isTheCause)).map(({ failure }) => failure),
  ].slice(0, MOST_FAILURES);
}

/** The recorder reads no logs, so the exit code stands for any cause that a log may have given. */
function findOwnExit({ cause, exitCode }: StepAnswer): number | undefined {
  return EXIT_CAUSES.some((name) => isCause(cause, name)) ? exitCode || undefined : undefined;
}

function signFailure(attempt: StepAnswer): string | undefined {
  const { verdict, excuse, cause, findings, container } = attempt;
  if (verdict !== "failed") return findings.find((finding) => isCause(finding, "Restarted"))?.reason;
  if (excuse === "collateral" || !cause || cause.class === "cancelled") return undefined;
  const exitCode = findOwnExit(attempt);
  return exitCode ? `${container} ${exitCode}` : cause.reason;
}
