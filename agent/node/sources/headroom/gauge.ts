import type { Loan, NearLimit, Resize } from "../../../../proto/resize.ts";
import { SECOND } from "../../../base/clock.ts";
import type { MemoryReader } from "../usage/counters.ts";
import { Climb, reachesLimitSoon } from "./climb.ts";
import { LoanMeter, type MemoryReading } from "./loan-meter.ts";
import { SETTLED_MS, Stairs } from "./stairs.ts";

const MI = 2 ** 20;
/** v1 gives a huge number for no limit. */
const NO_LIMIT_BYTES = 2 ** 60;
/** At this share of its limit a container is reported as near it, even if it is flat. */
const NEAR_SHARE = 0.8;
/** A container that goes in and out of danger is told as near once, not each time. */
const STAYS_NEAR_MS = 10 * SECOND;
/** A container that stays near its limit is told again when it has gained this share of it. */
const NEWS_SHARE = 0.05;
const FULL_SHARE = 0.9;
const CLOSE_GAP_MS = 200;
/** One pod's growth can hide behind another's release of memory. */
const LONGEST_GAP_MS = 2 * SECOND;

/** Reads how near one container is to its memory limit, and knows when that is worth doing again. */
export class Gauge {
  near: NearLimit | undefined;
  loan: Loan | undefined;
  limitBytes = Infinity;
  readonly climb = new Climb();
  private readonly stairs: Stairs;
  private loanMeter: LoanMeter | undefined;
  private heldBytes = 0;
  private chargedBytes = 0;
  private cpuMs = 0;
  private nearAt = -Infinity;
  private grewAt: number | undefined;
  /** Until when its latest growth towards the limit calls for a raise. */
  private growsUntil = -Infinity;
  private read = { at: -Infinity, drift: 0 };

  /** `isNew`: the container has only just started, so all that it holds is growth. */
  constructor(
    private readonly path: string,
    private readonly reader: MemoryReader,
    private readonly madeAt: number,
    isNew: boolean,
  ) {
    this.stairs = new Stairs(isNew ? 0 : undefined);
  }

  /** `drift` is the sum of all changes in the memory of the node's pods. A container cannot have grown by more. */
  isDue(now: number, drift: number): boolean {
    const sinceMs = now - this.read.at;
    // The runtime sets the limit a moment after it has made the cgroup.
    if (this.limitBytes === Infinity) return this.read.at - this.madeAt < LONGEST_GAP_MS;
    if (sinceMs >= LONGEST_GAP_MS || this.climb.hasRisenLately(now)) return true;
    const awaitsResize = !!this.loanMeter || (!!this.near && !this.near.isFlat);
    // At its limit it can grow by pushing out its page cache, which changes no total.
    if ((this.isFull || awaitsResize) && sinceMs >= CLOSE_GAP_MS) return true;
    return drift - this.read.drift >= Math.max(MI, (this.limitBytes - this.heldBytes) / 16);
  }

  /** `resize` is the agent's record of the container, if it has one. Returns whether `near` or `loan` has changed. */
  update(now: number, drift: number, resize?: Resize): boolean {
    const { path, reader, near, loan, limitBytes: limitBefore } = this;
    this.read = { at: now, drift };
    const chargedBytes = reader.chargedBytes(path) ?? 0;
    const cpuMs = this.isFull ? (reader.cpuMs(path) ?? 0) : this.cpuMs;
    const isUnchanged = Math.abs(chargedBytes - this.chargedBytes) < MI && cpuMs - this.cpuMs < 1;
    if (isUnchanged && !near && !resize && this.limitBytes < Infinity) return false;
    const limitBytes = reader.limitBytes(path) ?? Infinity;
    Object.assign(this, { chargedBytes, cpuMs, limitBytes: limitBytes < NO_LIMIT_BYTES ? limitBytes : Infinity });
    const heldBytes = this.limitBytes < Infinity ? reader.heldBytes(path) : undefined;
    if (heldBytes === undefined) return false;
    this.heldBytes = heldBytes;
    if (limitBytes !== limitBefore) Object.assign(this, { loanMeter: undefined, growsUntil: -Infinity });
    const reading = { heldBytes, chargedBytes, limitBytes };
    this.updateNear(reading, resize?.declared.limitBytes ?? limitBytes, now);
    this.updateLoan(reading, resize, now);
    return this.near !== near || this.loan !== loan;
  }

  private updateNear({ heldBytes, limitBytes }: MemoryReading, declaredBytes: number, now: number): void {
    const { near, stairs } = this;
    const bytesPerSecond = this.climb.add(heldBytes, now);
    const isHigher = stairs.add(heldBytes, declaredBytes, now);
    if (isHigher) this.grewAt = now;
    const settlesInMs = stairs.settlesInMs(limitBytes);
    const grows = reachesLimitSoon(heldBytes, limitBytes, bytesPerSecond) || (isHigher && stairs.threatens(limitBytes));
    if (grows) this.growsUntil = now + settlesInMs;
    const isFlat = now >= this.growsUntil;
    const isCurrent = near?.limitBytes === limitBytes;
    const isNear = !isFlat || heldBytes >= NEAR_SHARE * limitBytes;
    if (isNear) this.nearAt = now;
    if (!isNear && (!isCurrent || now - this.nearAt >= STAYS_NEAR_MS)) this.near = undefined;
    else if (!isCurrent || isFlat !== !!near.isFlat || heldBytes >= near.heldBytes + NEWS_SHARE * limitBytes)
      this.near = { heldBytes, limitBytes, bytesPerSecond, ...(isFlat ? { isFlat } : { settlesInMs }) };
  }

  private updateLoan(reading: MemoryReading, resize: Resize | undefined, now: number): void {
    if (!resize || reading.limitBytes < resize.declared.limitBytes + MI) {
      this.loan = undefined;
      return;
    }
    const declaredBytes = resize.declared.limitBytes;
    this.loanMeter ??= new LoanMeter(declaredBytes, now, this.grewAt ?? now, reading.heldBytes);
    // After a restart of the agent, only the record knows how long the container pauses between its stairs.
    const settlesInMs =
      this.grewAt === undefined ? (resize.settlesInMs ?? SETTLED_MS) : this.stairs.settlesInMs(declaredBytes);
    const loan = this.loanMeter.add(reading, settlesInMs, now);
    if (loan?.state !== this.loan?.state) this.loan = loan;
  }

  private get isFull(): boolean {
    return this.chargedBytes >= FULL_SHARE * this.limitBytes;
  }
}
