import type { PodUsage } from "../../proto/usage.ts";
import { EVENTS, NODE_EVENTS_NAMESPACE, PODS } from "../base/resources.ts";
import { formatTime, timestampOf } from "../base/time.ts";
import { KINDS } from "../engines/catalog.ts";
import { isCause } from "../model/causes/cause.ts";
import type { Finding } from "../model/finding.ts";
import type { Kind, RunId } from "../model/kinds.ts";
import type { LatestOutput } from "../model/log/latest-output.ts";
import { mayHoldBackOutput } from "../model/pod.ts";
import { hasEnded, type RunPod } from "../model/run.ts";
import { type Answer, partOf, type StepAnswer, toFindingAnswer, toPodAnswer, toReportedAnswer } from "./answer.ts";
import { type AssessedStep, describeProgress, logSourceOf } from "./assess-step.ts";
import type { Evidence } from "./evidence.ts";
import { affectsVerdict } from "./findings.ts";
import { type StepFinding, shareMemoryFixes } from "./one-fix.ts";
import { stateOf } from "./reported-pods.ts";
import { fromNodeEvents } from "./reports.ts";
import type { RunIndex } from "./run-index.ts";
import { noteStarvation } from "./starvation.ts";
import { timeRun } from "./timing/time-run.ts";
import type { Judgement } from "./verdict.ts";

/** All that `explain` says of the run `asked`, whose verdict this is. A run that was deleted ended at `cutShortMs`. */
export function toExplanation(
  index: RunIndex,
  asked: RunId,
  judgement: Judgement,
  nowMs: number,
  cutShortMs?: number,
): Answer {
  const mended = withOneFix(index, judgement);
  const { evidence, verdict, sinceMs, cause, isTrouble, steps, history, notes } = mended;
  const { id, pods, reports } = evidence;
  const endedMs = cutShortMs ?? (hasEnded(mended) ? sinceMs : nowMs);
  const { timing, timeStep } = timeRun(mended, endedMs, (step) => usageOf(index, evidence, step));
  const answerStep = (step: AssessedStep): StepAnswer => ({ ...stepAnswer(index, evidence, step), ...timeStep(step) });
  const states = Map.groupBy(pods, stateOf);
  const stepAnswers = steps.map(answerStep);
  return {
    ...{ kind: asked.kind.name, name: asked.name, namespace: asked.namespace, verdict },
    since: timestampOf(sinceMs),
    cause: cause && toFindingAnswer(cause),
    timing,
    trouble: isTrouble,
    latestRun: id.kind === asked.kind ? undefined : { kind: id.kind.name, name: id.name },
    partOf: partOf(evidence),
    deleted: !evidence.uid && !id.kind.isDeclared && !index.cannotRead(id.kind.resource),
    steps: stepAnswers,
    history: history.map(answerStep),
    notes: [...notes.map(toFindingAnswer), ...noteStarvation(stepAnswers)],
    podStates: Object.fromEntries([...states].map(([state, members]) => [state, members.length])),
    unscheduled: (states.get("Pending") ?? []).filter(({ node }) => !node).map(({ snapshot }) => snapshot.name),
    pods: reports.map(toPodAnswer),
    nodes: nodesOfConcern(evidence).flatMap((name) => {
      const fault = fromNodeEvents(index.eventsOf(NODE_EVENTS_NAMESPACE, { kind: "Node", name }));
      return fault ? { name, time: formatTime(fault.timeMs), ...toReportedAnswer(fault.finding) } : [];
    }),
    warnings: [...blindSpots(index, id.kind), ...evidence.warnings],
  };
}

function withOneFix(index: RunIndex, judgement: Judgement): Judgement {
  const { evidence, cause, steps, history } = judgement;
  const nameStep = (assessed: AssessedStep): string =>
    assessed.pod?.snapshot.names?.step ?? usageOf(index, evidence, assessed)?.step ?? assessed.step.name;
  const listFindings = (assessed: AssessedStep): StepFinding[] =>
    [assessed.cause ?? [], assessed.findings].flat().map((finding) => ({ step: nameStep(assessed), finding }));
  const all = [...steps, ...history].flatMap(listFindings);
  const share = shareMemoryFixes(all);
  const mend = (assessed: AssessedStep): AssessedStep => {
    const own = (finding: Finding): Finding => share({ step: nameStep(assessed), finding });
    return { ...assessed, cause: assessed.cause && own(assessed.cause), findings: assessed.findings.map(own) };
  };
  const source = all.find(({ finding }) => finding === cause) ?? all.find(({ finding }) => finding.key === cause?.key);
  return {
    ...judgement,
    cause: cause && source ? share({ step: source.step, finding: cause }) : cause,
    steps: steps.map(mend),
    history: history.map(mend),
  };
}

