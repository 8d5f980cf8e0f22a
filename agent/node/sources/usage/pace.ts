import type { Pace } from "../../../../proto/observation.ts";
import { SECOND } from "../../../base/clock.ts";
import type { Counters } from "./counters.ts";

export const PACE_WINDOW_MS = 10 * SECOND;

/** A state begins at the first figure and lasts down to the second, so that one near its threshold does not flap. */
const WAITING_SHARE = [0.5, 0.4] as const;
const HELD_SHARE_OF_LIMIT = [0.75, 0.7] as const;
const REREAD_BYTES_PER_SECOND = [2 * 2 ** 20, 2 ** 20] as const;
/** A step that streams through a roomy cache takes longer than this to replace it. */
const CACHE_TURNOVER_SECONDS = 5;
/** The share is given anew once it has moved by this much. */
const SHARE_STEP = 0.15;
/** The wrappers that engines put around a step poll for files, and stay well below this. */
const IDLE_CORES = 0.01;
const IDLE_BYTES_PER_SECOND = 8 * 1024;
const BUSY_CORES = 0.1;
const BUSY_BYTES_PER_SECOND = 256 * 1024;

/** The state of waiting for this share of the time, given the state before. */
export function judgeShare(share: number, before: { share: number } | undefined): { share: number } | undefined {
  if (share <= threshold(WAITING_SHARE, before)) return undefined;
  return before && Math.abs(share - before.share) < SHARE_STEP ? before : { share: Number(share.toFixed(2)) };
}

function threshold([begins, lasts]: readonly [number, number], state: unknown): number {
  return state ? lasts : begins;
}

/** How a container has run between two samples, given how it ran before. */
export function paceOf(from: Counters, to: Counters, elapsedMs: number, before: Pace): Pace {
  const perSecond = (name: "rereadBytes" | "readBytes" | "writtenBytes"): number =>
    Math.max(0, ((to[name] - from[name]) * SECOND) / elapsedMs);
  const throttled = judgeShare(Math.min(1, (to.throttledMs - from.throttledMs) / elapsedMs), before.throttled);

  // A step that streams large files through the cache re-reads pages too, but a higher limit would not be used for more.
  const rereadBytesPerSecond = Math.round(perSecond("rereadBytes"));
  const isThrashing =
    to.heldBytes >= (to.limitBytes ?? Infinity) * threshold(HELD_SHARE_OF_LIMIT, before.thrashing) &&
    rereadBytesPerSecond >= threshold(REREAD_BYTES_PER_SECOND, before.thrashing) &&
    rereadBytesPerSecond * CACHE_TURNOVER_SECONDS >= (to.limitBytes ?? Infinity) - to.heldBytes;

  const cores = (to.cpuMs - from.cpuMs) / elapsedMs;
  const diskBytesPerSecond = perSecond("readBytes") + perSecond("writtenBytes");
  const isIdle = cores < IDLE_CORES && diskBytesPerSecond < IDLE_BYTES_PER_SECOND && !throttled;
  const isBusy = cores >= BUSY_CORES || diskBytesPerSecond >= BUSY_BYTES_PER_SECOND || !!throttled;
  return {
    ...(throttled && { throttled }),
    ...(isThrashing && { thrashing: before.thrashing ?? { heldBytes: to.heldBytes, rereadBytesPerSecond } }),
    ...((isIdle || isBusy) && { activity: isIdle ? "idle" : "busy" }),
  };
}
