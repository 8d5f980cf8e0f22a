import * as v from "valibot";
import { CAUSE_CLASSES } from "../../proto/findings.ts";
import {
  FINISHED_LABEL,
  HISTORY_API_VERSION,
  HISTORY_VERSION,
  RUN_LABEL,
  type RunRecord,
  type RunSummary,
  SCHEDULE_LABEL,
  TEMPLATE_LABEL,
  VERDICT_LABEL,
} from "../../proto/history.ts";
import { SECOND } from "../base/clock.ts";
import { compressText } from "../base/compress.ts";
import { decompressText } from "../base/decompress.ts";
import { orUndefined } from "../base/errors.ts";
import { toLabelValue, toObjectName } from "../base/label-value.ts";
import { msOf } from "../base/time.ts";
import type { Answer, RunRow, StepAnswer } from "./answer.ts";

/** A larger run loses the steps that say least, so that one record cannot fill the history. */
const LARGEST_PACKED = 64 * 1024;
const MOST_WITH_SPANS = 100;
const LARGEST_UNPACKED = 32 * 2 ** 20;

/** What a record says of its run besides the answer. */
export type RunIdentity = Pick<
  RunSummary,
  "uid" | "template" | "templateSource" | "aliases" | "schedule" | "startedAt"
>;

/** The same attempt at the same run always gets the same name, so that a second write of it conflicts. */
export function toRunRecord(answer: Answer, identity: RunIdentity): RunRecord {
  const { kind, name, namespace } = answer;
  const { uid, template, schedule, startedAt } = identity;
  const verdict = answer.verdict === "succeeded" ? "succeeded" : "failed";
  const finishedAt = answer.since ?? startedAt;
  const labels = {
    [RUN_LABEL]: toLabelValue(name),
    [TEMPLATE_LABEL]: toLabelValue(template),
    [VERDICT_LABEL]: verdict,
    [FINISHED_LABEL]: String(Math.floor((msOf(finishedAt) ?? 0) / SECOND)),
    ...(schedule && { [SCHEDULE_LABEL]: toLabelValue(schedule) }),
  };
  return {
    apiVersion: HISTORY_API_VERSION,
    kind: "RunRecord",
    metadata: { name: toObjectName(name, JSON.stringify([kind, name, uid, startedAt])), namespace, labels },
    spec: {
      ...{ version: HISTORY_VERSION, kind, name, ...identity, ...summarize(answer), verdict, finishedAt },
      answer: pack(answer),
    },
  };
}

export function replaceAnswer(record: RunRecord, answer: Answer): RunRecord {
  return { ...record, spec: { ...record.spec, answer: pack(answer) } };
}

/** What a list of runs shows of an answer. */
export function summarize({ verdict, trouble, cause, steps, timing }: Answer): Gist {
  return {
    ...{ verdict, trouble, reason: cause?.reason, class: cause?.class, summary: cause?.summary },
    step: cause && steps.find((step) => step.cause?.key === cause.key)?.name,
    seconds: timing?.seconds ?? 0,
  };
}

type Gist = Pick<RunRow, "verdict" | "trouble" | "reason" | "class" | "summary" | "step" | "seconds">;

/** Anyone who may view the namespace can read a record, so it holds no log. */
function pack(answer: Answer): string {
  const { steps, history, pods } = answer;
  // The chart has the gist of a large run's spans.
  const isSmall = steps.length + history.length <= MOST_WITH_SPANS;
  const critical = new Set(answer.timing?.criticalPath?.map(({ step }) => step));
  const withoutLog = ({ log: _, errorsAbove: __, spans, ...step }: StepAnswer): StepAnswer =>
    isSmall || critical.has(step.name) ? { ...step, spans } : step;
  for (let most = Math.max(steps.length, history.length, pods.length); ; most = Math.floor(most / 2)) {
    const kept = {
      steps: steps.slice(0, most).map(withoutLog),
      history: history.slice(Math.max(0, history.length - most)).map(withoutLog),
    };
    const omittedSteps = steps.length + history.length - kept.steps.length - kept.history.length || undefined;
    const packed = compressText(
      JSON.stringify({ ...answer, ...kept, pods: pods.slice(0, most), unscheduled: [], omittedSteps }),
    );
    if (packed.length <= LARGEST_PACKED || most === 0) return packed;
  }
}

const text = v.optional(v.string());
export const TIME = v.pipe(v.string(), v.isoTimestamp());
const summary = v.object({
  ...{ version: v.literal(HISTORY_VERSION), kind: v.string(), name: v.string(), uid: v.string() },
  ...{ template: v.string(), aliases: v.optional(v.array(v.string())), schedule: text },
  templateSource: v.fallback(v.optional(v.picklist(["annotation", "reference", "generateName", "name"])), undefined),
  ...{ verdict: v.picklist(["succeeded", "failed"]), trouble: v.boolean() },
  ...{ reason: text, class: v.optional(v.picklist(CAUSE_CLASSES)), summary: text, step: text },
  ...{ startedAt: TIME, finishedAt: TIME, seconds: v.number() },
});

/** Returns nothing for a record that is damaged, or of a later version. */
export function readRunSummary({ spec }: Partial<RunRecord>): RunSummary | undefined {
  const result = v.safeParse(summary, spec);
  return result.success ? result.output : undefined;
}

export function readRecordedAnswer({ spec }: RunRecord): Answer | undefined {
  const answer = orUndefined((): Answer => JSON.parse(decompressText(spec.answer, LARGEST_UNPACKED)));
  const lists = answer && [answer.steps, answer.history, answer.notes, answer.nodes, answer.warnings];
  return lists?.every(Array.isArray) ? answer : undefined;
}

/** A manual retry keeps the steps that succeeded, and those are in the record of the attempt before. */
export function attemptsSince({ history, steps }: Answer, startedMs: number): StepAnswer[] {
  return [...history, ...steps].filter(({ since }) => (msOf(since) ?? Infinity) >= startedMs);
}
