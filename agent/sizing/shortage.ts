import type { MemorySizes } from "../../proto/resize.ts";
import { LIMIT_OVER_PEAK, roundBytes } from "../model/memory.ts";

/** The one source of the sizes that findings, `explain` and `usage` give to a step that ran short of memory. */

const MI = 2 ** 20;
/** A peak at this share of its limit has nearly hit it. */
export const NEAR_SHARE = 0.8;
/** A peak that is this little above a limit may be only the skew between two reads. */
const SKEW = 1.1;

/** The request and the limit are as its author declared them. Zero stands for none. */
export interface MemoryNeed extends MemorySizes {
  peakBytes: number;
  /** The highest limit that it was killed or thrashed at. After a raise, that is above `limitBytes`. */
  hitBytes: number;
}

/** Nothing if its limit is enough. A step that was stopped may need any amount, and doubling finds that in few tries. */
export function limitToSet({ requestBytes, limitBytes, peakBytes, hitBytes }: MemoryNeed): number | undefined {
  if (limitBytes === 0 || (hitBytes < limitBytes && peakBytes < NEAR_SHARE * limitBytes)) return undefined;
  const reachedBytes = Math.max(limitBytes, hitBytes);
  const factor = LIMIT_OVER_PEAK[requestBytes === limitBytes ? "equalToRequest" : "aboveRequest"];
  return Math.max(
    Math.ceil((2 * reachedBytes) / MI) * MI,
    peakBytes > SKEW * reachedBytes ? roundBytes(factor * peakBytes) : 0,
  );
}

/** For a step that was killed below its limit, when its node ran short. Zero if its peak is unknown. */
export function requestToSet({ limitBytes, peakBytes }: Pick<MemoryNeed, "limitBytes" | "peakBytes">): number {
  return Math.min(roundBytes(2 * peakBytes), limitBytes || Infinity);
}
