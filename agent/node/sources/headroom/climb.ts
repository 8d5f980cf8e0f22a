import { SECOND } from "../../../base/clock.ts";

const MI = 2 ** 20;
const WINDOW_MS = SECOND;
/** One allocation, however large, is no climb: memory must still be rising this long after it first rose. */
const LEAST_CLIMB_MS = 100;
/** The seconds in which a climb must reach the limit to count, by the share of the limit that it has reached. */
const LEADS = [
  { share: 0.5, seconds: 2 },
  { share: 0.25, seconds: 0.8 },
];

/** Follows one container's memory, and says how fast it climbs. */
export class Climb {
  /** The readings of the last second that were higher than the one before. */
  private rises: { heldBytes: number; at: number }[] = [];
  private heldBytes = 0;

  /** Returns the bytes a second, or zero unless this reading continues a climb. */
  add(heldBytes: number, at: number): number {
    this.rises = this.rises.filter((rise) => at - rise.at <= WINDOW_MS);
    if (heldBytes <= this.heldBytes - MI) this.heldBytes = heldBytes;
    if (heldBytes < this.heldBytes + MI) return 0;
    this.heldBytes = heldBytes;
    const rates = this.rises
      .filter((rise) => at - rise.at >= LEAST_CLIMB_MS)
      .map((rise) => ((heldBytes - rise.heldBytes) * SECOND) / (at - rise.at));
    this.rises.push({ heldBytes, at });
    return Math.round(Math.max(0, ...rates));
  }

  hasRisenLately(now: number): boolean {
    return now - (this.rises.at(-1)?.at ?? -Infinity) <= WINDOW_MS / 2;
  }
}

export function reachesLimitSoon(heldBytes: number, limitBytes: number, bytesPerSecond: number): boolean {
  const reachesLimitIn = (limitBytes - heldBytes) / bytesPerSecond;
  return LEADS.some(({ share, seconds }) => heldBytes >= share * limitBytes && reachesLimitIn <= seconds);
}
