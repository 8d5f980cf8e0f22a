import type { Config } from "../../proto/config.ts";
import { msOf, timestampOf } from "../base/time.ts";
import { KINDS } from "../engines/catalog.ts";
import { readerFor } from "../engines/readers.ts";
import { type Kind, namedRunId, POD, type RunId } from "../model/kinds.ts";
import { isRunning, isTerminal } from "../model/pod.ts";
import type { RunObject, RunPod } from "../model/run.ts";
import { stepIdle } from "../rules/step-idle.ts";
import { type BlockedRun, type IdleRun, partOf, type Survey, toFindingAnswer } from "./answer.ts";
import type { AssessedStep } from "./assess-step.ts";
import { ownerOf } from "./evidence.ts";
import { keyOfRun, type RunIndex } from "./run-index.ts";
import { judge } from "./verdict.ts";

/** Those of these unfinished runs that are waiting or stuck. */
export function surveyRuns(index: RunIndex, config: Config, nowMs: number, runs: RunId[]): Omit<Survey, "namespace"> {
  const warnings = [...index.unreadable.values()].map(({ message }) => `runs or causes may be missing: ${message}`);
  const blocked: BlockedRun[] = [];
  const idle: IdleRun[] = [];
  let unfinished = 0;
  for (const id of runs) {
    const { evidence, verdict, sinceMs, cause, steps } = judge(index, id, config, nowMs);
    // A schedule's run is listed for itself, and one that is merely not due is no run.
    if (id.kind.starts && (evidence.id !== id || verdict !== "stuck")) continue;
    unfinished += 1;
    warnings.push(...evidence.warnings);
    const run = { kind: id.kind.name, namespace: id.namespace, name: id.name, partOf: partOf(evidence) };
    const idleStep = verdict === "running" && findIdleStep(steps);
    if (idleStep) idle.push({ ...run, verdict, ...idleStep });
    if (!cause || (verdict !== "stuck" && verdict !== "waiting")) continue;
    blocked.push({
      ...{ ...run, verdict },
      since: timestampOf(sinceMs),
      step: steps.find((each) => each.cause === cause)?.step.name,
      cause: toFindingAnswer(cause),
    });
  }
  const partial = KINDS.some(({ resource }) => index.cannotRead(resource));
  idle.sort((a, b) => (msOf(a.since) ?? 0) - (msOf(b.since) ?? 0));
  return { unfinished, partial, runs: byCause(blocked).flat(), idle, warnings };
}

function findIdleStep(
  steps: AssessedStep[],
): Pick<IdleRun, "since" | "step" | "cause" | "pod" | "container"> | undefined {
  for (const { step, pod, report, findings } of steps) {
    // A report can outlast the container that it is about.
    const finding = findings.find(
      ({ reason, container }) =>
        reason === stepIdle.reason &&
        pod?.snapshot.containers.some((each) => each.name === container && isRunning(each)),
    );
    if (!pod || !finding) continue;
    const where = { step: step.name, pod: pod.snapshot.name, container: finding.container };
    return { since: timestampOf(report?.timeMs), ...where, cause: toFindingAnswer(finding) };
  }
  return undefined;
}

export function byCause(runs: BlockedRun[]): BlockedRun[][] {
  const order = (a: BlockedRun, b: BlockedRun): number =>
    Number(b.verdict === "stuck") - Number(a.verdict === "stuck") || (msOf(a.since) ?? 0) - (msOf(b.since) ?? 0);
  return [...Map.groupBy(runs.toSorted(order), ({ cause }) => cause.key).values()];
}

export function unfinishedRuns(index: RunIndex): RunId[] {
  const roots = index
    .eachObject()
    .filter(
      ({ kind, object }) =>
        KINDS.includes(kind) && !readerFor(kind)?.isFinished(object) && !hasParent(index, kind, object),
    )
    .map(({ object: _, ...id }) => id);
  const ids: RunId[] = [...roots, ...index.eachPod().flatMap((pod) => [standIn(index, pod) ?? []].flat())];
  return [...new Map(ids.map((id) => [keyOfRun(id), id])).values()];
}

/** Whether it is a part of a run that is in the index. */
export function hasParent(index: RunIndex, kind: Kind, object: RunObject): boolean {
  return KINDS.filter(({ child }) => child === kind).some((parent) => {
    const owner = ownerOf(object, parent);
    const id = { kind: parent, namespace: object.metadata?.namespace ?? "", name: owner?.name ?? "" };
    return !!owner && index.object(id)?.metadata?.uid === owner.uid;
  });
}

/** The run of a pod that no object accounts for: the one that its labels name, an owner that may not be read, or itself. */
function standIn(index: RunIndex, { snapshot, isService }: RunPod): RunId | undefined {
  const { namespace, name, run, declared } = snapshot;
  if (isTerminal(snapshot) || isService) return undefined;
  if (run && declared) return namedRunId(namespace, run);
  const [owner, parent] = [snapshot.owner, snapshot.parent].map((each) => {
    const kind = KINDS.find(({ name, podLabel }) => podLabel && name === each?.kind);
    return each && kind && { kind, namespace, name: each.name };
  });
  if (!owner) return { kind: POD, namespace, name };
  return index.cannotRead(owner.kind.resource) && !(parent && index.object(parent)) ? owner : undefined;
}
