import type { ContainerUsage, PodUsage, UsageFigures } from "../../proto/usage.ts";

/** With this many samples, the highest is taken for the peak. */
const ENOUGH_SAMPLES = 30;
/** A run that its CPU limit held back for less of its time than this had only bursts cut short. */
const THROTTLED_SHARE = 0.25;

/** How each figure of two allTotals is joined. The agent, the command and its PromQL all follow this. */
export const MERGES = {
  runs: "sum",
  /** Runs that showed all the memory, or all the CPU, that they needed. */
  memoryRuns: "sum",
  cpuRuns: "sum",
  oomKilledRuns: "sum",
  throttledRuns: "sum",
  savedRuns: "sum",
  seconds: "sum",
  cpuSeconds: "sum",
  /** The most memory that any run was seen to use. */
  peakBytes: "max",
  /** As `peakBytes`, but of the `memoryRuns`, and with an upper bound for each that had too few samples. */
  ceilingBytes: "max",
  /** The most that a run may have used between two samples: the kernel's peak, where its own is a lower bound. */
  burstBytes: "max",
  /** The most memory that a run had when it was OOM-killed. */
  oomBytes: "max",
  /** The highest of the runs' averages. */
  meanCores: "max",
  peakCores: "max",
  /** The highest CPU limit that throttled a run. */
  throttledCores: "max",
  /** Since 1970. */
  lastRunSeconds: "max",
  requestBytes: "latest",
  limitBytes: "latest",
  requestCores: "latest",
  limitCores: "latest",
} as const;

export type Figure = keyof typeof MERGES;
export const FIGURES = Object.keys(MERGES) as Figure[];

/** The runs of one container of one step, in a form that can be added up. Zero stands for none, or for unknown. */
export type UsageTotals = Record<Figure, number>;

/** What the runs of a history have in common. */
export interface TotalsKey {
  namespace: string;
  template: string;
  step: string;
  container: string;
}

export function idOf({ namespace, template, step, container }: TotalsKey): string {
  return JSON.stringify([namespace, template, step, container]);
}

export function emptyTotals(): UsageTotals {
  return Object.fromEntries(FIGURES.map((figure) => [figure, 0])) as UsageTotals;
}

export function toTotals(pod: PodUsage, measured: ContainerUsage, timeMs: number): UsageTotals {
  // The peaks of a container that took whatever it was given say nothing of what it needs.
  const container = measured.filledRaise
    ? { ...measured, peakBytes: undefined, peakWithCacheBytes: undefined }
    : measured;
  const { peakBytes = 0, seconds = 0, cpuSeconds = 0, requests, limits, oomKilled } = container;
  const isThrottled = (container.throttledShare ?? 0) >= THROTTLED_SHARE;
  const isWhole = pod.succeeded && !oomKilled && !isThrottled;
  const kernelPeakBytes = exact(container, "peakWithCacheBytes");
  // The kernel's peaks count page cache, so they are upper bounds.
  const ceilingBytes = trusted(container, "peakBytes") ?? kernelPeakBytes ?? podPeakBytes(pod);
  const hasMemory = isWhole && !!ceilingBytes && !container.filledRaise;
  const hasCpu = isWhole && container.seconds !== undefined && trusted(container, "cpuSeconds") !== undefined;
  return {
    runs: 1,
    memoryRuns: Number(hasMemory),
    cpuRuns: Number(hasCpu),
    oomKilledRuns: Number(!!oomKilled),
    throttledRuns: Number(isThrottled),
    savedRuns: Number(wasSaved(pod, container)),
    seconds,
    cpuSeconds,
    peakBytes,
    ceilingBytes: hasMemory ? Math.max(peakBytes, ceilingBytes) : 0,
    burstBytes: exact(container, "peakBytes") === undefined ? (container.peakWithCacheBytes ?? 0) : 0,
    // A container that its pod's or its node's shortage killed may have been far below its own limit.
    oomBytes: oomKilled ? Math.max(peakBytes, kernelPeakBytes ?? limits.memoryBytes ?? 0) : 0,
    // Kubernetes gives a container's times in whole seconds.
    meanCores: container.seconds === undefined ? 0 : cpuSeconds / Math.max(1, seconds),
    peakCores: container.peakCores ?? 0,
    throttledCores: isThrottled ? (limits.cpuCores ?? 0) : 0,
    lastRunSeconds: timeMs / 1000,
    requestBytes: requests.memoryBytes ?? 0,
    limitBytes: limits.memoryBytes ?? 0,
    requestCores: requests.cpuCores ?? 0,
    limitCores: limits.cpuCores ?? 0,
  };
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
