import type { Cancel, Clock } from "../../agent/base/clock.ts";

interface Timer {
  at: number;
  callback: () => void;
}

/** A timer that sets itself again for the same moment would otherwise hang the test. */
const MOST_TIMERS_AT_ONCE = 10_000;

/** A clock that moves only when told. Timers ring in order of time, then of creation. */
export class VirtualClock implements Clock {
  private nowMs = 0;
  private timers: Timer[] = [];
  private rungThisMoment = 0;

  constructor(private epochMs: number = Date.UTC(2030, 0, 1)) {}

  now(): number {
    return this.nowMs;
  }

  wall(): number {
    return this.epochMs + this.nowMs;
  }

  after(delayMs: number, callback: () => void): Cancel {
    const timer = { at: this.nowMs + Math.max(0, Math.ceil(delayMs)), callback };
    this.timers.splice(this.timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    return () => {
      this.timers = this.timers.filter((other) => other !== timer);
    };
  }

  /** How many timers have yet to ring. */
  get pending(): number {
    return this.timers.length;
  }

  /** Moves the wall clock alone, as NTP or an operator does. */
  jumpWall(byMs: number): void {
    this.epochMs += byMs;
  }

  /** Rings every timer that falls due, each at its own time. For code that uses callbacks only. */
  advance(byMs: number): void {
    const until = this.nowMs + byMs;
    while (this.ringNext(until));
  }

  /** As `advance`, but lets promises settle first and after each timer. It does not wait for real I/O. */
  async advanceAsync(byMs: number): Promise<void> {
    const until = this.nowMs + byMs;
    do await new Promise((resolve) => setImmediate(resolve));
    while (this.ringNext(until));
  }

  private ringNext(until: number): boolean {
    const timer = (this.timers[0]?.at ?? Infinity) <= until ? this.timers.shift() : undefined;
    const at = timer?.at ?? until;
    this.rungThisMoment = timer && at === this.nowMs ? this.rungThisMoment + 1 : 0;
    if (this.rungThisMoment > MOST_TIMERS_AT_ONCE) throw new Error(`timers ring without end at ${at} ms`);
    this.nowMs = at;
    timer?.callback();
    return timer !== undefined;
  }
}