function stepAnswer(index: RunIndex, evidence: Evidence, assessed: AssessedStep): StepAnswer {
  const { step, pod, report, verdict, cause, exit } = assessed;
  const source = logSourceOf(assessed);
  const log = source && index.log(source.pod, source.container);
  const output = pod && index.output(pod);
  const { progress, units } = output?.progress ? describeProgress(step, pod, output.progress) : assessed;
  // The cause of a step that was cut short is the run's, so a finding of its own would go unseen.
  const isOverruled = cause && step.excuse === "collateral" && affectsVerdict(cause);
  const neverHadPod = isCause(cause, "NoPod") || isCause(cause, "WaitingForLock");
  // A step that is yet to get its pod may already know that pod's name.
  const hasPod =
    pod ??
    report ??
    (step.phase !== "pending" && !neverHadPod && (exit || !step.cause || isCause(step.cause, "TimedOut")));
  return {
    name: step.name,
    attempt: step.attempt,
    verdict,
    excuse: step.excuse,
    since: timestampOf(assessed.sinceMs),
    started: timestampOf(step.startedMs),
    progress,
    units,
    pod:
      step.podName && hasPod
        ? {
            name: step.podName,
            uid: pod?.snapshot.uid ?? report?.uid,
            node: pod?.node ?? report?.node,
            state: pod ? stateOf(pod) : index.absentPodState,
            images: pod?.images,
          }
        : undefined,
    cause: cause && toFindingAnswer(cause),
    evicted: report?.remedy === "evict" || pod?.snapshot.disruption || pod?.snapshot.eviction ? true : undefined,
    container: exit?.container,
    exitCode: exit?.code,
    log: log?.tail,
    errorsAbove: log?.errorsAbove,
    lastLine: output && toLastLine(pod, output),
    findings: [...(isOverruled ? [cause] : []), ...assessed.findings].map(toFindingAnswer),
    healed: [...(report?.cleared ?? []), ...assessed.outdated].map(toFindingAnswer),
    action: report?.done ?? report?.action,
    reported: report && formatTime(report.timeMs),
    usage: usageOf(index, evidence, assessed),
  };
}

function toLastLine({ snapshot }: RunPod, output: LatestOutput): StepAnswer["lastLine"] {
  const { container, line: text, writtenMs, isOpen } = output;
  const mayBeHeldBack = ((isOpen || text === undefined) && mayHoldBackOutput(snapshot)) || undefined;
  return { container, text, time: timestampOf(writtenMs), mayBeHeldBack };
}

/** From its pod's annotation, or, once that pod is deleted, from its Event. */
function usageOf(index: RunIndex, { id, uid }: Evidence, { pod, step, verdict }: AssessedStep): PodUsage | undefined {
  if (pod) return index.podUsage(pod);
  if (!hasEnded({ verdict })) return undefined;
  // An earlier run of this name had pods of the same names.
  return [...index.usageOf(id.namespace, step.podName ?? "").values()].findLast(
    (usage) => usage && (!uid || usage.owner?.uid === uid || usage.parent?.uid === uid),
  );
}

/** A node's fault is no concern of a pod that runs well on it. */
export function nodesOfConcern({ reports, pods }: Evidence): string[] {
  const troubled = reports.filter(({ findings }) => findings.length > 0);
  const pending = pods.filter(({ snapshot }) => snapshot.phase === "Pending");
  return [...new Set([...troubled, ...pending].flatMap(({ node }) => node ?? []))].sort();
}

/** That another kind of this name could not be read does not bear on the answer. */
function blindSpots({ unreadable }: RunIndex, kind: Kind): string[] {
  const stores = (kind.resource === PODS ? KINDS : [kind]).map(({ reports }) => reports?.resource);
  const needed = [PODS, EVENTS, kind.resource, kind.child?.resource, ...stores].map((resource) => resource?.plural);
  return [...unreadable]
    .filter(([plural]) => needed.includes(plural))
    .map(([, { message }]) => `findings may be missing: ${message}`);
}
