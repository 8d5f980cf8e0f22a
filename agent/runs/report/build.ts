import type { DayTotals, Reach, Tally } from "../../../proto/history.ts";
import { sum } from "../../base/sum.ts";
import { formatDay, formatTime, msOf, startOfDay } from "../../base/time.ts";
import { findGaps, joinReaches } from "../reach.ts";
import { addTallies, NO_TALLY } from "./tally.ts";
import type { Figures, FlakyStep, Period, Report, ReportRow } from "./types.ts";

const HOUR_SECONDS = 3600;
/** A step that fails for many runs on end was broken and then mended, which is not flaky. */
const LONGEST_MEAN_STREAK = 3;

/** One template in the report's period. */
export interface TemplatePeriod {
  namespace: string;
  template: string;
  days: Figures["days"];
  /** Its `endings` are those of all the runs, and the rest is of its own `runs`. */
  tally: Tally;
  reach?: Reach;
}

export interface ReportQuery extends Pick<Report, "namespace" | "by"> {
  sinceMs: number;
}

export function sumDays(all: DayTotals[]): Pick<TemplatePeriod, "days" | "tally"> {
  const days = all.map((day) => ({ ...day, tally: withEveryEnding(day) }));
  return {
    days: days.map(({ day, runs, failed, tally }) => {
      const cancelled = sum(tally.endings, ([causeClass, , count]) => (causeClass === "cancelled" ? count : 0));
      return { day, succeeded: runs - failed, failed: failed - cancelled, cancelled };
    }),
    tally: addTallies(days.map(({ tally }) => tally)),
  };
}

/** A run that is in no tally has left only its reason, and only one reason always means that it was cancelled. */
function withEveryEnding({ runs, failed, causes, tally = NO_TALLY }: DayTotals): Tally {
  if (tally.runs >= runs) return tally;
  const endings = [...tally.endings];
  for (const [reason, count] of Object.entries(causes)) {
    const rest = count - sum(tally.endings, ([, known, count]) => (known === reason ? count : 0));
    if (rest > 0) endings.push([reason === "Stopped" ? "cancelled" : "unknown", reason, rest]);
  }
  const rest = failed - sum(endings, ([, , count]) => count);
  return { ...tally, endings: rest > 0 ? [...endings, ["unknown", "Unknown", rest]] : endings };
}

export function buildReport(all: TemplatePeriod[], query: ReportQuery, nowMs: number, warnings: string[]): Report {
  const { namespace, by, sinceMs } = query;
  const active = all.filter(({ days }) => days.length > 0);
  const groups =
    by === "template" ? active.map((one) => [one]) : [...Map.groupBy(active, (each) => each.namespace).values()];
  const rows = groups.map(
    (group): ReportRow => ({
      namespace: group[0]?.namespace ?? "",
      template: by === "template" ? group[0]?.template : undefined,
      ...toFigures(group),
    }),
  );
  const flakes = ({ cured, passedNext }: FlakyStep): number => cured + passedNext;
  return {
    ...{ namespace, by, period: findPeriod(all, startOfDay(sinceMs), nowMs), total: toFigures(active) },
    rows: rows.sort(worstFirst),
    flakySteps: active.flatMap(findFlakySteps).sort((a, b) => flakes(b) - flakes(a) || a.runs - b.runs),
    warnings,
  };
}

function worstFirst(a: ReportRow, b: ReportRow): number {
  const name = ({ namespace, template }: ReportRow): string => `${namespace} ${template}`;
  return (
    (b.lost?.seconds ?? 0) - (a.lost?.seconds ?? 0) ||
    b.failed - a.failed ||
    (b.cpu?.unused ?? 0) - (a.cpu?.unused ?? 0) ||
    b.runs - a.runs ||
    (name(a) < name(b) ? -1 : 1)
  );
}

function findPeriod(all: TemplatePeriod[], fromMs: number, nowMs: number): Period {
  const reaches = all.flatMap(({ reach }) => reach ?? []);
  const reach = joinReaches(reaches, reaches);
  const completeMs = reaches.reduce(
    (ms, { completeSince, totalsSince = completeSince, forgottenUntil }) =>
      Math.max(ms, msOf(totalsSince) ?? 0, msOf(forgottenUntil) ?? 0),
    fromMs,
  );
  return {
    ...{ from: formatTime(fromMs), to: formatTime(nowMs) },
    completeSince: completeMs > fromMs ? formatTime(completeMs) : undefined,
    firstDay: formatDay(all.reduce((ms, { days }) => Math.min(ms, msOf(days[0]?.day) ?? ms), completeMs)),
    gaps: reach ? findGaps(reach, fromMs, nowMs) : [],
  };
}

