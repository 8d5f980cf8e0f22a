import { LIMIT_OVER_PEAK, roundBytes } from "../model/memory.ts";
import { hasTrait, type Trait } from "./setting.ts";
import { limitToSet, requestToSet } from "./shortage.ts";
import type { UsageTotals } from "./totals.ts";

const MI = 2 ** 20;
const HEADROOM = 1.2;
/** A rate that is this little above a request may be only the skew of its measurement. */
const CPU_SKEW = 1.1;
export const LEAST_REQUEST = { memory: 32 * MI, cpu: 0.05 };
const LEAST_LIMIT_BYTES = 128 * MI;
const MEMORY_TIES: Trait[] = ["heap", "memory-volume", "limits.memory"];

export type ResourceName = "memory" | "cpu";

/** In bytes or in cores. A request of zero is none. */
export interface Sizes {
  request: number;
  limit?: number;
}

export interface SizingOptions {
  /** Lower and add memory limits too. */
  tightLimits?: boolean;
  /** Some of the step's pods have shown nothing yet, and may need more than any that has. */
  isIncomplete?: boolean;
}

/** The step needs between these two. Where its runs cannot tell, the present setting stays. */
export interface Range {
  least: number;
  most: number;
}

export function presentSizes(totals: UsageTotals, resource: ResourceName): Sizes {
  const [request, limit] =
    resource === "memory" ? [totals.requestBytes, totals.limitBytes] : [totals.requestCores, totals.limitCores];
  return { request, ...(limit > 0 && { limit }) };
}

/** Its requests equal its limits, and must go on doing so, or its pod would lose its QoS class. */
export function isGuaranteed({ requestBytes, limitBytes, requestCores, limitCores }: UsageTotals): boolean {
  return limitBytes > 0 && limitCores > 0 && requestBytes === limitBytes && requestCores === limitCores;
}

export function findRange(totals: UsageTotals, resource: ResourceName, { isIncomplete }: SizingOptions): Range {
  const { peakBytes, oomBytes, ceilingBytes, peakCores, meanCores, ceilingCores } = totals;
  const [least, ceiling, isShown] =
    resource === "memory"
      ? [Math.max(peakBytes, oomBytes), ceilingBytes, totals.memoryRuns > 0 && oomBytes <= ceilingBytes]
      : [Math.max(peakCores, meanCores), ceilingCores, ceilingCores > 0 && !isStillThrottled(totals)];
  const isFixed = hasTrait(totals, "pod-level") || hasTrait(totals, `requests.${resource}`);
  const unknownRuns = totals.unmeasuredRuns + (resource === "memory" ? totals.filledRuns : totals.starvedRuns);
  const mayLower = isShown && !isFixed && !isIncomplete && unknownRuns === 0;
  return { least, most: mayLower ? Math.max(least, ceiling) : Infinity };
}

export function sizeRequest(resource: ResourceName, present: number, { least, most }: Range): number {
  if (resource === "memory") return clampBytes(present, { least, most }, HEADROOM, LEAST_REQUEST.memory);
  return present === 0 || least > CPU_SKEW * present
    ? roundCores(least)
    : Math.min(present, roundCores(HEADROOM * most));
}

/** Undefined for "not enough data". */
export function sizeMemory(totals: UsageTotals, options: SizingOptions = {}): Sizes | undefined {
  const { requestBytes, limitBytes, memoryRuns, oomBytes, ceilingBytes } = totals;
  const range = findRange(totals, "memory", options);
  const raised = limitToSet(totals);
  if (memoryRuns === 0 && oomBytes === 0 && !raised) return undefined;

  const isEqual = requestBytes > 0 && requestBytes === limitBytes;
  const wasKilledByNode = oomBytes > ceilingBytes && totals.hitBytes === 0;
  if (takesNoRequest(totals, requestBytes) && !wasKilledByNode) return presentSizes(totals, "memory");

  const isTight = options.tightLimits && mayTightenMemory(totals);
  const limit = raised ?? (isTight ? tightenLimit(totals, range, isEqual) : limitBytes || Infinity);
  if (isEqual && (limit !== limitBytes || isGuaranteed(totals))) return { request: limit, limit };

  const rescue = wasKilledByNode ? Math.max(requestBytes, requestToSet(totals)) : 0;
  const request = Math.min(limit, rescue || sizeRequest("memory", requestBytes, range));
  const isUndecided = requestBytes === 0 || (request === requestBytes && request < HEADROOM * ceilingBytes);
  const isGuess = !raised && oomBytes <= ceilingBytes && isVague(totals) && isUndecided;
  return isGuess ? undefined : { request, ...(limit < Infinity && { limit }) };
}

