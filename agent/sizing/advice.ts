import type { OtherResources } from "../../proto/snapshot.ts";
import { EPHEMERAL_STORAGE } from "../model/disk.ts";
import { stepKeyId } from "../model/step-key.ts";
import type { NamespaceBounds } from "./admission.ts";
import { presentDisk, sizeDisk } from "./disk.ts";
import { findRange, isStillThrottled, presentSizes, type ResourceName, type Sizes } from "./formula.ts";
import { listNotes, type PodsWithoutFigures } from "./notes.ts";
import { toQuantity } from "./quantity.ts";
import { hasTrait } from "./setting.ts";
import { type Suggestion, sizePod } from "./size-pod.ts";
import { idOf, type KeyedTotals, type TotalsKey, type UsageTotals } from "./totals.ts";

const GI = 2 ** 30;
/** To rank steps by memory and CPU at once. General-purpose nodes have about this much memory for each core. */
const GIB_PER_CORE = 4;
/** A burst between two samples is worth a mark if it may have been this much above what was seen. */
const HIDDEN_CORES = 0.5;

export interface AdviceOptions {
  /** Lower and add memory limits too. */
  tightLimits?: boolean;
  /** By namespace. */
  bounds?: ReadonlyMap<string, NamespaceBounds>;
  /** By `stepKeyId`. */
  withoutFigures?: ReadonlyMap<string, PodsWithoutFigures>;
  /** By `idOf`. */
  otherResources?: ReadonlyMap<string, OtherResources | undefined>;
}

/** Memory and disk are in bytes, and CPU in cores. */
export interface ResourceAdvice extends Partial<Sizes> {
  /** Memory's peak, or the CPU's average in the busiest run. */
  used?: number;
  /** The CPU of its busy phase. */
  busy?: number;
  /** The step may need more than `used`. */
  isLowerBound: boolean;
  /** Memory's peak with page cache, where a run was too short to show the peak without it. */
  atMost?: number;
  /** The runs that showed all that they needed. */
  measuredRuns: number;
  /** Absent for "not enough data". A request of zero is none. */
  suggested?: Sizes;
  /** In GiB-hours or core-hours, had these runs made the suggested request. Negative where it is higher. */
  freedHours?: number;
}

type Quantities = { memory?: string; cpu?: string; [EPHEMERAL_STORAGE]?: string };
type AllSizes = Record<ResourceName | "disk", Sizes>;
type SpecResources = { requests: Quantities; limits: Quantities } & Pick<OtherResources, "claims">;

export interface StepAdvice extends TotalsKey, PodsWithoutFigures {
  runs: number;
  oomKilledRuns: number;
  throttledRuns: number;
  /** Those that succeeded after passing their declared memory limit. */
  savedRuns: number;
  seconds: number;
  memory: ResourceAdvice;
  cpu: ResourceAdvice;
  /** For `ephemeral-storage`, on the one container that is sized for its pod's emptyDirs and logs. It only ever raises. */
  disk?: Omit<ResourceAdvice, "measuredRuns">;
  /** For the container's spec: the suggestions, and the present values where there is none. */
  resources: SpecResources;
  /** For containers that take turns in one pod, the same as one setting for them all. */
  taskResources?: SpecResources;
  /** What went wrong in its runs, and why a size was left as it is or cut short. */
  notes: string[];
}

/** Those that would free the most come first. */
export function advise(allTotals: KeyedTotals[], options: AdviceOptions = {}): StepAdvice[] {
  const worth = ({ memory, cpu }: StepAdvice): number =>
    memory.suggested || cpu.suggested
      ? (memory.freedHours ?? 0) + GIB_PER_CORE * (cpu.freedHours ?? 0)
      : -Number.MAX_VALUE;
  const nameOf = (row: StepAdvice): string => [row.namespace, row.template, row.step, row.container].join("/");
  // A container that the step's latest pod lacked is no part of what that pod reserves.
  const pods = Map.groupBy(allTotals, (row) => stepKeyId(row) + row.totals.lastRunSeconds);
  return [...pods.values()]
    .flatMap((rows) => advisePod(rows, options))
    .sort((a, b) => worth(b) - worth(a) || nameOf(a).localeCompare(nameOf(b)));
}

