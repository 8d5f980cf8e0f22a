import { RUN_LABEL, type RunSummary } from "../../../proto/history.ts";
import { SECOND } from "../../base/clock.ts";
import { NotFoundError } from "../../base/errors.ts";
import { clean } from "../../base/text.ts";
import { msOf, timestampOf } from "../../base/time.ts";
import { isCause } from "../../model/causes/cause.ts";
import type { Kind } from "../../model/kinds.ts";
import { hasEnded } from "../../model/run.ts";
import type { Answer, StepAnswer } from "../../runs/answer.ts";
import type { Evidence } from "../../runs/evidence.ts";
import { describeGap, findGaps } from "../../runs/reach.ts";
import { LATEST, type Target } from "../../runs/target.ts";
import { hasLostTimes, withRecordedTimes } from "../../runs/timing/recorded.ts";
import { findByName, findLatestNamed, findLatestStartedBy } from "./find-record.ts";
import { type HistoryReader, type Recorded, withLabel } from "./history-reader.ts";

/** What the objects that still exist say. */
export interface LiveAnswer {
  answer: Answer;
  evidence: Evidence;
  /** The run was found as the latest of this template. */
  template?: string;
  /** Its phases were asked for. */
  timesEveryStep?: boolean;
}

/**
 * Resolves to the recorded answer where that is of a later run, or knows more than is left of the same one. Otherwise it
 * resolves to the live answer. Either says why a later run could be missing.
 */
export async function recall(
  history: HistoryReader,
  target: Target,
  live: LiveAnswer | undefined,
  nowMs: number,
): Promise<Answer | undefined> {
  const warnOfGaps = async (answer: Answer): Promise<Answer> => {
    const reach = hasEnded(answer) || answer.unknownRun ? await history.reach() : undefined;
    const gaps = reach ? findGaps(reach, msOf(answer.unknownRun ?? answer.since) ?? 0, nowMs) : [];
    return { ...answer, warnings: [...answer.warnings, ...gaps.slice(-2).map(describeGap)] };
  };
  const schedule = live && target.kinds.find(({ name, starts }) => starts && name === live.answer.kind);
  if (schedule) return isBlocked(live) ? live.answer : warnOfGaps(await recallSchedule(history, schedule, live));
  if (live && !live.template && target.name !== LATEST) return recallSame(history, live);
  const named = live ? undefined : await findByName(history, target);
  const answer = named && unpack(history, named);
  if (answer) return mayBeReused(named) ? warnOfGaps(answer) : answer;
  const { latest, droppedAt } = await findLatestNamed(history, target);
  const later = latest && (!live || isAfter(latest.summary, live)) ? unpack(history, latest) : undefined;
  if (later) return warnOfGaps(later);
  const dropped = `the latest run of "${clean(target.name)}" ended at ${droppedAt}, and its record has been dropped`;
  if (!live && droppedAt) throw new NotFoundError(dropped);
  if (!live) return recallByPod(history, target);
  const same = await recallSame(history, live);
  const isOutdated = hasEnded(same) && (msOf(droppedAt) ?? 0) > (msOf(same.since) ?? Infinity) + SECOND;
  return warnOfGaps(isOutdated ? { ...same, unknownRun: droppedAt, warnings: [...same.warnings, dropped] } : same);
}

async function recallSchedule(history: HistoryReader, schedule: Kind, live: LiveAnswer): Promise<Answer> {
  const { kind, name, cause, notes, latestRun, warnings } = live.answer;
  const latest = await findLatestStartedBy(history, schedule, name);
  const recorded = latest && isAfter(latest.summary, live) ? unpack(history, latest) : undefined;
  if (recorded) {
    const own = latestRun ? [] : [...notes, ...(cause && !isCause(cause, "NotDue") ? [cause] : [])];
    return {
      ...{ ...recorded, kind, name, warnings, notes: [...recorded.notes, ...own] },
      latestRun: { kind: recorded.kind, name: recorded.name },
    };
  }
  if (latestRun) return recallSame(history, live);
  const unknownRun = timestampOf(live.evidence.run.startedMs);
  // Where no history is kept, a run that is gone is no surprise.
  if (!unknownRun || !(latest || history.warnings.length > 0 || (await history.reach()))) return live.answer;
  const warning = `its run of ${unknownRun} is gone and no record of it was found, so it may have failed`;
  return { ...live.answer, unknownRun, warnings: [...warnings, warning] };
}

function mayBeReused({ record: { spec } }: Recorded): boolean {
  return spec.templateSource !== "generateName" && !spec.schedule;
}