/** A CPU limit slows a step, so none is ever added, and only one that must equal its request is ever lowered. */
export function sizeCpu(totals: UsageTotals, options: SizingOptions = {}): Sizes | undefined {
  const { requestCores, limitCores, cpuRuns, throttledCores } = totals;
  const isThrottled = isStillThrottled(totals);
  if (cpuRuns + totals.starvedRuns === 0 && !isThrottled) return undefined;
  if (takesNoRequest(totals, requestCores)) return presentSizes(totals, "cpu");

  const range = findRange(totals, "cpu", options);
  const limit = isThrottled ? roundCores(2 * throttledCores) : limitCores;
  if (isGuaranteed(totals)) {
    const isTight = options.tightLimits && hasTrait(totals, "ties-known") && !hasTrait(totals, "limits.cpu");
    // Whole cores leave room for bursts, and are what the kubelet's static CPU policy pins.
    const roomy = Math.max(1, Math.ceil(1.5 * range.most), 2 * throttledCores);
    const both = isTight ? Math.min(limit, roomy) : limit;
    return { request: both, limit: both };
  }
  const request = sizeRequest("cpu", requestCores, range);
  return limit > 0 ? { request: Math.min(request, limit), limit } : { request };
}

/** True when a run was throttled under a limit as high as the present one. */
export function isStillThrottled({ throttledCores, limitCores }: UsageTotals): boolean {
  return limitCores > 0 && throttledCores >= limitCores;
}

/** A first request would change a BestEffort pod's class. Under pod-level resources, it would reserve nothing. */
export function takesNoRequest(totals: UsageTotals, present: number): boolean {
  return hasTrait(totals, "best-effort") || (present === 0 && hasTrait(totals, "pod-level"));
}

function mayTightenMemory(totals: UsageTotals): boolean {
  return hasTrait(totals, "ties-known") && !MEMORY_TIES.some((tie) => hasTrait(totals, tie));
}

function tightenLimit({ limitBytes, burstBytes, hitBytes }: UsageTotals, range: Range, isEqual: boolean): number {
  // Only a limit kills, so only a limit must cover a burst that no sample saw.
  const floorBytes = Math.max(LEAST_LIMIT_BYTES, 1.5 * burstBytes, 2 * hitBytes);
  const factor = LIMIT_OVER_PEAK[isEqual ? "equalToRequest" : "aboveRequest"];
  return clampBytes(limitBytes || Infinity, { ...range, least: 0 }, factor, floorBytes);
}

/** True when a run was too short to sample, and the kernel's peak leaves much room above what was seen. */
function isVague({ peakBytes, ceilingBytes }: UsageTotals): boolean {
  return ceilingBytes > 1.25 * peakBytes + 16 * MI;
}

function clampBytes(present: number, { least, most }: Range, factor: number, floorBytes: number): number {
  const highest = roundBytes(Math.max(floorBytes, most * factor));
  return Math.max(roundBytes(least * factor), Math.min(present || floorBytes, highest));
}

function roundCores(cores: number): number {
  const stepMillis = cores > 1 ? 100 : 50;
  return (Math.max(1, Math.ceil(Math.round(cores * 1000) / stepMillis)) * stepMillis) / 1000;
}
