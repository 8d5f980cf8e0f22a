import type { Config } from "../../proto/config.ts";
import { OPEN_LABEL, type RunRecord } from "../../proto/history.ts";
import { SECOND } from "../base/clock.ts";
import { NODE_EVENTS_NAMESPACE } from "../base/resources.ts";
import { formatTime, msOf } from "../base/time.ts";
import { readerFor } from "../engines/readers.ts";
import { deletedEarly } from "../model/causes/run.ts";
import type { Finding } from "../model/finding.ts";
import { CLAIM, type RunId } from "../model/kinds.ts";
import type { RunObject } from "../model/run.ts";
import { hasEnded } from "../model/run.ts";
import { type Answer, type StepAnswer, toFindingAnswer } from "../runs/answer.ts";
import { type Hasher, profileRun } from "../runs/compare/profile.ts";
import { toSubject } from "../runs/compare/sample.ts";
import { nodesOfConcern, toExplanation } from "../runs/explanation.ts";
import { hideValues } from "../runs/hide-values.ts";
import { findPublicNames, type PublicNames } from "../runs/public-names.ts";
import { keyOfName, RunIndex } from "../runs/run-index.ts";
import { attemptsSince, readRecordedAnswer, toRunRecord } from "../runs/run-record.ts";
import { retime } from "../runs/timing/recorded.ts";
import { type Judgement, judge } from "../runs/verdict.ts";
import type { EvidencePool, Piece } from "./evidence-pool.ts";
import type { NamedRun } from "./named-runs.ts";
import type { Origins } from "./origins.ts";
import { addPiece, NODE, unpackObject } from "./pieces.ts";
import type { Ending } from "./run-tracker.ts";
import type { FinishedRun } from "./store/history-store.ts";

export interface Circumstances {
  config: Config;
  origins: Origins;
  hasher: Hasher;
  unreadable: RunIndex["unreadable"];
  nowMs: number;
  pool: Pick<EvidencePool, "ownedBy">;
  /** Holds the runs that its steps refer to, if there are any. */
  referents?: RunIndex;
}

/** What `explain` would say of a run that has ended. Returns nothing where that is unknown. */
export function describeEnding(ending: Ending, pieces: Piece[], at: Circumstances): FinishedRun | undefined {
  const { id, key: uid, startedMs = ending.endedMs, endedMs } = ending;
  const object = ending.object && unpackObject(ending.object);
  const {
    index,
    finding,
    names,
    answer: whole,
  } = explain(id, object, pieces, at, ending.wasCutShort ? endedMs : undefined);
  const answer = ending.wasCutShort ? toCutShort(whole, startedMs, endedMs) : whole;
  if (!answer || !hasEnded(answer)) return undefined;
  answer.since ??= formatTime(endedMs);
  const origin = object && at.origins.find(id, object);
  const template = origin?.template ?? index.firstPod()?.snapshot.names?.template ?? id.name;
  const aliases = [...new Set(origin?.aliases)].filter((alias) => alias !== template);
  const identity = { uid, template, aliases: aliases.length > 0 ? aliases : undefined, schedule: origin?.schedule };
  return {
    record: toRunRecord(answer, { ...identity, templateSource: origin?.source, startedAt: formatTime(startedMs) }),
    ...{ answer, finding, names, newSteps: attemptsSince(answer, startedMs) },
    profile: profileRun(toSubject(answer, template), index, id, at.hasher),
  };
}

/** The same for a run that has no object. */
export function describeNamedRun(
  run: NamedRun,
  isFinal: boolean,
  pieces: Piece[],
  at: Circumstances,
): FinishedRun | undefined {
  const { id, draft } = run;
  const { index, finding, answer: fresh } = explain(id, undefined, pieces, at);
  const earlier = draft && readRecordedAnswer(draft);
  const whole = withEarlierSteps(fresh, earlier);
  if (!hasEnded(whole)) return undefined;
  const attempts = [...whole.history, ...whole.steps];
  const firstMs = attempts.reduce((first, { started }) => Math.min(first, msOf(started) ?? first), run.activeMs);
  const startedAt = draft?.spec.startedAt ?? formatTime(firstMs);
  const since = whole.since ?? formatTime(run.activeMs);
  const answer = retime({ ...whole, since }, [fresh, earlier ?? fresh], Date.parse(startedAt), Date.parse(since));
  const newSteps = [...answer.history, ...answer.steps];
  const names = index.firstPod()?.snapshot.names ?? newSteps.find(({ usage }) => usage)?.usage;
  const template = draft?.spec.template ?? names?.template ?? id.kind.name;
  const record: RunRecord = toRunRecord(answer, { uid: "", template, startedAt });
  record.metadata.labels = { ...record.metadata.labels, [OPEN_LABEL]: String(!isFinal) };
  return { record, answer, finding, newSteps };
}