function findFlakySteps({ namespace, template, tally }: TemplatePeriod): FlakyStep[] {
  const failed = sum(tally.endings, ([causeClass, , runs]) =>
    ["cancelled", "unknown"].includes(causeClass) ? 0 : runs,
  );
  const runs = failed + sum(tally.durations, ([, count]) => count);
  return tally.steps
    .filter(({ cured, failed, passedNext }) => cured > 0 || passedNext >= Math.max(2, failed / LONGEST_MEAN_STREAK))
    .map((step) => ({ namespace, template, ...step, runs }));
}

function toFigures(templates: TemplatePeriod[]): Figures {
  const days = addDays(templates);
  const [succeeded, failed, cancelled] = (["succeeded", "failed", "cancelled"] as const).map((verdict) =>
    sum(days, (day) => day[verdict]),
  ) as [number, number, number];
  const runs = succeeded + failed + cancelled;
  const tally = addTallies(templates.map((each) => each.tally));
  const causes = tally.endings
    .filter(([causeClass]) => causeClass !== "cancelled")
    .map(([causeClass, reason, runs]) => ({ reason, class: causeClass, runs }))
    .sort((a, b) => b.runs - a.runs || a.reason.localeCompare(b.reason));
  const classes: Figures["classes"] = {};
  for (const cause of causes) classes[cause.class] = (classes[cause.class] ?? 0) + cause.runs;
  return {
    ...{ runs, succeeded, failed, cancelled },
    successRate: succeeded + failed > 0 ? succeeded / (succeeded + failed) : undefined,
    ...{ classes, causes, days, countedOnly: runs - tally.runs },
    ...(tally.runs > 0 && toDetails(tally)),
  };
}

function addDays(templates: TemplatePeriod[]): Figures["days"] {
  const all = new Map<string, Figures["days"][number]>();
  for (const { day, succeeded, failed, cancelled } of templates.flatMap(({ days }) => days)) {
    const known = all.getOrInsert(day, { day, succeeded: 0, failed: 0, cancelled: 0 });
    known.succeeded += succeeded;
    known.failed += failed;
    known.cancelled += cancelled;
  }
  return [...all.values()].sort((a, b) => (a.day < b.day ? -1 : 1));
}

function toDetails({ durations, slowestSeconds, sums }: Tally): Partial<Figures> {
  const { failedSeconds = 0, retriedSeconds = 0, pods = 0, savedSteps = 0, endedPods = 0, endedInGoodRuns = 0 } = sums;
  const toUnused = (perHour: number, pods?: number, requested: number = 0, unused: number = 0): Figures["cpu"] =>
    pods ? { requested: requested / perHour, unused: unused / perHour, pods } : undefined;
  return {
    ...{ usualSeconds: findMedian(durations), slowestSeconds },
    ...{ lost: { seconds: failedSeconds + retriedSeconds, failedSeconds, retriedSeconds }, pods },
    cpu: toUnused(HOUR_SECONDS, sums.cpuPods, sums.requestedCoreSeconds, sums.unusedCoreSeconds),
    memory: toUnused(HOUR_SECONDS * 2 ** 30, sums.memoryPods, sums.requestedByteSeconds, sums.unusedByteSeconds),
    saved: { raisedSteps: savedSteps, endedPods, endedInGoodRuns },
  };
}

function findMedian(durations: Tally["durations"]): number | undefined {
  const bySeconds = new Map<number, number>();
  for (const [mean, runs] of durations) bySeconds.set(Math.round(mean), (bySeconds.get(Math.round(mean)) ?? 0) + runs);
  let left = sum(durations, ([, runs]) => runs) / 2;
  for (const seconds of Float64Array.from(bySeconds.keys()).sort()) {
    left -= bySeconds.get(seconds) ?? 0;
    if (left <= 0) return seconds;
  }
  return undefined;
}
