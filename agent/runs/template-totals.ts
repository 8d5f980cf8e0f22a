import * as v from "valibot";
import type {
  DayTotals,
  StepSample,
  StepTotals,
  Tally,
  TemplateRecord,
  TemplateSummary,
  TemplateTotals,
} from "../../proto/history.ts";
import { HISTORY_VERSION, type RunSummary } from "../../proto/history.ts";
import { DAY, SECOND } from "../base/clock.ts";
import { compressText } from "../base/compress.ts";
import { decompressText } from "../base/decompress.ts";
import { orUndefined } from "../base/errors.ts";
import { formatDay, msOf, startOfDay } from "../base/time.ts";
import { KINDS } from "../engines/catalog.ts";
import { findPodLayout } from "../engines/pod-layout.ts";
import { findStepKey, readStepNames } from "../model/step-key.ts";
import { ENOUGH_RUNS, emptyTotals, FIGURES, merge, toTotals, type UsageTotals } from "../sizing/totals.ts";
import type { StepAnswer } from "./answer.ts";
import { joinTallies } from "./report/tally.ts";
import { TIME } from "./run-record.ts";
import { nameAcrossRuns } from "./step-name.ts";

const MOST_SAMPLES = 20;
/** A template with more loses the steps that ran longest ago. */
const LARGEST_PACKED = 48 * 1024;
const LARGEST_UNPACKED = 8 * 2 ** 20;

/** This many days' tallies always fit. */
const SURE_TALLIES = 32;

const LAST_RUN = FIGURES.indexOf("lastRunSeconds");
const NO_USAGE = emptyTotals();

export const NO_TOTALS: TemplateTotals = { days: [], figures: FIGURES, steps: [] };

/** What one run adds to its template's totals. */
export function toTemplateTotals(run: RunSummary, attempts: StepAnswer[], tally: Tally): TemplateTotals {
  const failed = Number(run.verdict === "failed");
  const day = formatDay(msOf(run.finishedAt) ?? 0);
  const causes = failed && run.reason ? { [run.reason]: 1 } : {};
  const steps = attempts.filter(({ pod }) => pod).map((attempt) => toStepTotals(run, attempt));
  const days = [{ day, runs: 1, failed, seconds: run.seconds, causes, tally }];
  const totals = joinTotals([{ days, figures: FIGURES, steps }], Infinity);
  const good = new Set(steps.filter(({ samples }) => samples[0]?.[2]).map(keyStep));
  const ended = Math.round((msOf(run.finishedAt) ?? 0) / SECOND);
  return {
    ...totals,
    steps: totals.steps.map((step) => ({ ...step, goodRuns: good.has(keyStep(step)) ? [ended] : [] })),
  };
}

function keyStep({ step, template }: StepTotals): string {
  return JSON.stringify([step, template]);
}

function toStepTotals(run: RunSummary, { name, usage, started, since, verdict }: StepAnswer): StepTotals {
  const endedMs = msOf(since) ?? msOf(run.finishedAt) ?? 0;
  const beganMs = msOf(started) ?? endedMs;
  const sample: StepSample = [
    Math.round(endedMs / SECOND),
    Math.round((endedMs - beganMs) / SECOND),
    verdict === "succeeded" ? 1 : 0,
  ];
  if (!usage) return { step: nameAcrossRuns(run, name), samples: [sample], containers: [] };
  const origin = run.templateSource && { template: run.template, source: run.templateSource, aliases: [] };
  const hasNamedSteps = !!KINDS.find((kind) => kind.name === run.kind)?.hasNamedSteps;
  const { template, step } = findStepKey("", readStepNames(usage), origin, hasNamedSteps);
  const layout = findPodLayout(usage);
  const containers = layout.containers.map((each) => ({
    name: each.name,
    totals: toTotals(usage, each, beganMs, layout),
  }));
  const peakBytes = Math.max(0, ...containers.map(({ totals }) => totals.peakBytes));
  if (peakBytes > 0) sample.push(peakBytes);
  return {
    ...{ step, template: template === run.template ? undefined : template, samples: [sample] },
    containers: containers.map(({ name, totals }) => ({ name, periods: [toPeriod(totals)] })),
  };
}

/** Adds them up, and leaves out what is more than `horizonMs` older than the latest. */
export function joinTotals(all: TemplateTotals[], horizonMs: number): TemplateTotals {
  const days = [
    ...Map.groupBy(
      all.flatMap((each) => each.days),
      ({ day }) => day,
    ).values(),
  ]
    .map((same) => same.reduce(joinDays))
    .sort((a, b) => a.day.localeCompare(b.day));
  const todayMs = msOf(days.at(-1)?.day) ?? 0;
  const isKept = (timeMs: number): boolean => timeMs >= todayMs - horizonMs;
  const periodOf = (period: number[]): number => startOfPeriod(timeOf(period), todayMs);
  const joinContainers = (same: StepTotals["containers"]): number[][] => {
    const periods = same.flatMap(({ periods }) => periods).filter((period) => isKept(timeOf(period)));
    return [...Map.groupBy(periods, periodOf).values()].map((parts) =>
      parts.reduce((a, b) => toPeriod(merge(readPeriod(a, FIGURES), readPeriod(b, FIGURES)))),
    );
  };
  const joinSteps = (same: StepTotals[]): StepTotals => ({
    ...{ step: same[0]?.step ?? "", template: same[0]?.template },
    samples: same
      .flatMap(({ samples }) => samples)
      .sort(([a], [b]) => a - b)
      .slice(-MOST_SAMPLES),
    goodRuns: same
      .flatMap(({ goodRuns = [] }) => goodRuns)
      .sort((a, b) => a - b)
      .slice(-ENOUGH_RUNS),
    containers: [
      ...Map.groupBy(
        same.flatMap(({ containers }) => containers),
        ({ name }) => name,
      ),
    ]
      .map(([name, own]) => ({ name, periods: joinContainers(own) }))
      .filter(({ periods }) => periods.length > 0),
  });
  const endOf = ({ samples }: StepTotals): number => (samples.at(-1)?.[0] ?? 0) * SECOND;
  const steps = all.flatMap(withPresentFigures);
  return {
    days: days.filter(({ day }) => isKept(msOf(day) ?? 0)),
    figures: FIGURES,
    steps: [...Map.groupBy(steps, keyStep).values()]
      .map(joinSteps)
      .filter((step) => isKept(endOf(step)))
      .sort((a, b) => endOf(b) - endOf(a)),
  };
}

