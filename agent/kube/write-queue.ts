import { doubling, jitter } from "../base/backoff.ts";
import { Alarm, type Clock, SECOND } from "../base/clock.ts";
import type { Api } from "./api.ts";
import type { Call } from "./call.ts";
import { isDisruptionBudget, type Reply } from "./reply.ts";

/** In the order in which they are served. */
const LANES = ["finding", "event", "progress"] as const;
export type Lane = (typeof LANES)[number];

const CALLS_PER_SECOND = 25;
const MAX_IN_FLIGHT = 4;

interface Job {
  prepare(): Call | undefined;
  rank: number;
  owner: object | undefined;
  resolve(reply: Reply | undefined): void;
  reject(error: unknown): void;
}

/** At most so many in any second. */
class Window {
  private readonly times: number[] = [];

  constructor(private readonly size: number) {}

  get opensAt(): number {
    return this.times.length < this.size ? -Infinity : (this.times[0] ?? 0) + SECOND;
  }

  take(now: number): void {
    if (this.times.push(now) > this.size) this.times.shift();
  }
}

/** Every write goes through here. It limits their rate, and holds them all back while the server asks for that. */
export class WriteQueue {
  private readonly lanes: Record<Lane, Job[]> = { finding: [], event: [], progress: [] };
  private readonly calls = new Window(CALLS_PER_SECOND);
  private readonly progressWrites: Window;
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
    this.progressWrites = new Window(progressPerSecond);
    this.alarm = new Alarm(clock, () => this.pump());
  }

  get size(): number {
    return LANES.reduce((sum, lane) => sum + this.lanes[lane].length, this.inFlight);
  }

  /**
   * `prepare` runs when the turn has come, so that what is sent is current. If it returns nothing, so does this, and
   * the turn is not spent. Within a lane the lowest rank goes first.
   */
  submit<T>(
    lane: Lane,
    prepare: () => Call | undefined,
    rank: number = 0,
    owner?: object,
  ): Promise<Reply<T> | undefined> {
    return new Promise((resolve, reject) => {
      const jobs = this.lanes[lane];
      const job: Job = { prepare, rank, owner, resolve: resolve as Job["resolve"], reject };
      jobs.splice(jobs.findLastIndex((other) => other.rank <= rank) + 1, 0, job);
      this.pump();
    });
  }

  /** The owner's jobs that still wait resolve to nothing. */
  withdraw(owner: object): void {
    for (const lane of LANES) {
      const jobs = this.lanes[lane];
      this.lanes[lane] = jobs.filter((job) => job.owner !== owner);
      for (const job of jobs) if (job.owner === owner) job.resolve(undefined);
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
    const lane = LANES.find((name) => this.lanes[name].length > 0);
    if (!lane) return false;
    const now = this.clock.now();
    const laneOpensAt = lane === "progress" ? this.progressWrites.opensAt : -Infinity;
    const opensAt = Math.max(this.pausedUntil, this.calls.opensAt, laneOpensAt);
    if (now < opensAt) {
      this.alarm.by(opensAt);
      return false;
    }
    const job = this.lanes[lane].shift() as Job;
    let call: Call | undefined;
    try {
      call = job.prepare();
    } catch (error) {
      // It is for that job's sender to hear, and not for whoever moved the queue.
      job.reject(error);
    }
    if (!call) {
      job.resolve(undefined);
      return true;
    }
    this.calls.take(now);
    if (lane === "progress") this.progressWrites.take(now);
    void this.send(job, call);
    return true;
  }

  private async send(job: Job, call: Call): Promise<void> {
    this.inFlight += 1;
    const reply = await this.api.send(call);
    this.inFlight -= 1;
    this.heed(reply);
    job.resolve(reply);
    this.pump();
  }

  /** A plain 500 may concern one object alone, so its sender backs off by itself. */
  private heed(reply: Reply): void {
    if (reply.ok || ![0, 429, 502, 503, 504].includes(reply.status) || isDisruptionBudget(reply)) {
      this.failures = 0;
      return;
    }
    this.failures += 1;
    const pauseMs = (reply.retryAfterMs ?? 0) + jitter(doubling(this.failures, SECOND / 5, 10 * SECOND));
    this.pausedUntil = Math.max(this.pausedUntil, this.clock.now() + pauseMs);
  }
}
