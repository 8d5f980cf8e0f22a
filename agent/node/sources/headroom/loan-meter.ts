import type { Loan } from "../../../../proto/resize.ts";
import { SECOND } from "../../../base/clock.ts";
import { leastRise } from "./stairs.ts";

/** The kubelet is slow to take one resize after another, so a raise is left in force for this long at least. */
const LEAST_LOAN_MS = 2 * SECOND;
/** The share of the declared limit under which all of a container's memory must be for that limit to be restored. */
const FITS_SHARE = 0.99;
/** Above this share, page cache is not what keeps it from fitting. */
const CACHED_SHARE = 0.9;
/** A program that sizes itself to its limit stops above this share of it, and stays there. */
const FILLED = { share: 0.79, forMs: 5 * SECOND };

export interface MemoryReading {
  heldBytes: number;
  /** With page cache. */
  chargedBytes: number;
  limitBytes: number;
}

/** Follows a container from when one raise took effect, and says what has become of that memory. */
export class LoanMeter {
  private peakBytes = 0;
  /** When it last reached a new high, or held more than its declared limit. A wave of the same height is no growth. */
  private neededAt: number;
  private roseAt: number;
  private isFilled = false;

  constructor(
    private readonly declaredBytes: number,
    private readonly lentAt: number,
    grewAt: number,
    heldBytes: number,
  ) {
    this.neededAt = this.roseAt = grewAt;
    this.peakBytes = heldBytes;
  }

  /** Returns nothing while the container grows, or needs the memory. */
  add({ heldBytes, chargedBytes, limitBytes }: MemoryReading, settlesInMs: number, now: number): Loan | undefined {
    const { declaredBytes } = this;
    if (heldBytes >= this.peakBytes + leastRise(declaredBytes)) {
      this.peakBytes = heldBytes;
      this.neededAt = this.roseAt = now;
      this.isFilled = false;
    }
    const { peakBytes } = this;
    if (heldBytes >= FITS_SHARE * declaredBytes) {
      this.neededAt = now;
      this.isFilled ||= heldBytes >= FILLED.share * limitBytes && now - this.roseAt >= FILLED.forMs;
    }
    if (now < Math.max(this.neededAt + settlesInMs, this.lentAt + LEAST_LOAN_MS))
      return this.isFilled ? { state: "filled", peakBytes } : undefined;
    if (chargedBytes < FITS_SHARE * declaredBytes) return { state: "unused", peakBytes };
    return heldBytes < CACHED_SHARE * declaredBytes ? { state: "cached", peakBytes } : undefined;
  }
}
