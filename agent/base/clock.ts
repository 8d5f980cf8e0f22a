export type Cancel = () => void;

export interface Clock {
  /** Whole milliseconds on a monotonic clock. Every duration is measured on this. */
  now(): number;
  /** Milliseconds since 1970, for timestamps that people read. It may jump. */
  wall(): number;
  after(delayMs: number, callback: () => void): Cancel;
}

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const DAY = 24 * 60 * MINUTE;

// setTimeout fires at once on a longer delay. A caller that waits longer is woken early, and must check the time.
const MAX_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Math.floor(performance.now()),
  wall: () => Date.now(),
  after(delayMs: number, callback: () => void): Cancel {
    const timer = setTimeout(callback, Math.min(Math.max(0, delayMs), MAX_TIMER_MS));
    return () => clearTimeout(timer);
  },
};

/** The next multiple of `gridMs`. Timers on one grid share their wake-ups, which cost more than most of their work. */
export function nextOnGrid(now: number, gridMs: number): number {
  // A timer can fire a little early, and its own moment must not count as the next.
  return (Math.floor(now / gridMs + 0.1) + 1) * gridMs;
}

/** Resolves after the delay, or as soon as the signal aborts. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const finish = (): void => {
      cancel();
      signal?.removeEventListener("abort", finish);
      resolve();
    };
    const cancel = clock.after(delayMs, finish);
    signal?.addEventListener("abort", finish);
  });
}

/** A timer that can be rescheduled. Its times are those of `Clock.now`. */
export class Alarm {
  private at = Infinity;
  private cancel: Cancel | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly onFire: () => void,
  ) {}

  /** `Infinity` turns it off. */
  set(at: number): void {
    if (at === this.at) return;
    this.cancel?.();
    this.at = at;
    this.cancel = undefined;
    if (at === Infinity) return;
    this.cancel = this.clock.after(at - this.clock.now(), () => {
      this.at = Infinity;
      this.cancel = undefined;
      this.onFire();
    });
  }

  /** Reschedules it only if that makes it fire sooner. */
  by(at: number): void {
    if (at < this.at) this.set(at);
  }
}

/** Whether the promise resolves in time. */
export function within(clock: Clock, limitMs: number, promise: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const cancel = clock.after(limitMs, () => resolve(false));
    void promise.then(() => {
      cancel();
      resolve(true);
    });
  });
}
