import { LIMIT_OVER_PEAK, roundBytes } from "../model/memory.ts";
import type { UsageTotals } from "./totals.ts";

const MI = 2 ** 20;

/** In bytes or in cores. */
export interface Sizes {
  request: number;
  limit?: number;
}

/** Undefined for "not enough data". */
export function sizeMemory(totals: UsageTotals): Sizes | undefined {
  const { requestBytes, limitBytes, memoryRuns, oomBytes, ceilingBytes } = totals;
  // The step needs between `least` and `most`. Where the runs cannot tell, the present setting stays.
  const least = Math.max(totals.peakBytes, oomBytes);
  const most = oomBytes > ceilingBytes ? Infinity : Math.max(least, ceilingBytes);
  const size = (present: number, factor: number, floorBytes: number): number =>
    clamp(present || floorBytes, roundBytes(least * factor), roundBytes(Math.max(floorBytes, most * factor)));
  if (memoryRuns === 0 && oomBytes === 0) return undefined;

  // A request that equals its limit stays equal to it, or the pod would lose its QoS class.
  const isEqual = requestBytes > 0 && requestBytes === limitBytes;
  // Only a limit kills, so only a limit must cover a burst that no sample saw.
  const limitFloorBytes = Math.max(128 * MI, 1.5 * totals.burstBytes);
  const requestFactor = isEqual ? LIMIT_OVER_PEAK.equalToRequest : 1.2;
  const request = size(requestBytes, requestFactor, isEqual ? limitFloorBytes : 32 * MI);
  const limit = isEqual
    ? request
    : Math.max(request, size(limitBytes || Infinity, LIMIT_OVER_PEAK.aboveRequest, limitFloorBytes));
  const isUndecided = requestBytes === 0 || (request === requestBytes && request < requestFactor * most);
  const isGuess = most < Infinity && isVague(totals) && isUndecided;
  return isGuess ? undefined : { request, ...(limit < Infinity && { limit }) };
}

/** A CPU limit slows a step, so none is added, and only one that must equal its request is lowered. */
export function sizeCpu(totals: UsageTotals): Sizes | undefined {
  const { requestCores, limitCores, cpuRuns, meanCores, throttledCores } = totals;
  const isThrottled = isStillThrottled(totals);
  if (cpuRuns === 0 && !isThrottled) return undefined;

  const limit = isThrottled ? roundCores(2 * throttledCores) : limitCores;
  if (limitCores > 0 && requestCores === limitCores && totals.requestBytes === totals.limitBytes) {
    // Whole cores leave room for bursts, and are what the kubelet's static CPU policy pins.
    const roomy = Math.max(1, Math.ceil(1.5 * Math.max(totals.peakCores, meanCores)), 2 * throttledCores);
    const both = isThrottled ? limit : Math.min(limit, roomy);
    return { request: both, limit: both };
  }
  const request = Math.max(roundCores(1.2 * meanCores), isThrottled ? requestCores : 0);
  return limit > 0 ? { request: Math.min(request, limit), limit } : { request };
}

/** True when a run was too short to sample, and the kernel's peak leaves much room above what was seen. */
function isVague({ peakBytes, ceilingBytes }: UsageTotals): boolean {
  return ceilingBytes > 1.25 * peakBytes + 16 * MI;
}

/** True when a run was throttled under a limit as high as the present one. */
export function isStillThrottled({ throttledCores, limitCores }: UsageTotals): boolean {
  return limitCores > 0 && throttledCores >= limitCores;
}

function clamp(value: number, lowest: number, highest: number): number {
  return Math.max(lowest, Math.min(value, highest));
}

function roundCores(cores: number): number {
  const stepMillis = cores > 1 ? 100 : 50;
  return (Math.max(1, Math.ceil(Math.round(cores * 1000) / stepMillis)) * stepMillis) / 1000;
}
