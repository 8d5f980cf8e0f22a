import * as v from "valibot";
import type { TemplateRecord } from "../../../proto/history.ts";
import type { RunSample } from "../../../proto/run-samples.ts";
import { SECOND } from "../../base/clock.ts";
import { compressText } from "../../base/compress.ts";
import { decompressText } from "../../base/decompress.ts";
import { orUndefined } from "../../base/errors.ts";
import { formatTime } from "../../base/time.ts";
import { MOST_STEPS } from "./sample.ts";
import type { RecentRun } from "./types.ts";

/** A run is compared with so many before it. */
export const MOST_RUNS = 30;
/** These stay however many failures follow them. */
const MOST_GOOD_RUNS = 10;
const MOST_SETTINGS = 6;
const LARGEST_PACKED = 16 * 1024;
const LARGEST_UNPACKED = 2 ** 20;

export function endOfRun({ started, seconds }: RunSample): number {
  return started + seconds;
}

/** Its duration counts as a usual one. */
export function isGood({ outcome, isRetry }: RunSample): boolean {
  return outcome === "good" && !isRetry;
}

/** Oldest first, and each run once. */
export function sortRuns(samples: RunSample[]): RunSample[] {
  const distinct = new Map(samples.map((each) => [`${each.kind} ${each.name} ${each.started}`, each]));
  return [...distinct.values()].sort((a, b) => endOfRun(a) - endOfRun(b));
}

/** The runs that neither started nor ended after this one. An earlier one of the same name ended before it began. */
export function selectEarlier(samples: RunSample[], own: RunSample): RunSample[] {
  const isBefore = (other: RunSample): boolean =>
    other.name === own.name
      ? other.started < own.started && endOfRun(other) <= own.started
      : other.started <= own.started && endOfRun(other) <= endOfRun(own);
  return sortRuns(samples).filter((other) => other.kind === own.kind && isBefore(other));
}

export function toRecentRun(sample: RunSample): RecentRun {
  const { name, outcome, seconds } = sample;
  const verdict = outcome === "failed" ? "failed" : "succeeded";
  return { name, verdict, seconds, finishedAt: formatTime(endOfRun(sample) * SECOND) };
}

/** What a TemplateRecord keeps of these. A very large template loses its shortest steps, and at last its settings. */
export function packRecent(samples: RunSample[]): string {
  const all = sortRuns(samples);
  const good = all.filter(isGood).slice(-MOST_GOOD_RUNS);
  const withSettings = all.filter(({ outcome, settings }) => outcome === "good" && settings).slice(-MOST_SETTINGS);
  // The latest run has as many before it as the next one will.
  const kept = sortRuns([...good, ...withSettings, ...all.slice(-MOST_RUNS - 1)]);
  for (let most = MOST_STEPS; ; most = Math.floor(most * 0.7)) {
    const shorten = (sample: RunSample): RunSample => {
      const { settings, omitsSteps, failures } = sample;
      const steps = sample.steps.slice(0, most);
      const isKept = (step: string | undefined): boolean =>
        most === MOST_STEPS || !step || steps.some(({ name }) => name === step);
      const groups = settings?.groups.filter(({ step }) => isKept(step));
      return {
        ...{ ...sample, steps, omitsSteps: omitsSteps ?? (sample.steps.length > most || undefined) },
        failures: most > 0 ? failures : failures.slice(0, 1),
        settings: groups && most > 0 && withSettings.includes(sample) ? { ...settings, groups } : undefined,
      };
    };
    const text = JSON.stringify(kept.map(shorten));
    const packed = compressText(text);
    if ((packed.length <= LARGEST_PACKED && text.length <= LARGEST_UNPACKED / 4) || most === 0) return packed;
  }
}

const amount = v.pipe(v.number(), v.minValue(0), v.maxValue(2 ** 40));
const counts = v.array(v.tuple([v.string(), amount]));
const phases = v.record(v.string(), amount);
const group = v.looseObject({ kind: v.string(), values: v.array(v.tuple([v.string(), v.string()])) });
const step = { name: v.string(), start: amount, end: amount, attemptSeconds: amount };
const sample = v.looseObject({
  ...{ kind: v.string(), name: v.string(), started: amount, seconds: amount, outcome: v.string(), phases },
  steps: v.array(v.looseObject({ ...step, phases, nodes: counts, peaks: counts })),
  failures: v.array(v.looseObject({ signature: v.string(), nodes: counts })),
  settings: v.optional(v.looseObject({ groups: v.array(group) })),
});

/** What is damaged is left out, so that the next write mends the record. */
export function readRecent({ spec }: Pick<TemplateRecord, "spec">): RunSample[] {
  const samples: unknown = orUndefined(() => JSON.parse(decompressText(spec.recent ?? "", LARGEST_UNPACKED)));
  return Array.isArray(samples) ? samples.filter((each): each is RunSample => v.is(sample, each)) : [];
}
