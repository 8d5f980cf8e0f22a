import { doubling, jitter } from "../base/backoff.ts";
import { Alarm, type Clock, SECOND } from "../base/clock.ts";
import type { Api } from "./api.ts";
import type { Call } from "./call.ts";
import { isDisruptionBudget, type Reply } from "./reply.ts";

/** In the order in which they are served. */
const PRIORITIES = ["finding", "event", "progress"] as const;
export type Priority = (typeof PRIORITIES)[number];

const CALLS_PER_SECOND = 25;
const MAX_IN_FLIGHT = 4;
/** Progress that waits for its budget goes in batches, since a wake-up costs as much as a write. */
const BATCH_WAIT_MS = SECOND / 2;

interface Write {
  prepare(): Call | undefined;
  rank: number;
  owner: object | undefined;
  resolve(reply: Reply | undefined): void;
  reject(error: unknown): void;
}

/** Allows at most `size` calls in any second. */
class RateWindow {
  private readonly times: number[] = [];

  constructor(private readonly size: number) {}

  get opensAt(): number {
    return this.times.length < this.size ? -Infinity : (this.times[0] ?? 0) + SECOND;
  }

  /** For a full window: when the last of the next `count` calls may go, leaving out those that are not soon allowed. */
  batchOpensAt(count: number): number {
    const [first = -Infinity] = this.times;
    return (this.times.slice(0, count).findLast((at) => at - first <= BATCH_WAIT_MS) ?? first) + SECOND;
  }

  take(now: number): void {
    if (this.times.push(now) > this.size) this.times.shift();
  }
}

/** Every write goes through here. It limits their rate, and holds them all back while the server asks for that. */
export class WriteQueue {
  private readonly waiting: Record<Priority, Write[]> = { finding: [], event: [], progress: [] };
  private readonly calls = new RateWindow(CALLS_PER_SECOND);
  private readonly progressWrites: RateWindow;
  private readonly alarm: Alarm;
  private inFlight = 0;
  private failures = 0;
  private pausedUntil = -Infinity;
  private pumping = false;

  constructor(
    private readonly api: Pick<Api, "send">,
    private readonly clock: Clock,
    progressPerSecond: number,
  ) {
    this.progressWrites = new RateWindow(progressPerSecond);
    this.alarm = new Alarm(clock, () => this.pump());
  }

  get size(): number {
    return PRIORITIES.reduce((sum, priority) => sum + this.waiting[priority].length, this.inFlight);
  }

  /**
   * `prepare` runs when the turn has come, so that what is sent is current. If it returns nothing, so does this, and
   * the turn is not spent. Within a priority the lowest rank goes first.
   */
  submit<T>(
    priority: Priority,
    prepare: () => Call | undefined,
    rank: number = 0,
    owner?: object,
  ): Promise<Reply<T> | undefined> {
    return new Promise((resolve, reject) => {
      const writes = this.waiting[priority];
      const write: Write = { prepare, rank, owner, resolve: resolve as Write["resolve"], reject };
      writes.splice(writes.findLastIndex((other) => other.rank <= rank) + 1, 0, write);
      this.pump();
    });
  }

  /** The owner's writes that still wait resolve to nothing. */
  withdraw(owner: object): void {
    for (const priority of PRIORITIES) {
      const writes = this.waiting[priority];
      this.waiting[priority] = writes.filter((write) => write.owner !== owner);
      for (const write of writes) if (write.owner === owner) write.resolve(undefined);
    }
  }

  private pump(): void {
    if (this.pumping) return;
    this.pumping = true;
    try {
      while (this.inFlight < MAX_IN_FLIGHT && this.serveNext());
    } finally {
      this.pumping = false;
    }
  }

  private serveNext(): boolean {
    const priority = PRIORITIES.find((name) => this.waiting[name].length > 0);
    if (!priority) return false;
    const now = this.clock.now();
    const priorityOpensAt = priority === "progress" ? this.progressWrites.opensAt : -Infinity;
    const opensAt = Math.max(this.pausedUntil, this.calls.opensAt, priorityOpensAt);
    if (now < opensAt) {
      const batch = Math.min(MAX_IN_FLIGHT, this.waiting.progress.length);
      this.alarm.by(opensAt === priorityOpensAt ? this.progressWrites.batchOpensAt(batch) : opensAt);
      return false;
    }
    const write = this.waiting[priority].shift() as Write;
    let call: Call | undefined;
    try {
      call = write.prepare();
    } catch (error) {
      // The error goes to the write's sender, not to whichever caller happened to advance the queue.
      write.reject(error);
    }
    if (!call) {
      write.resolve(undefined);
      return true;
    }
    this.calls.take(now);
    if (priority === "progress") this.progressWrites.take(now);
    void this.send(write, call);
    return true;
  }

  private async send(write: Write, call: Call): Promise<void> {
    this.inFlight += 1;
    const reply = await this.api.send(call);
    this.inFlight -= 1;
    this.pauseIfAsked(reply);
    write.resolve(reply);
    this.pump();
  }

  /** Pauses the queue if the server is overloaded. A 500 may concern one object, so only its sender backs off. */
  private pauseIfAsked(reply: Reply): void {
    if (reply.ok || ![0, 429, 502, 503, 504].includes(reply.status) || isDisruptionBudget(reply)) {
      this.failures = 0;
      return;
    }
    this.failures += 1;
    const pauseMs = (reply.retryAfterMs ?? 0) + jitter(doubling(this.failures, SECOND / 5, 10 * SECOND));
    this.pausedUntil = Math.max(this.pausedUntil, this.clock.now() + pauseMs);
  }
}
