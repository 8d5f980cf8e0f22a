import { memoryQuantity } from "../base/units.ts";
import { isStillThrottled, type Sizes, sizeCpu, sizeMemory } from "./formula.ts";
import type { TotalsKey, UsageTotals } from "./totals.ts";

const GI = 2 ** 30;
/** To rank steps by memory and CPU at once. General-purpose nodes have about this much memory for each core. */
const GIB_PER_CORE = 4;

export type KeyedTotals = TotalsKey & { totals: UsageTotals };

/** Memory is in bytes, and CPU in cores. */
export interface ResourceAdvice extends Partial<Sizes> {
  /** Memory's peak, or the CPU's average in the busiest run. */
  used?: number;
  /** The step may need more than `used`. */
  isLowerBound: boolean;
  /** Memory's peak with page cache, where a run was too short to show the peak without it. */
  atMost?: number;
  /** The runs that showed all that they needed. */
  measuredRuns: number;
  /** Absent for "not enough data". */
  suggested?: Sizes;
  /** In GiB-hours or core-hours, had these runs made the suggested request. Negative where it is higher. */
  freedHours?: number;
}

type Quantities = { memory?: string; cpu?: string };

export interface StepAdvice extends TotalsKey {
  runs: number;
  oomKilledRuns: number;
  throttledRuns: number;
  /** Those that succeeded after passing their declared memory limit. */
  savedRuns: number;
  seconds: number;
  memory: ResourceAdvice;
  cpu: ResourceAdvice;
  /** For the container's spec: the suggestions, and the present values where there is none. */
  resources: { requests: Quantities; limits: Quantities };
}

/** Those that would free the most come first. */
export function advise(allTotals: KeyedTotals[]): StepAdvice[] {
  const worth = ({ memory, cpu }: StepAdvice): number =>
    memory.suggested || cpu.suggested
      ? (memory.freedHours ?? 0) + GIB_PER_CORE * (cpu.freedHours ?? 0)
      : -Number.MAX_VALUE;
  const nameOf = (row: StepAdvice): string => [row.namespace, row.template, row.step, row.container].join("/");
  return allTotals.map(adviseStep).sort((a, b) => worth(b) - worth(a) || nameOf(a).localeCompare(nameOf(b)));
}

function adviseStep({ totals, ...key }: KeyedTotals): StepAdvice {
  const { runs, oomKilledRuns, throttledRuns, savedRuns, seconds } = totals;
  const [memory, cpu] = [adviseMemory(totals), adviseCpu(totals)];
  const quantities = (which: keyof Sizes): Quantities => {
    const [bytes, cores] = [(memory.suggested ?? memory)[which], (cpu.suggested ?? cpu)[which]];
    return { ...(bytes && { memory: memoryQuantity(bytes) }), ...(cores && { cpu: cpuQuantity(cores) }) };
  };
  const resources = { requests: quantities("request"), limits: quantities("limit") };
  return { ...key, runs, oomKilledRuns, throttledRuns, savedRuns, seconds, memory, cpu, resources };
}

function adviseMemory(totals: UsageTotals): ResourceAdvice {
  const { requestBytes, ceilingBytes, seconds } = totals;
  const used = Math.max(totals.peakBytes, totals.oomBytes);
  const suggested = sizeMemory(totals);
  return {
    used: used || undefined,
    isLowerBound: used !== ceilingBytes,
    atMost: ceilingBytes > used ? ceilingBytes : undefined,
    measuredRuns: totals.memoryRuns,
    request: requestBytes || undefined,
    limit: totals.limitBytes || undefined,
    suggested,
    freedHours: suggested && ((requestBytes - suggested.request) / GI) * (seconds / 3600),
  };
}

function adviseCpu(totals: UsageTotals): ResourceAdvice {
  const { requestCores, seconds } = totals;
  const suggested = sizeCpu(totals);
  return {
    used: totals.meanCores || undefined,
    isLowerBound: totals.cpuRuns === 0 || isStillThrottled(totals),
    measuredRuns: totals.cpuRuns,
    request: requestCores || undefined,
    limit: totals.limitCores || undefined,
    suggested,
    freedHours: suggested && (requestCores - suggested.request) * (seconds / 3600),
  };
}

export function cpuQuantity(cores: number): string {
  const millis = Math.max(1, Math.round(cores * 1000));
  return millis < 1000 ? `${millis}m` : String(millis / 1000);
}
