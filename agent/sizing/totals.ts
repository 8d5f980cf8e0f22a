import type { ContainerUsage, PodUsage, UsageFigures } from "../../proto/usage.ts";
import type { StepKey } from "../model/step-key.ts";
import { toDiskTotals } from "./disk-totals.ts";
import { type Merge, USAGE_SERIES } from "./series.ts";
import { describeSetting, type PodLayout } from "./setting.ts";
import { NEAR_SHARE } from "./shortage.ts";

/** With this many samples, the highest is taken for the peak. */
const ENOUGH_SAMPLES = 30;
/** A run that its CPU limit held back for less of its time than this had only bursts cut short. */
const THROTTLED_SHARE = 0.25;

export type Figure = keyof typeof USAGE_SERIES;
export const FIGURES = Object.keys(USAGE_SERIES) as Figure[];
export const MERGES = Object.fromEntries(FIGURES.map((each) => [each, USAGE_SERIES[each].merge])) as Record<
  Figure,
  Merge
>;

/** The runs of one container of one step, in a form that can be added up. Zero stands for none, or for unknown. */
export type UsageTotals = Record<Figure, number>;

export interface TotalsKey extends StepKey {
  container: string;
}

export type KeyedTotals = TotalsKey & { totals: UsageTotals };

export function idOf({ namespace, template, step, container }: TotalsKey): string {
  return JSON.stringify([namespace, template, step, container]);
}

export function emptyTotals(): UsageTotals {
  return Object.fromEntries(FIGURES.map((figure) => [figure, 0])) as UsageTotals;
}

export function toTotals(pod: PodUsage, measured: ContainerUsage, timeMs: number, layout: PodLayout): UsageTotals {
  // The peaks of a container that took whatever it was given say nothing of what it needs.
  const container = measured.filledRaise
    ? { ...measured, peakBytes: undefined, peakWithCacheBytes: undefined }
    : measured;
  const { seconds = 0, cpuSeconds = 0, requests, limits, oomKilled } = container;
  // The scheduler adds up the requests of containers that run side by side, so only one of those counts these files.
  const isFirst = container.role !== "main" || measured === layout.containers.find(({ role }) => role === "main");
  const leftBytes = ((isFirst || layout.isInTurn) && container.leftBytes) || 0;
  const peakBytes = (container.peakBytes ?? 0) + leftBytes;
  const isThrottled = (container.throttledShare ?? 0) >= THROTTLED_SHARE;
  const isWhole = pod.succeeded && !oomKilled && !isThrottled;
  const kernelPeakBytes = exact(container, "peakWithCacheBytes");
  // The kernel's peaks count page cache, so they are upper bounds.
  const ceilingBytes = trusted(container, "peakBytes") ?? kernelPeakBytes ?? podPeakBytes(pod);
  const hasMemory = isWhole && !!ceilingBytes && !container.filledRaise;
  const isStarved = wasStarved(container);
  const hasCpu =
    isWhole && !isStarved && container.seconds !== undefined && trusted(container, "cpuSeconds") !== undefined;
  return {
    runs: 1,
    memoryRuns: Number(hasMemory),
    cpuRuns: Number(hasCpu),
    unmeasuredRuns: Number(isWhole && !hasMemory && !container.filledRaise),
    filledRuns: Number(!!container.filledRaise),
    oomKilledRuns: Number(!!oomKilled),
    throttledRuns: Number(isThrottled),
    starvedRuns: Number(isStarved),
    savedRuns: Number(wasSaved(pod, container)),
    seconds,
    cpuSeconds,
    peakBytes,
    ceilingBytes: hasMemory ? Math.max(peakBytes, ceilingBytes + leftBytes) : 0,
    burstBytes: exact(container, "peakBytes") === undefined ? (container.peakWithCacheBytes ?? 0) : 0,
    // A container that its pod's or its node's shortage killed may have been far below its own limit.
    oomBytes: oomKilled ? Math.max(peakBytes, kernelPeakBytes ?? limits.memoryBytes ?? 0) : 0,
    hitBytes: container.hitLimitBytes ?? inferHitLimit(pod, container),
    // Kubernetes gives a container's times in whole seconds.
    meanCores: container.seconds === undefined ? 0 : cpuSeconds / Math.max(1, container.turnSeconds ?? seconds),
    peakCores: container.peakCores ?? 0,
    ceilingCores: isWhole ? boundCores(pod, container, hasCpu) : 0,
    throttledCores: isThrottled ? (limits.cpuCores ?? 0) : 0,
    lastRunSeconds: timeMs / 1000,
    requestBytes: requests.memoryBytes ?? 0,
    limitBytes: limits.memoryBytes ?? 0,
    requestCores: requests.cpuCores ?? 0,
    limitCores: limits.cpuCores ?? 0,
    ...describeSetting(pod, container, layout),
    ...toDiskTotals(pod, measured, layout),
  };
}