/** Usage is kept by day for the week up to a template's last day, and by week before that. */
export function startOfPeriod(timeMs: number, lastDayMs: number): number {
  const length = startOfDay(timeMs) > lastDayMs - 7 * DAY ? DAY : 7 * DAY;
  return Math.floor(timeMs / length) * length;
}

function withPresentFigures({ steps, figures }: TemplateTotals): StepTotals[] {
  if (figures.join() === FIGURES.join()) return steps;
  return steps.map((step) => ({
    ...step,
    containers: step.containers.map(({ name, periods }) => ({
      name,
      periods: periods.map((period) => toPeriod(readPeriod(period, figures))),
    })),
  }));
}

function timeOf(period: number[]): number {
  return (period[LAST_RUN] ?? 0) * SECOND;
}

function joinDays(a: DayTotals, b: DayTotals): DayTotals {
  const causes = { ...a.causes };
  for (const [reason, count] of Object.entries(b.causes)) causes[reason] = (causes[reason] ?? 0) + count;
  const tally = a.tally && b.tally ? joinTallies([a.tally, b.tally]) : (a.tally ?? b.tally);
  const [runs, failed, seconds] = [a.runs + b.runs, a.failed + b.failed, a.seconds + b.seconds];
  return { day: a.day, runs, failed, seconds, causes, tally };
}

function toPeriod(totals: UsageTotals): number[] {
  return FIGURES.map((figure) =>
    Number.isInteger(totals[figure]) ? totals[figure] : Math.round(totals[figure] * 1e4) / 1e4,
  );
}

/** A figure that the writer did not have is unknown, and one that this release does not have is dropped. */
export function readPeriod(period: number[], figures: string[]): UsageTotals {
  const totals: Record<string, number> = { ...NO_USAGE };
  figures.forEach((figure, place) => {
    if (Object.hasOwn(totals, figure)) totals[figure] = period[place] ?? 0;
  });
  return totals as UsageTotals;
}

/** A year of a busy template's tallies would leave its steps no room, so the oldest days keep only their counts. */
function withinRoom(days: DayTotals[]): DayTotals[] {
  for (let most = days.length; ; most = Math.floor(most * 0.75)) {
    const kept = days.map((day, index) => (index < days.length - most ? { ...day, tally: undefined } : day));
    if (most <= SURE_TALLIES || compressText(JSON.stringify(kept)).length <= LARGEST_PACKED / 2) return kept;
  }
}

export function packTotals(whole: TemplateTotals): string {
  const totals = { ...whole, days: withinRoom(whole.days) };
  for (let most = totals.steps.length; ; most = Math.floor(most * 0.75)) {
    const text = JSON.stringify({ ...totals, steps: totals.steps.slice(0, most) });
    const packed = compressText(text);
    if ((packed.length <= LARGEST_PACKED && text.length <= LARGEST_UNPACKED / 4) || most === 0) return packed;
  }
}

const summary = v.object({
  ...{ version: v.literal(HISTORY_VERSION), template: v.string(), aliases: v.array(v.string()) },
  ...{ runs: v.number(), failed: v.number(), lastRunAt: TIME, lastFailedAt: v.optional(TIME) },
  ...{ recordedAt: TIME, settledAt: TIME, counted: v.array(v.string()) },
});

/** Returns nothing for a record that is damaged, or of a later version. */
export function readTemplateSummary({ spec }: Partial<TemplateRecord>): TemplateSummary | undefined {
  const result = v.safeParse(summary, spec);
  return result.success ? result.output : undefined;
}

export function readTemplateTotals({ spec }: TemplateRecord): TemplateTotals | undefined {
  const totals = orUndefined((): TemplateTotals => JSON.parse(decompressText(spec.totals, LARGEST_UNPACKED)));
  return totals && [totals.days, totals.figures, totals.steps].every(Array.isArray) ? totals : undefined;
}

/** The days from the one that has `sinceMs`. Parsing only those takes a fraction of the time that all the totals do. */
export function readDaysSince({ spec }: TemplateRecord, sinceMs: number): DayTotals[] | undefined {
  const first = formatDay(sinceMs);
  return orUndefined(() => {
    const text = decompressText(spec.totals, LARGEST_UNPACKED);
    // Within a string a quote is escaped, so no name can pass for one of these marks.
    const end = text.indexOf('],"figures":');
    const isLaidOut = text.startsWith('{"days":[{"day":"') && end > 0;
    if (!isLaidOut) return (JSON.parse(text) as TemplateTotals).days.filter(({ day }) => day >= first);
    const start =
      text
        .slice(0, end)
        .matchAll(/\{"day":"(.{10})/g)
        .find(([, day = ""]) => day >= first)?.index ?? end;
    return JSON.parse(`[${text.slice(start, end)}]`);
  });
}
