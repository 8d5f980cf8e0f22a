import * as v from "valibot";
import { HISTORY_VERSION, LOG_ENDINGS, LOG_TEXT_BYTES, type LogSummary, type StepLog } from "../../proto/history.ts";
import { SECOND } from "../base/clock.ts";
import { decompressText } from "../base/decompress.ts";
import { orUndefined } from "../base/errors.ts";
import { msOf } from "../base/time.ts";
import type { StepAnswer } from "./answer.ts";

/** An agent knows the API server's time only to about a second. */
const CLOCK_SLACK_MS = 2 * SECOND;

export interface KeptLog extends Omit<LogSummary, "version"> {
  lines: string[];
}

const number = v.optional(v.number());
const stored = v.object({
  ...{ version: v.literal(HISTORY_VERSION), node: v.string(), pod: v.string(), podUid: v.string() },
  ...{ container: v.string(), restarts: v.number(), ending: v.picklist(LOG_ENDINGS), exitCode: number },
  ...{ keptAt: v.string(), errorLines: number, endLost: v.optional(v.literal(true)), log: v.string() },
});

/** Returns nothing for a log that is damaged, or of a later version. */
export function readStepLog({ spec }: Partial<StepLog>): KeptLog | undefined {
  return orUndefined(() => {
    const { version: _, log, ...summary } = v.parse(stored, spec);
    const text = decompressText(log, LOG_TEXT_BYTES);
    return { ...summary, lines: text ? text.split("\n") : [] };
  });
}

/** A later run of the same name has pods of the same names. */
export function isLogOf({ pod, started }: StepAnswer, log: KeptLog): boolean {
  if (pod?.uid) return pod.uid === log.podUid;
  return pod?.name === log.pod && (msOf(log.keptAt) ?? 0) >= (msOf(started) ?? 0) - CLOCK_SLACK_MS;
}
