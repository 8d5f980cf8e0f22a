import type { ContainerRunUsage, MemoryAtKill, Pace } from "../../../../proto/observation.ts";
import type { UsageFigures } from "../../../../proto/usage.ts";
import { SECOND } from "../../../base/clock.ts";
import type { Counters } from "./counters.ts";
import { PACE_WINDOW_MS, paceOf } from "./pace.ts";

export const ZERO: Counters = {
  ...{ cpuMs: 0, throttledMs: 0, heldBytes: 0, sharedBytes: 0, cacheBytes: 0, chargedBytes: 0 },
  ...{ faultedBytes: 0, rereadBytes: 0, readBytes: 0, writtenBytes: 0, peakChargedBytes: 0 },
};

/** Over a shorter time, the scheduler's ticks distort a rate. */
const CORES_WINDOW_MS = 0.9 * SECOND;
/** A window may be this long and still count as one second. In a longer one, all the work may have been one burst. */
const STEADY_WINDOW_MS = 1.6 * SECOND;
const GROWTH_WINDOW_MS = 10 * SECOND;

interface Sample {
  counters: Counters;
  at: number;
}

/** From the last sample until this time, the whole pod used only this much CPU. */
export interface Lull {
  until: number;
  cpuMs: number;
}

/** Whether a figure that could be as high as `most` is too uncertain to be given as exact. */
export function isFarBelow(known: number, most: number): boolean {
  return most > known * 1.1 + 4 * 2 ** 20;
}

/** Turns the samples of one run of a container into its usage. */
export class RunMeter {
  /** Absent until one window has passed. */
  pace: Pace | undefined;
  /** Over the latest second or more. */
  cores: number | undefined;
  last: Sample;
  private coresFrom: Sample;
  private paceFrom: Sample;
  /** Two samples that take turns, so that the first is between one and two windows old. */
  private growthFrom: [Sample, Sample];
  /** The two bounds on what it held in the latest interval. */
  private burst = { byFaults: 0, byPeak: 0 };

  /** `start` is `ZERO` for a cgroup that has just been made. */
  constructor(
    start: Counters,
    at: number,
    readonly usage: ContainerRunUsage = { samples: 0, observedMs: 0, throttledMs: 0, unseenBytes: 0 },
  ) {
    this.last = { counters: start, at };
    this.coresFrom = this.last;
    this.paceFrom = this.last;
    this.growthFrom = [this.last, this.last];
    // The kernel's peak may have risen while no agent looked.
    const peak = start.peakChargedBytes ?? Infinity;
    if (peak > (usage.peakWithCacheBytes ?? 0))
      usage.unseenBytes = Math.max(usage.unseenBytes, Math.min(peak, Number.MAX_SAFE_INTEGER));
  }

  /** `hugeBytes` could have been allocated since the last sample, besides what the counters show. */
  add(counters: Counters, at: number, hugeBytes: number, lull?: Lull): void {
    const { usage } = this;
    const before = this.last;
    const sample = { counters, at };
    usage.samples += 1;
    usage.observedMs += at - before.at;
    usage.throttledMs += Math.max(0, counters.throttledMs - before.counters.throttledMs);
    usage.cpuSeconds = Math.max(usage.cpuSeconds ?? 0, counters.cpuMs / SECOND);
    if (!counters.lacksIo) {
      usage.readBytes = Math.max(usage.readBytes ?? 0, counters.readBytes);
      usage.writtenBytes = Math.max(usage.writtenBytes ?? 0, counters.writtenBytes);
    }
    this.addMemory(before.counters, counters, hugeBytes);
    this.last = sample;

    const windowMs = at - this.coresFrom.at;
    const burstMs = windowMs > STEADY_WINDOW_MS ? SECOND : Math.max(SECOND, windowMs);
    usage.burstCores = Math.max(usage.burstCores ?? 0, (counters.cpuMs - this.coresFrom.counters.cpuMs) / burstMs);
    if (windowMs >= CORES_WINDOW_MS) {
      this.cores = Math.max(0, counters.cpuMs - this.coresFrom.counters.cpuMs) / windowMs;
      usage.peakCores = Math.max(usage.peakCores ?? 0, this.cores);
      this.coresFrom = sample;
    }
    if (lull && windowMs > STEADY_WINDOW_MS) {
      const busyMs = counters.cpuMs - before.counters.cpuMs - lull.cpuMs;
      usage.peakCores = Math.max(usage.peakCores ?? 0, busyMs / Math.max(SECOND, at - lull.until));
    }
    if (at - this.paceFrom.at >= PACE_WINDOW_MS) {
      this.pace = paceOf(this.paceFrom.counters, counters, at - this.paceFrom.at, this.pace ?? {});
      this.paceFrom = sample;
      if (this.pace.thrashing) usage.thrashed = true;
    }
    if (before.at - this.growthFrom[1].at >= GROWTH_WINDOW_MS) this.growthFrom = [this.growthFrom[1], before];
  }

