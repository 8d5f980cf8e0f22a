import { HISTORY_VERSION, type TemplateRecord, type TemplateTotals } from "../../../proto/history.ts";
import type { RunSample } from "../../../proto/run-samples.ts";
import { SECOND } from "../../base/clock.ts";
import { formatTime, msOf, timestampOf } from "../../base/time.ts";
import { packRecent, readRecent } from "../../runs/compare/recent.ts";
import {
  joinTotals,
  NO_TOTALS,
  packTotals,
  readTemplateSummary,
  readTemplateTotals,
} from "../../runs/template-totals.ts";

const MOST_COUNTED = 1500;
const MOST_ALIASES = 10;

/** One run that is in no stored totals yet. */
export interface Addition {
  hash: string;
  finishedMs: number;
  recordedMs: number;
  hasFailed: boolean;
  aliases: string[];
  totals: TemplateTotals;
  sample?: RunSample;
}

/** A template's record with these runs added. One that the stored record counts already is passed over. */
export function addUp(
  template: string,
  stored: TemplateRecord | undefined,
  batch: Addition[],
  { settledMs, horizonMs }: { settledMs: number; horizonMs: number },
): TemplateRecord["spec"] {
  const before = stored && readTemplateSummary(stored);
  const counted = readCounted(before?.counted);
  const added = batch.filter(({ hash }) => !counted.has(hash));
  const parts = [(before && readTemplateTotals(stored)) ?? NO_TOTALS, ...added.map(({ totals }) => totals)];
  const totals = joinTotals(parts, horizonMs);
  const latest = (time: string | undefined, read: (run: Addition) => number): number =>
    added.reduce((ms, run) => Math.max(ms, read(run)), msOf(time) ?? 0);
  const failedMs = latest(before?.lastFailedAt, ({ hasFailed, finishedMs }) => (hasFailed ? finishedMs : -Infinity));
  // The batch stays listed however old its runs are, in case the reply is lost.
  const recent = new Map([
    ...[...counted].filter(([, ms]) => ms >= settledMs),
    ...batch.map(({ hash, finishedMs }) => [hash, finishedMs] as const),
  ]);
  const aliases = new Set([...added.flatMap((run) => run.aliases), ...(before?.aliases ?? [])]);
  aliases.delete(template);
  return {
    ...{ version: HISTORY_VERSION, template, aliases: [...aliases].slice(0, MOST_ALIASES) },
    runs: totals.days.reduce((sum, { runs }) => sum + runs, 0),
    failed: totals.days.reduce((sum, { failed }) => sum + failed, 0),
    lastRunAt: formatTime(latest(before?.lastRunAt, ({ finishedMs }) => finishedMs)),
    lastFailedAt: timestampOf(failedMs),
    recordedAt: formatTime(latest(before?.recordedAt, ({ recordedMs }) => recordedMs)),
    settledAt: formatTime(Math.max(msOf(before?.settledAt) ?? 0, settledMs)),
    counted: [...recent].slice(-MOST_COUNTED).map(([hash, ms]) => `${hash}:${Math.ceil(ms / SECOND)}`),
    totals: packTotals(totals),
    recent: packRecent([...(stored ? readRecent(stored) : []), ...added.flatMap(({ sample }) => sample ?? [])]),
  };
}

export function readCounted(counted: string[] = []): Map<string, number> {
  return new Map(counted.map((each) => [each.slice(0, 10), Number(each.slice(11)) * SECOND]));
}
