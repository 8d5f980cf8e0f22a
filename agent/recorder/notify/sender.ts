import type { Message, NotifyStatus, Receiver } from "../../../proto/notify.ts";
import { doubling } from "../../base/backoff.ts";
import { type Clock, MINUTE, SECOND, sleep } from "../../base/clock.ts";
import type { Log } from "../../base/log.ts";
import { formatTime } from "../../base/time.ts";
import type { Client } from "../../cluster/retrying.ts";
import type { RecorderMetrics } from "../metrics.ts";
import { OLDEST_MESSAGE_MS, type Outbox } from "./outbox.ts";
import { type Fetch, findAddress, type Miss, post } from "./post.ts";
import type { StateLease } from "./state-lease.ts";

const IDLE_MS = 500;
/** An incoming webhook takes one message a second. */
const SLACK_GAP_MS = SECOND;
const LONGEST_BACKOFF_MS = MINUTE;
/** How often a Secret is read while there is nothing to send, so that `doctor` knows of a bad one beforehand. */
const CHECK_MS = MINUTE;

export interface SenderOptions {
  api: Client;
  clock: Clock;
  log: Log;
  fetch: Fetch;
  metrics: RecorderMetrics;
  lease: Pick<StateLease, "save" | "touch">;
  /** Where the Secrets are. */
  namespace: string;
  maySend(): boolean;
}

/** Delivers one receiver's queue in order. Each has its own, so one that is down delays no other. */
export class Sender {
  /** Resolves when no message is on its way. */
  idle: Promise<unknown> = Promise.resolve();
  private failures = 0;
  private checkAt = 0;
  private readonly last: Pick<NotifyStatus["receivers"][number], "problem" | "sentAt" | "testProblem"> = {};
  private secretProblem: string | undefined;

  constructor(
    private readonly options: SenderOptions,
    readonly name: string,
    private readonly receiver: Receiver,
    readonly outbox: Outbox,
  ) {
    options.metrics.addReceiver(name);
  }

  get status(): NotifyStatus["receivers"][number] {
    const problem = this.secretProblem ?? this.last.problem;
    return { name: this.name, queued: this.outbox.state.queue.length, ...this.last, problem };
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, maySend } = this.options;
    while (!signal.aborted) {
      const [next] = this.outbox.state.queue;
      const attempt = next && maySend() ? this.attempt(next.message) : undefined;
      this.idle = attempt ?? this.idle;
      if (!next && clock.now() >= this.checkAt) await this.findAddress();
      await sleep(clock, (await attempt) ?? IDLE_MS, signal);
    }
  }

  /** One attempt, ahead of the queue. */
  async test(id: string): Promise<void> {
    const miss = await this.deliver({ version: 1, id, time: formatTime(this.options.api.serverTime), event: "test" });
    this.last.testProblem = miss?.problem;
  }

  /** Resolves to the pause before the next. */
  private async attempt(message: Message): Promise<number> {
    const { api, log, metrics, lease } = this.options;
    const isStale = api.serverTime - Date.parse(message.time) > OLDEST_MESSAGE_MS;
    // It is stored first, so that a crash can only repeat it under the same id.
    await lease.save();
    const miss = isStale ? undefined : await this.deliver(message);
    const receiver = this.name;
    if (miss && !miss.isRejected) {
      this.failures += 1;
      log.write("warn", { receiver, detail: miss.problem }, "a notification cannot be sent yet");
      return Math.max(miss.retryAfterMs ?? 0, doubling(this.failures, SECOND, LONGEST_BACKOFF_MS));
    }
    this.failures = 0;
    const dropped = isStale ? "expired" : miss && "rejected";
    const fields = { receiver, id: message.id, event: message.event };
    if (dropped) {
      metrics.dropped.inc({ receiver, why: dropped });
      log.writeOnce("error", { ...fields, why: dropped, detail: this.last.problem }, "a notification is dropped");
    } else {
      metrics.sent.inc({ receiver, event: message.event });
      log.writeOnce("info", fields, "notified");
    }
    this.outbox.settle(message, !dropped);
    lease.touch();
    await lease.save();
    return this.receiver.format === "slack" && !isStale ? SLACK_GAP_MS : 0;
  }

  private async deliver(message: Message): Promise<Miss | undefined> {
    const address = await this.findAddress();
    if ("problem" in address) return address;
    const miss = await post(this.options, { ...address, format: this.receiver.format }, message);
    this.last.problem = miss?.problem;
    if (!miss) this.last.sentAt = formatTime(this.options.api.serverTime);
    return miss;
  }

  private async findAddress(): ReturnType<typeof findAddress> {
    const { api, clock, log, namespace } = this.options;
    const address = await findAddress(api, namespace, this.receiver);
    this.secretProblem = "problem" in address ? address.problem : undefined;
    this.checkAt = clock.now() + (this.secretProblem ? CHECK_MS / 6 : CHECK_MS);
    if (this.secretProblem)
      log.write("warn", { receiver: this.name, detail: this.secretProblem }, "a route has no URL");
    return address;
  }
}
