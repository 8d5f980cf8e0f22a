import { doubling } from "./backoff.ts";
import { MINUTE, SECOND } from "./clock.ts";

const FREE_CHANGES = 3;
const FIRST_GAP_MS = 15 * SECOND;
const LONGEST_GAP_MS = 5 * MINUTE;
const RESET_AFTER_MS = 3 * LONGEST_GAP_MS;

/** Slows down something that keeps changing. The first few changes pass at once, and each later one waits longer. */
export class Damper {
  private changes = 0;
  private lastAt = -Infinity;

  /** From when the next change may pass. */
  get opensAt(): number {
    if (this.changes < FREE_CHANGES) return -Infinity;
    return this.lastAt + doubling(this.changes - FREE_CHANGES + 1, FIRST_GAP_MS, LONGEST_GAP_MS);
  }

  noteChange(now: number): void {
    this.changes = now - this.lastAt > RESET_AFTER_MS ? 1 : this.changes + 1;
    this.lastAt = now;
  }
}