/** Puts a run's evidence into an index, and gives the verdict on it. */
export function judgePieces(
  id: RunId,
  object: RunObject | undefined,
  pieces: Piece[],
  at: Omit<Circumstances, "hasher" | "origins">,
): { index: RunIndex; judgement: Judgement } {
  const index = at.referents ?? new RunIndex(at.unreadable);
  if (object) index.addObject(id.kind, object);
  for (const piece of pieces) addPiece(index, piece);
  const first = judge(index, id, at.config, at.nowMs);
  const claims = new Set(
    [...first.steps, ...first.history].flatMap(({ claims = [] }) => claims.map(({ name }) => name)),
  );
  const shared = [
    ...[...claims].map((name) => keyOfName(id.namespace, { kind: CLAIM, name })),
    ...nodesOfConcern(first.evidence).map((name) => keyOfName(NODE_EVENTS_NAMESPACE, { kind: NODE, name })),
  ].flatMap((key) => at.pool.ownedBy(key));
  for (const piece of shared) addPiece(index, piece);
  return { index, judgement: shared.length > 0 ? judge(index, id, at.config, at.nowMs) : first };
}

function explain(
  id: RunId,
  object: RunObject | undefined,
  pieces: Piece[],
  at: Circumstances,
  cutShortMs?: number,
): { index: RunIndex; finding?: Finding; names: PublicNames; answer: Answer } {
  const { index, judgement } = judgePieces(id, object, pieces, at);
  const whole = toExplanation(index, id, judgement, at.nowMs, cutShortMs);
  const objects = index.allObjects();
  return {
    index,
    finding: judgement.cause,
    names: findPublicNames(judgement.cause, object, objects),
    answer: { ...hideValues(whole, objects, readerFor(id.kind)), recorded: formatTime(at.nowMs) },
  };
}

/**
 * A run that was deleted before it ended did not do its work, as when a schedule replaces one that hangs. But if all its
 * steps have succeeded, its engine may only have been slower than whoever cleaned it up.
 */
function toCutShort(answer: Answer, startedMs: number, endedMs: number): Answer | undefined {
  const { steps, history, verdict, notes } = answer;
  if (verdict === "succeeded" || (steps.length > 0 && steps.every((step) => step.verdict === "succeeded")))
    return undefined;
  const deleted = toFindingAnswer(deletedEarly(answer.kind));
  const failure = steps.every(hasEnded)
    ? [...steps, ...history.toReversed()].find((step) => step.verdict === "failed")
    : undefined;
  const cause = (verdict === "stuck" || verdict === "failed" ? answer.cause : failure?.cause) ?? deleted;
  return {
    ...{ ...answer, verdict: "failed", trouble: true, cause, since: formatTime(endedMs) },
    timing: answer.timing ?? { seconds: Math.max(0, Math.round((endedMs - startedMs) / SECOND)) },
    notes: cause === deleted ? [...(answer.cause ? [answer.cause] : []), ...notes] : [deleted, ...notes],
  };
}

/** After a restart, a run's open record may be all that is left of its first steps. */
function withEarlierSteps(fresh: Answer, earlier: Answer | undefined): Answer {
  const seen = [...fresh.steps, ...fresh.history];
  if (!earlier || seen.length === 0) return earlier ?? fresh;
  const [pods, names] = [new Set(seen.map(({ pod }) => pod?.name)), new Set(seen.map(({ name }) => name))];
  const isLost = ({ name, pod }: StepAnswer): boolean => !pods.has(pod?.name) || !names.has(name);
  const lost = earlier.steps.filter(isLost);
  const standing = lost.filter(({ name }) => !names.has(name));
  const failure = fresh.verdict === "succeeded" ? standing.find(({ verdict }) => verdict === "failed") : undefined;
  return {
    ...fresh,
    ...(failure && { verdict: "failed", trouble: true, cause: failure.cause }),
    steps: failure ? [...standing, ...fresh.steps] : [...fresh.steps, ...standing],
    history: [...earlier.history.filter(isLost), ...lost.filter(({ name }) => names.has(name)), ...fresh.history],
  };
}
