import { doubling, jitter } from "./backoff.ts";
import { Alarm, type Clock, SECOND } from "./clock.ts";
import type { OnFault } from "./errors.ts";

/** What an attempt asks for next. `retry` backs off; a number is a time to run again, unless triggered sooner. */
export type Next = "done" | "retry" | number;

/** Brings one thing up to date: one attempt at a time, and again whenever something has changed meanwhile. */
export class Reconciler {
  private readonly alarm: Alarm;
  private state: "idle" | "waiting" | "running" | "backing-off" | "stopped" = "idle";
  private isTriggered = false;
  private failures = 0;
  private waiters: (() => void)[] = [];

  constructor(
    private readonly host: { clock: Clock; onFault: OnFault },
    private readonly attempt: () => Promise<Next>,
  ) {
    this.alarm = new Alarm(host.clock, () => void this.run());
  }

  trigger(): void {
    if (this.state === "idle" || this.state === "waiting") void this.run();
    else this.isTriggered = true;
  }

  /** Resolves once every trigger so far has been handled, or postponed to a set time. */
  settled(): Promise<void> {
    return this.until(() => this.state !== "running" && this.state !== "backing-off");
  }

  /** Resolves once no attempt is running or scheduled. */
  finished(): Promise<void> {
    return this.until(() => this.state === "idle" || this.state === "stopped");
  }

  stop(): void {
    this.alarm.set(Infinity);
    this.enter("stopped");
  }

  private async until(check: () => boolean): Promise<void> {
    while (!check()) await new Promise<void>((resolve) => this.waiters.push(resolve));
  }

  private async run(): Promise<void> {
    this.alarm.set(Infinity);
    this.state = "running";
    let next: Next;
    do {
      this.isTriggered = false;
      next = await this.attempt().catch((error: unknown): Next => {
        this.host.onFault(error);
        return "retry";
      });
      if (this.state !== "running") return;
      this.failures = next === "retry" ? this.failures + 1 : 0;
    } while (this.isTriggered && next !== "retry");
    if (next === "retry")
      this.alarm.set(this.host.clock.now() + jitter(doubling(this.failures, SECOND / 2, 15 * SECOND)));
    else if (next !== "done") this.alarm.set(next);
    this.enter(next === "retry" ? "backing-off" : next === "done" ? "idle" : "waiting");
  }

  private enter(state: Reconciler["state"]): void {
    this.state = state;
    for (const waiter of this.waiters.splice(0)) waiter();
  }
}
