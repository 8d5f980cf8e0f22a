import type { NearLimit } from "../../../../proto/resize.ts";
import { SECOND } from "../../../base/clock.ts";
import type { MemoryReader } from "../usage/counters.ts";
import { Climb, isNear } from "./climb.ts";

const MI = 2 ** 20;
/** v1 gives a huge number for no limit. */
const NO_LIMIT_BYTES = 2 ** 60;
/** A container that goes in and out of danger is told as near once, not each time. */
const STAYS_NEAR_MS = 10 * SECOND;
/** A container that stays near its limit is told again when it has gained this share of it. */
const NEWS_SHARE = 0.05;
const FULL_SHARE = 0.9;
const FULL_GAP_MS = 200;
/** One pod's growth can hide behind another's release of memory. */
const LONGEST_GAP_MS = 2 * SECOND;

/** Reads how near one container is to its memory limit, and knows when that is worth doing again. */
export class Gauge {
  near: NearLimit | undefined;
  limitBytes = Infinity;
  readonly climb = new Climb();
  private heldBytes = 0;
  private chargedBytes = 0;
  private cpuMs = 0;
  private nearAt = -Infinity;
  private read = { at: -Infinity, drift: 0 };

  constructor(
    private readonly path: string,
    private readonly reader: MemoryReader,
    private readonly madeAt: number,
  ) {}

  /** `drift` is the sum of all changes in the memory of the node's pods. A container cannot have grown by more. */
  isDue(now: number, drift: number): boolean {
    const sinceMs = now - this.read.at;
    // The runtime sets the limit a moment after it has made the cgroup.
    if (this.limitBytes === Infinity) return this.read.at - this.madeAt < LONGEST_GAP_MS;
    if (sinceMs >= LONGEST_GAP_MS || this.climb.hasRisenLately(now)) return true;
    // At its limit it can grow by pushing out its page cache, which changes no total.
    if (this.isFull && sinceMs >= FULL_GAP_MS) return true;
    return drift - this.read.drift >= Math.max(MI, (this.limitBytes - this.heldBytes) / 16);
  }

  /** Returns whether `near` has changed. */
  update(now: number, drift: number): boolean {
    const { path, reader, near: before } = this;
    this.read = { at: now, drift };
    const chargedBytes = reader.chargedBytes(path) ?? 0;
    const cpuMs = this.isFull ? (reader.cpuMs(path) ?? 0) : this.cpuMs;
    const isUnchanged = Math.abs(chargedBytes - this.chargedBytes) < MI && cpuMs - this.cpuMs < 1;
    if (isUnchanged && !before && this.limitBytes < Infinity) return false;
    const limitBytes = reader.limitBytes(path) ?? Infinity;
    Object.assign(this, { chargedBytes, cpuMs, limitBytes: limitBytes < NO_LIMIT_BYTES ? limitBytes : Infinity });
    if (this.limitBytes === Infinity) return false;
    const heldBytes = reader.heldBytes(path) ?? 0;
    this.heldBytes = heldBytes;
    const bytesPerSecond = this.climb.add(heldBytes, now);
    const isCurrent = before?.limitBytes === limitBytes;
    if (isNear(heldBytes, limitBytes, bytesPerSecond)) {
      this.nearAt = now;
      if (!isCurrent || heldBytes >= before.heldBytes + NEWS_SHARE * limitBytes)
        this.near = { heldBytes, limitBytes, bytesPerSecond };
    } else if (!isCurrent || now - this.nearAt >= STAYS_NEAR_MS) this.near = undefined;
    return this.near !== before;
  }

  private get isFull(): boolean {
    return this.chargedBytes >= FULL_SHARE * this.limitBytes;
  }
}