function advisePod(
  rows: KeyedTotals[],
  { tightLimits, bounds, withoutFigures, otherResources }: AdviceOptions,
): StepAdvice[] {
  const [first] = rows as [KeyedTotals];
  const { unfinishedPods = 0, unmeasuredPods = 0 } = withoutFigures?.get(stepKeyId(first)) ?? {};
  const options = { tightLimits, isIncomplete: unfinishedPods + unmeasuredPods > 0 };
  const containers = rows.map(({ totals }) => totals);
  const size = (resource: ResourceName): Suggestion[] =>
    sizePod(containers, resource, options, bounds?.get(first.namespace));
  const [memories, cpus] = [size("memory"), size("cpu")];
  const disks = sizeDisk(containers, bounds?.get(first.namespace));
  const sized = containers.map((totals, index) => {
    const [memory, cpu] = [memories[index], cpus[index]] as [Suggestion, Suggestion];
    const final = {
      memory: memory.suggested ?? presentSizes(totals, "memory"),
      cpu: cpu.suggested ?? presentSizes(totals, "cpu"),
      disk: disks[index]?.suggested ?? presentDisk(totals),
    };
    return { memory, cpu, final, isInTurn: hasTrait(totals, "in-turn") };
  });
  const turns = sized.filter(({ isInTurn }) => isInTurn).map(({ final }) => final);
  // A setting for the whole task would replace its steps' own, and give each of them the GPU of any.
  const mayShare = !containers.some(
    (totals) => hasTrait(totals, "in-turn") && (hasTrait(totals, "other-resources") || totals.diskLimitBytes > 0),
  );

  return rows.map(({ totals, ...key }, index): StepAdvice => {
    const { memory, cpu, final, isInTurn } = sized[index] as (typeof sized)[number];
    const disk = disks[index];
    const { runs, oomKilledRuns, throttledRuns, savedRuns, seconds } = totals;
    const missing = { unfinishedPods, unmeasuredPods: unmeasuredPods + totals.unmeasuredRuns };
    const taskResources = isInTurn && turns.length > 1 ? toResources(addTurns(turns)) : undefined;
    const others = hasTrait(totals, "other-resources") ? otherResources?.get(idOf(key)) : undefined;
    return {
      ...{ ...key, runs, ...missing, oomKilledRuns, throttledRuns, savedRuns, seconds },
      memory: adviseMemory(totals, memory.suggested),
      cpu: adviseCpu(totals, cpu.suggested),
      ...(disk && { disk: adviseDisk(totals, disk.suggested) }),
      resources: toResources(final, others),
      ...(taskResources && mayShare && { taskResources }),
      notes: listNotes({
        totals,
        ...missing,
        memory,
        cpu,
        disk,
        tightLimits,
        others,
        taskRequests: taskResources?.requests,
      }),
    };
  });
}

/** One setting for a whole task is split among its steps' requests, and is the limit of each. */
function addTurns(turns: AllSizes[]): AllSizes {
  const add = (resource: keyof AllSizes): Sizes => {
    const request = turns.reduce((sum, turn) => sum + turn[resource].request, 0);
    const limit = Math.max(request, ...turns.map((turn) => turn[resource].limit ?? Infinity));
    return { request, ...(limit < Infinity && { limit }) };
  };
  return { memory: add("memory"), cpu: add("cpu"), disk: add("disk") };
}

function toResources({ memory, cpu, disk }: AllSizes, others?: OtherResources): SpecResources {
  const quantities = (which: keyof Sizes): Quantities => {
    const [bytes, cores, diskBytes] = [memory[which], cpu[which], disk[which]];
    return {
      ...(bytes && { memory: toQuantity("memory", bytes) }),
      ...(cores && { cpu: toQuantity("cpu", cores) }),
      ...(diskBytes && { [EPHEMERAL_STORAGE]: toQuantity("memory", diskBytes) }),
    };
  };
  return {
    ...others,
    requests: { ...others?.requests, ...quantities("request") },
    limits: { ...others?.limits, ...quantities("limit") },
  };
}

function adviseMemory(totals: UsageTotals, suggested: Sizes | undefined): ResourceAdvice {
  const { requestBytes, ceilingBytes, seconds } = totals;
  const used = findRange(totals, "memory", {}).least;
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

function adviseDisk(totals: UsageTotals, suggested: Sizes | undefined): StepAdvice["disk"] {
  return {
    used: totals.diskPeakBytes || undefined,
    isLowerBound: totals.diskPeakBytes > totals.diskWholeBytes,
    request: totals.diskRequestBytes || undefined,
    limit: totals.diskLimitBytes || undefined,
    suggested,
  };
}

function adviseCpu(totals: UsageTotals, suggested: Sizes | undefined): ResourceAdvice {
  const { requestCores, ceilingCores, seconds } = totals;
  const busy = findRange(totals, "cpu", {}).least;
  return {
    used: totals.meanCores || undefined,
    busy: busy || undefined,
    isLowerBound: totals.cpuRuns === 0 || isStillThrottled(totals) || ceilingCores > busy + HIDDEN_CORES,
    measuredRuns: totals.cpuRuns,
    request: requestCores || undefined,
    limit: totals.limitCores || undefined,
    suggested,
    freedHours: suggested && (requestCores - suggested.request) * (seconds / 3600),
  };
}
