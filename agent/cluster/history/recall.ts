import type { RunSummary } from "../../../proto/history.ts";
import { RUN_LABEL, SCHEDULE_LABEL, TEMPLATE_LABEL } from "../../../proto/history.ts";
import { SECOND } from "../../base/clock.ts";
import { msOf } from "../../base/time.ts";
import { isCause } from "../../model/causes/cause.ts";
import type { Answer, StepAnswer } from "../../runs/answer.ts";
import type { Evidence } from "../../runs/evidence.ts";
import { describeGap, findGaps } from "../../runs/reach.ts";
import { readRecordedAnswer } from "../../runs/run-record.ts";
import type { Target } from "../../runs/target.ts";
import { LATEST } from "../../runs/target.ts";
import type { HistoryReader, Recorded } from "./history-reader.ts";
import { withLabel } from "./history-reader.ts";

/** What the objects that still exist say. */
export interface LiveAnswer {
  answer: Answer;
  evidence: Evidence;
  /** The run was found as the latest of this template. */
  template?: string;
}

/** Resolves to the recorded answer where that is of a later run, or knows more than is left of the same one. */
export async function recall(
  history: HistoryReader,
  target: Target,
  live: LiveAnswer | undefined,
  nowMs: number,
): Promise<Answer | undefined> {
  const schedule = live && target.kinds.find(({ name, starts }) => starts && name === live.answer.kind);
  if (live && !schedule && !live.template && target.name !== LATEST) return recallSame(history, live);
  if (schedule && isBlocked(live)) return undefined;
  if (!live) {
    const named = await recallByName(history, target);
    if (named) return named;
  }
  const latest = schedule
    ? await findLatestBy(history, [withLabel(SCHEDULE_LABEL, live.answer.name)], { ...target, kinds: [schedule] })
    : await findLatestOf(history, target);
  const isLater = latest && (!live || isAfter(latest.summary, live));
  const recorded = isLater ? unpack(latest) : undefined;
  if (!recorded) return live ? recallSame(history, live) : recallByPod(history, target);
  const reach = await history.reach();
  const gaps = reach ? findGaps(reach, msOf(recorded.since) ?? 0, nowMs) : [];
  const answer = { ...recorded, warnings: gaps.slice(-2).map(describeGap) };
  if (!schedule) return answer;
  const { kind, name, cause, notes } = live.answer;
  const own = live.answer.latestRun ? [] : [...notes, ...(cause && !isCause(cause, "NotDue") ? [cause] : [])];
  return {
    ...answer,
    kind,
    name,
    latestRun: { kind: answer.kind, name: answer.name },
    notes: [...answer.notes, ...own],
  };
}

/** A schedule that cannot start its next run says so first. */
function isBlocked({ answer }: LiveAnswer): boolean {
  return !answer.latestRun && answer.verdict === "stuck";
}

/** A schedule's status says when it last started a run. A record from before then is not of its latest. */
function isAfter({ name, startedAt, finishedAt }: RunSummary, { evidence }: LiveAnswer): boolean {
  if (evidence.id.kind.starts) return (msOf(finishedAt) ?? 0) >= (evidence.run.startedMs ?? 0);
  const beganMs = evidence.run.startedMs ?? evidence.createdMs ?? lastStartOf(evidence);
  return name !== evidence.id.name && (msOf(startedAt) ?? 0) > beganMs;
}

function lastStartOf({ run, pods }: Evidence): number {
  const times = [...run.steps.map(({ startedMs = 0 }) => startedMs), ...pods.map(({ createdMs }) => createdMs)];
  return times.reduce((latest, time) => Math.max(latest, time), 0);
}

/** The record was made while the run still had its pods and Events. */
async function recallSame(history: HistoryReader, { answer, evidence }: LiveAnswer): Promise<Answer | undefined> {
  const { id, uid } = evidence;
  const steps = [...answer.steps, ...answer.history];
  const hasEnded = answer.verdict === "failed" || answer.verdict === "succeeded";
  // A pod that is still there has its log, which can say more than a record does.
  const causing = answer.steps.find(({ cause }) => cause && cause.key === answer.cause?.key);
  const isThere = ({ pod }: StepAnswer): boolean => !!pod && !["deleted", "unknown"].includes(pod.state);
  const isWhole = causing ? isThere(causing) : steps.length > 0 && steps.every(isThere);
  if (id.kind.starts || (uid && (!hasEnded || isWhole)) || (!uid && evidence.pods.length > 0 && !hasEnded))
    return undefined;
  // A later run of this name, or a later attempt at this one, may not be recorded yet.
  const leastMs = uid ? (msOf(answer.since) ?? 0) : lastStartOf(evidence);
  const found = (await history.find(withLabel(RUN_LABEL, id.name))).find(
    ({ summary }) =>
      summary.kind === id.kind.name &&
      (!uid || (summary.uid === uid && summary.verdict === answer.verdict)) &&
      (msOf(summary.finishedAt) ?? 0) >= leastMs - SECOND,
  );
  const recorded = found && unpack(found, steps);
  if (!recorded) return id.kind.name === "Pod" && !uid ? recallByPod(history, id) : undefined;
  const { kind, name, latestRun, deleted, warnings } = answer;
  return { ...recorded, kind, name, latestRun, deleted, warnings, podStates: answer.podStates };
}

async function recallByName(history: HistoryReader, target: Target): Promise<Answer | undefined> {
  if (target.name === LATEST) return undefined;
  const records = await history.find(withLabel(RUN_LABEL, target.name));
  const found = records.find(({ summary }) => fits(summary, target));
  return found && unpack(found);
}

async function recallByPod(history: HistoryReader, { name }: { name: string }): Promise<Answer | undefined> {
  for (const found of await history.findByRunOrPod(name)) {
    const answer = unpack(found);
    if (answer && [...answer.steps, ...answer.history].some(({ pod }) => pod?.name === name))
      return { ...answer, warnings: [`pod "${name}" is gone, so this is the record of its run`] };
  }
  return undefined;
}

async function findLatestOf(history: HistoryReader, target: Target): Promise<Recorded | undefined> {
  if (target.name === LATEST) return findLatestBy(history, [], target);
  const [ofTemplate, ofSchedule] = await Promise.all(
    [TEMPLATE_LABEL, SCHEDULE_LABEL].map((label) => findLatestBy(history, [withLabel(label, target.name)], target)),
  );
  return ofSchedule ?? ofTemplate;
}

async function findLatestBy(history: HistoryReader, terms: string[], target: Target): Promise<Recorded | undefined> {
  const found = await history.findLatest(terms, 1, (summary) => fits(summary, target));
  return found.sort((a, b) => Date.parse(b.summary.startedAt) - Date.parse(a.summary.startedAt))[0];
}

/** A schedule stands for the kind that it starts, and a bare `@latest` for every kind. */
function fits({ kind }: RunSummary, { kinds, engines, name }: Target): boolean {
  if (name === LATEST && kinds.length > 1) return true;
  return [...kinds.map((each) => each.starts?.kind ?? each), ...engines].some((each) => each.name === kind);
}

/** A pod's state and its log are those of now, from the `live` steps. */
function unpack({ record, summary }: Recorded, live: StepAnswer[] = []): Answer | undefined {
  const answer = readRecordedAnswer(record);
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
      deleted: summary.uid !== "",
      steps: answer.steps.map(renew),
      history: answer.history.map(renew),
      podStates: {},
      warnings: [],
    }
  );
}
