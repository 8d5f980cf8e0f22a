import { memoryQuantity } from "../../base/units.ts";
import type { History, HistoryKey } from "../../core/usage-history.ts";
import { isStillThrottled, type Sizes, sizeCpu, sizeMemory } from "./sizing.ts";

const GI = 2 ** 30;
/** To rank steps by memory and CPU at once. General-purpose nodes have about this much memory for each core. */
const GIB_PER_CORE = 4;

export type KeyedHistory = HistoryKey & { history: History };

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

export interface StepAdvice extends HistoryKey {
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
export function advise(histories: KeyedHistory[]): StepAdvice[] {
  const worth = ({ memory, cpu }: StepAdvice): number =>
    memory.suggested || cpu.suggested
      ? (memory.freedHours ?? 0) + GIB_PER_CORE * (cpu.freedHours ?? 0)
      : -Number.MAX_VALUE;
  const nameOf = (row: StepAdvice): string => [row.namespace, row.template, row.step, row.container].join("/");
  return histories.map(adviseStep).sort((a, b) => worth(b) - worth(a) || nameOf(a).localeCompare(nameOf(b)));
}

function adviseStep({ history, ...key }: KeyedHistory): StepAdvice {
  const { runs, oomKilledRuns, throttledRuns, savedRuns, seconds } = history;
  const [memory, cpu] = [adviseMemory(history), adviseCpu(history)];
  const quantities = (which: keyof Sizes): Quantities => {
    const [bytes, cores] = [(memory.suggested ?? memory)[which], (cpu.suggested ?? cpu)[which]];
    return { ...(bytes && { memory: memoryQuantity(bytes) }), ...(cores && { cpu: cpuQuantity(cores) }) };
  };
  const resources = { requests: quantities("request"), limits: quantities("limit") };
  return { ...key, runs, oomKilledRuns, throttledRuns, savedRuns, seconds, memory, cpu, resources };
}

function adviseMemory(history: History): ResourceAdvice {
  const { requestBytes, ceilingBytes, seconds } = history;
  const used = Math.max(history.peakBytes, history.oomBytes);
  const suggested = sizeMemory(history);
  return {
    used: used || undefined,
    isLowerBound: used !== ceilingBytes,
    atMost: ceilingBytes > used ? ceilingBytes : undefined,
    measuredRuns: history.memoryRuns,
    request: requestBytes || undefined,
    limit: history.limitBytes || undefined,
    suggested,
    freedHours: suggested && ((requestBytes - suggested.request) / GI) * (seconds / 3600),
  };
}

function adviseCpu(history: History): ResourceAdvice {
  const { requestCores, seconds } = history;
  const suggested = sizeCpu(history);
  return {
    used: history.meanCores || undefined,
    isLowerBound: history.cpuRuns === 0 || isStillThrottled(history),
    measuredRuns: history.cpuRuns,
    request: requestCores || undefined,
    limit: history.limitCores || undefined,
    suggested,
    freedHours: suggested && (requestCores - suggested.request) * (seconds / 3600),
  };
}

export function cpuQuantity(cores: number): string {
  const millis = Math.max(1, Math.round(cores * 1000));
  return millis < 1000 ? `${millis}m` : String(millis / 1000);
}