/** A schedule that cannot start its next run says so first. */
function isBlocked({ answer }: LiveAnswer): boolean {
  return !answer.latestRun && answer.verdict === "stuck";
}

/** A schedule's status says when it last started a run. One that began before is not its latest, however late it ended. */
function isAfter({ name, startedAt }: RunSummary, { evidence }: LiveAnswer): boolean {
  if (evidence.id.kind.starts)
    return (msOf(startedAt) ?? 0) >= (evidence.run.startedMs ?? evidence.createdMs ?? 0) - SECOND;
  const beganMs = evidence.run.startedMs ?? evidence.createdMs ?? lastStartOf(evidence);
  return name !== evidence.id.name && (msOf(startedAt) ?? 0) > beganMs;
}

function lastStartOf({ run, pods }: Evidence): number {
  const times = [...run.steps.map(({ startedMs = 0 }) => startedMs), ...pods.map(({ createdMs }) => createdMs)];
  return times.reduce((latest, time) => Math.max(latest, time), 0);
}

/** The record was made while the run still had its pods and Events. */
async function recallSame(history: HistoryReader, { answer, evidence, timesEveryStep }: LiveAnswer): Promise<Answer> {
  const { id, uid } = evidence;
  const steps = [...answer.steps, ...answer.history];
  // A pod that is still there has its log, which can say more than a record does.
  const causing = answer.steps.find(({ cause }) => cause && cause.key === answer.cause?.key);
  const isThere = ({ pod }: StepAnswer): boolean => !!pod && !["deleted", "unknown"].includes(pod.state);
  const isKnown = (attempt: StepAnswer): boolean => isThere(attempt) || !!attempt.reported;
  // Some steps, such as a pause, never have a pod.
  const lacksNothing = (step: StepAnswer): boolean => isThere(step) || (!step.pod && step.verdict === "succeeded");
  const isWhole = causing
    ? isThere(causing)
    : steps.some(isThere) && answer.steps.every(lacksNothing) && answer.history.every(isKnown);
  const isEnough = hasEnded(answer) ? uid && isWhole : uid || evidence.pods.length > 0;
  // The cause of a failure must not wait for a record that only adds to its times.
  const wantsTimes = answer.verdict === "succeeded" || (answer.verdict === "failed" && timesEveryStep);
  if (isEnough && !(wantsTimes && hasLostTimes(answer))) return answer;
  // A later run of this name, or a later attempt at this one, may not be recorded yet.
  const leastMs = uid ? (msOf(answer.since) ?? 0) : lastStartOf(evidence);
  const found = (await history.find(withLabel(RUN_LABEL, id.name))).find(
    ({ summary }) =>
      summary.kind === id.kind.name &&
      (!uid || (summary.uid === uid && summary.verdict === answer.verdict)) &&
      (msOf(summary.finishedAt) ?? 0) >= leastMs - SECOND,
  );
  const recorded = found && unpack(history, found, steps);
  if (isEnough) return recorded ? withRecordedTimes(answer, recorded) : answer;
  if (!recorded) return (id.kind.name === "Pod" && !uid && (await recallByPod(history, id))) || answer;
  const { kind, name, latestRun, deleted, warnings } = answer;
  return { ...recorded, kind, name, latestRun, deleted, warnings, podStates: answer.podStates };
}

async function recallByPod(history: HistoryReader, { name }: { name: string }): Promise<Answer | undefined> {
  for (const found of await history.findByRunOrPod(name)) {
    const answer = unpack(history, found);
    if (answer && [...answer.steps, ...answer.history].some(({ pod }) => pod?.name === name))
      return { ...answer, warnings: [`pod "${name}" is gone, so this is the record of its run`] };
  }
  return undefined;
}

/** A pod's state and its log are those of now, from the `live` steps. */
function unpack(history: HistoryReader, { record, summary }: Recorded, live: StepAnswer[] = []): Answer | undefined {
  const answer = history.readAnswer(record);
  const byPod = new Map(live.map((step) => [step.pod?.name, step]));
  const renew = (step: StepAnswer): StepAnswer => {
    const now = step.pod && byPod.get(step.pod.name);
    return {
      ...step,
      pod: step.pod && { ...step.pod, state: now?.pod?.state ?? "deleted" },
      log: now?.log,
      errorsAbove: now?.errorsAbove,
    };
  };
  return (
    answer && {
      ...answer,
      recorded: answer.recorded ?? summary.finishedAt,
      template: summary.template,
      deleted: summary.uid !== "",
      steps: answer.steps.map(renew),
      history: answer.history.map(renew),
      podStates: {},
      warnings: [],
    }
  );
}