  /** For page faults of the latest interval that the kernel has counted only since. */
  addLateFaults(bytes: number): void {
    const { usage, burst } = this;
    burst.byFaults += Math.max(0, bytes);
    usage.peakBytes = Math.max(usage.peakBytes ?? 0, Math.min(burst.byFaults, burst.byPeak));
  }

  markLowerBounds(...names: (keyof UsageFigures)[]): void {
    this.usage.lowerBounds = [...new Set([...(this.usage.lowerBounds ?? []), ...names])];
  }

  /** Keeps what an OOM finding would want to say of this moment. The first moment stays. */
  noteMemory(pod: Counters): void {
    const { usage, last } = this;
    const [from] = this.growthFrom;
    const heldBytes = usage.peakBytes ?? 0;
    usage.memory ??= {
      scope: this.scopeIn(pod),
      // Most of it may have gone unseen, as in a kill from before the agent started.
      heldBytes: heldBytes < usage.unseenBytes / 2 ? 0 : heldBytes,
      volumeBytes: Math.max(0, last.counters.sharedBytes),
      grownBytes: Math.max(0, heldBytes - from.counters.heldBytes),
      grownInMs: last.at - from.at,
    };
  }

  private scopeIn(pod: Counters): MemoryAtKill["scope"] {
    const { peakWithCacheBytes: peak, peakBytes = 0, unseenBytes, lowerBounds } = this.usage;
    if (peak === undefined) return undefined;
    // An earlier peak may have been page cache alone.
    const { chargedBytes, limitBytes = Infinity } = this.last.counters;
    if (Math.max(peakBytes, unseenBytes, chargedBytes) >= 0.7 * limitBytes) return "container";
    if (lowerBounds?.includes("peakWithCacheBytes")) return undefined;
    return (pod.peakChargedBytes ?? 0) >= 0.95 * (pod.limitBytes ?? Infinity) ? "pod" : "node";
  }

  /**
   * No counter gives the peak without page cache, and a burst can fall between two samples. But if the kernel's peak has
   * risen, that peak less the cache was held, provided that there were page faults enough to allocate it.
   */
  private addMemory(before: Counters, now: Counters, hugeBytes: number): void {
    const { usage } = this;
    const caches = [before, now].map(reclaimableIn);
    const allocated =
      Math.max(0, now.faultedBytes - before.faultedBytes) +
      Math.max(0, now.sharedBytes - before.sharedBytes) +
      hugeBytes;
    const mostHeld = before.heldBytes + allocated;
    const peak = now.peakChargedBytes ?? Infinity;
    const hasRisen = peak < Infinity && peak > (before.peakChargedBytes ?? 0);
    this.burst = { byFaults: mostHeld, byPeak: hasRisen ? peak - Math.max(...caches) : 0 };
    usage.peakBytes = Math.max(usage.peakBytes ?? 0, now.heldBytes, Math.min(mostHeld, this.burst.byPeak));
    if (peak < Infinity) usage.peakWithCacheBytes = Math.max(usage.peakWithCacheBytes ?? 0, peak);

    // At the limit, a burst takes the cache's place, and the kernel's peak does not move.
    const isAtLimit = peak >= 0.95 * (now.limitBytes ?? Infinity);
    usage.unseenBytes = Math.max(usage.unseenBytes, Math.min(mostHeld, isAtLimit ? peak : peak - Math.min(...caches)));
  }
}

/** Page cache, and the kernel's memory that goes with it. A process that is exiting is still charged, and is neither. */
function reclaimableIn({ chargedBytes, heldBytes, cacheBytes }: Counters): number {
  return Math.max(0, Math.min(chargedBytes - heldBytes, 1.25 * cacheBytes + 2 * 2 ** 20));
}