/** A step that mostly sleeps may have been starved in its one burst, so its wait is also held against its CPU time. */
function wasStarved({
  cpuWaitSeconds = 0,
  cpuSeconds = 0,
  seconds = 0,
  turnSeconds = seconds,
}: ContainerUsage): boolean {
  return cpuWaitSeconds >= Math.max(1, Math.min(0.1 * turnSeconds, 0.5 * cpuSeconds));
}

/** Whether it succeeded after passing its declared limit, which it could do only because that was raised. */
export function wasSaved(
  { succeeded }: PodUsage,
  { raisedToBytes, filledRaise, peakBytes = 0, limits, oomKilled }: ContainerUsage,
): boolean {
  return succeeded && !oomKilled && !!raisedToBytes && !filledRaise && peakBytes > (limits.memoryBytes ?? Infinity);
}

export function merge(a: UsageTotals, b: UsageTotals): UsageTotals {
  const merged = { ...(a.lastRunSeconds > b.lastRunSeconds ? a : b) };
  for (const figure of FIGURES) {
    if (MERGES[figure] === "sum") merged[figure] = a[figure] + b[figure];
    if (MERGES[figure] === "max") merged[figure] = Math.max(a[figure], b[figure]);
  }
  return merged;
}

export function addTotals(all: Map<string, KeyedTotals>, row: KeyedTotals): void {
  all.set(idOf(row), { ...row, totals: merge(all.get(idOf(row))?.totals ?? emptyTotals(), row.totals) });
}

/** An agent of 0.1.0 did not say whose memory ran out. A pod far below the limit was killed by its node. */
function inferHitLimit({ pod }: PodUsage, container: ContainerUsage): number {
  const limitBytes = container.raisedToBytes ?? container.limits.memoryBytes ?? 0;
  const peakBytes = Math.max(exact(container, "peakWithCacheBytes") ?? Infinity, pod.peakWithCacheBytes ?? 0);
  return container.oomKilled && !container.ties && peakBytes >= NEAR_SHARE * limitBytes ? limitBytes : 0;
}

/** Without `burstCores`, all the work between two samples may have been done in one second. */
function boundCores({ pod }: PodUsage, container: ContainerUsage, isMeasured: boolean): number {
  const { burstCores, cpuSeconds = 0, peakCores = Infinity, seconds = 0, samples } = container;
  if (!isMeasured) return pod.cpuSeconds ?? Number.MAX_SAFE_INTEGER;
  return burstCores ?? Math.min(cpuSeconds, peakCores * Math.max(1, seconds / Math.max(1, samples)));
}

/** It bounds each container's peak. One that is below a container's was read before the end, and bounds nothing. */
function podPeakBytes({ pod, containers }: PodUsage): number | undefined {
  const bytes = pod.peakWithCacheBytes ?? 0;
  return containers.every(({ peakWithCacheBytes = 0 }) => peakWithCacheBytes <= bytes) ? bytes : undefined;
}

function exact(container: ContainerUsage, figure: keyof UsageFigures): number | undefined {
  return container.lowerBounds?.includes(figure) ? undefined : container[figure];
}

function trusted(container: ContainerUsage, figure: keyof UsageFigures): number | undefined {
  return container.samples >= ENOUGH_SAMPLES ? container[figure] : exact(container, figure);
}

/** Nothing in a manifest is lowered on fewer good runs than this. */
export const ENOUGH_RUNS = 5;
