import { MINUTE, SECOND } from "../../../base/clock.ts";

const MI = 2 ** 20;
/** A rise of less than this share of the limit is noise. */
const LEAST_RISE_SHARE = 1 / 200;
/** Rises that are further apart than this belong to different stairs. */
const LEAST_PAUSE_MS = SECOND / 2;
/** The next stair is taken to be up to this many times the last, and the next pause likewise. */
const NEXT_OVER_LAST = 1.5;
/** The kernel's own memory and the program's code need a part of the limit too. */
const USABLE_SHARE = 0.92;
/** How far up the limit one rise must reach to count, and how far a second one. */
const LEAST_SHARE = { lone: 0.8, repeated: 0.5 };
/** A container that has not grown for this long has settled. */
export const SETTLED_MS = 3 * SECOND;

export function leastRise(limitBytes: number): number {
  return Math.max(MI, limitBytes * LEAST_RISE_SHARE);
}

/**
 * Follows the new highs of one container's memory. A stair is the growth between two pauses. It can be over before a
 * raise takes effect, so the raise must come in the pause before the stair that would pass the limit.
 */
export class Stairs {
  private stair = { bytes: 0, pauseMs: 0 };
  private before = this.stair;
  private roseAt = -Infinity;

  /** `topBytes` is absent for a container that ran before it was followed: its first reading is a level, not growth. */
  constructor(private topBytes: number | undefined) {}

  /** Returns whether the reading is a new high. */
  add(heldBytes: number, limitBytes: number, at: number): boolean {
    if (this.topBytes === undefined || heldBytes < this.topBytes / 2) {
      this.topBytes = heldBytes;
      this.before = this.stair = { bytes: 0, pauseMs: 0 };
    }
    if (heldBytes < this.topBytes + leastRise(limitBytes)) return false;
    if (at - this.roseAt >= LEAST_PAUSE_MS) {
      this.before = this.stair;
      this.stair = { bytes: 0, pauseMs: this.before.bytes > 0 ? at - this.roseAt : 0 };
    }
    this.stair.bytes += heldBytes - this.topBytes;
    this.topBytes = heldBytes;
    this.roseAt = at;
    return true;
  }

  /** Whether one more stair could reach this limit. */
  threatens(limitBytes: number): boolean {
    const { topBytes = 0, stair, isRepeated } = this;
    return (
      topBytes >= LEAST_SHARE[isRepeated ? "repeated" : "lone"] * limitBytes &&
      topBytes + NEXT_OVER_LAST * stair.bytes >= USABLE_SHARE * limitBytes
    );
  }

  /** How long it must stop growing to count as settled under this limit. One in stairs must miss its next stair. */
  settlesInMs(limitBytes: number): number {
    if (!this.isRepeated || !this.threatens(limitBytes)) return SETTLED_MS;
    const pauseMs = Math.max(this.stair.pauseMs, this.before.pauseMs);
    return Math.round(Math.min(MINUTE, Math.max(SETTLED_MS, NEXT_OVER_LAST * pauseMs + SECOND)));
  }

  /** An interpreter's start, followed by one large allocation, is no pair of stairs. */
  private get isRepeated(): boolean {
    return this.before.bytes > 0 && this.before.bytes >= this.stair.bytes / 4;
  }
}
