import type { V1Namespace } from "@kubernetes/client-node";
import type { Config } from "../../../proto/config.ts";
import { OVERLAP_MS } from "../../../proto/history.ts";
import {
  NOTIFY_STATUS_ANNOTATION,
  NOTIFY_TEST_ANNOTATION,
  type NotifyStatus,
  type Route,
  type RunEvent,
} from "../../../proto/notify.ts";
import { MINUTE, SECOND, sleep, within } from "../../base/clock.ts";
import { NAMESPACES } from "../../base/resources.ts";
import { ClusterReader } from "../../cluster/cluster-reader.ts";
import { FixFitter } from "../../cluster/fit-fixes.ts";
import { isWatchedNamespace, matchesAny } from "../../model/policy.ts";
import type { Lease } from "../lease.ts";
import { QUIET_MS } from "../named-runs.ts";
import { type Notice, toShortHash } from "./notice.ts";
import { newOutboxState, OLDEST_MESSAGE_MS, Outbox } from "./outbox.ts";
import { Sender, type SenderOptions } from "./sender.ts";
import { StateLease, type StateLeaseOptions } from "./state-lease.ts";

const FORGET_MS = 5 * MINUTE;
const LOOKUP_MS = 2 * SECOND;
/** How long a stop waits for the answer to a message that is on its way. */
const DRAIN_MS = 2 * SECOND;

export type NotifierOptions = Omit<SenderOptions, "lease" | "namespace" | "maySend"> &
  Omit<StateLeaseOptions, "onOverflow"> & {
    config: Config;
    routes: Route[];
    leader: Pick<Lease, "annotations">;
    /** The keys of the unfinished runs, and the time before which every run has been counted. Absent until all are listed. */
    survey(): { unfinished: string[]; countedMs: number } | undefined;
  };

/** Routes with one receiver share its outbox, so it hears of each run once, and at its own pace. */
interface Channel {
  id: string;
  routes: Route[];
  sender: Sender;
}

/** Hands each notice to the receivers whose routes match it. One is made each time that this copy takes the Lease. */
export class Notifier {
  private readonly lease: StateLease;
  private channels: Channel[] = [];
  private readonly namespaces = new Map<string, Promise<boolean>>();
  private isStopping = false;
  private test: { asked?: string; done?: string } = {};

  constructor(private readonly options: NotifierOptions) {
    const onOverflow = (id: string, messages: number): void => {
      const receiver = this.channels.find((channel) => channel.id === id)?.sender.name ?? "";
      options.metrics.dropped.inc({ receiver, why: "overflow" }, messages);
    };
    this.lease = new StateLease({ ...options, onOverflow });
  }

  /** Resolves when notices may be given. */
  async start(signal: AbortSignal): Promise<void> {
    const { api, routes, leaseName, mayWrite } = this.options;
    const { lease } = this;
    if (routes.length === 0) return;
    await lease.load(signal);
    const options = { ...this.options, lease, ...leaseName, maySend: () => mayWrite() && !this.isStopping };
    this.channels = [...Map.groupBy(routes, ({ receiver }) => toShortHash(receiver))].map(([id, own]) => {
      const first = own[0] as Route;
      const { format, secret } = first.receiver;
      const name = secret ? `${format}/${secret}` : `notify.${routes.indexOf(first)}`;
      const outbox = new Outbox(lease.outboxes[id] ?? newOutboxState(api.serverTime));
      return { id, routes: own, sender: new Sender(options, name, first.receiver, outbox) };
    });
    lease.outboxes = Object.fromEntries(this.channels.map(({ id, sender }) => [id, sender.outbox.state]));
    lease.touch();
    await lease.save();
  }

  async run(signal: AbortSignal): Promise<void> {
    if (this.channels.length > 0)
      await Promise.all([this.keepTime(signal), ...this.channels.map(({ sender }) => sender.run(signal))]);
  }

  /** A run's end is stored before this resolves, since its record then marks it as dealt with. */
  async note(notice: Notice, isNewFailure?: () => Promise<boolean | undefined>): Promise<void> {
    const { api } = this.options;
    const { event, namespace } = notice.news;
    const wants = ({ routes }: Channel, wanted: RunEvent): boolean =>
      routes.some(({ on, namespaces }) => on.includes(wanted) && matchesAny(namespaces, namespace));
    const channels = this.channels.filter((each) => wants(each, event) && each.sender.outbox.isNews(notice));
    const isStale = event !== "stuck" && api.serverTime - notice.atMs > OLDEST_MESSAGE_MS;
    if (channels.length === 0 || isStale || (await this.isBeingDeleted(namespace))) return;
    if (channels.some(({ sender }) => sender.outbox.isUrgent(notice, api.serverTime))) {
      if (event === "failed") notice.news.isNew = await isNewFailure?.();
      await this.fitFix(notice);
    }
    for (const channel of channels) channel.sender.outbox.note(notice, wants(channel, "recovered"), api.serverTime);
    this.lease.touch();
    if (event !== "stuck") await this.lease.save();
  }

  measure(): void {
    for (const { sender } of this.channels)
      this.options.metrics.queued.set({ receiver: sender.name }, sender.status.queued);
  }

  annotateLease(): Record<string, string | null> {
    const { done: tested } = this.test;
    const receivers = this.channels.map(({ sender }) => sender.status);
    const status: NotifyStatus = { receivers, tested, unwatched: this.listUnwatched(), problem: this.lease.problem };
    const isAnswered = tested !== undefined && this.options.leader.annotations[NOTIFY_TEST_ANNOTATION] === tested;
    return {
      [NOTIFY_STATUS_ANNOTATION]: receivers.length > 0 ? JSON.stringify(status) : null,
      ...(isAnswered && { [NOTIFY_TEST_ANNOTATION]: null }),
    };
  }

  /** Leaves what is still queued to the next recorder. */
  async drain(): Promise<void> {
    this.isStopping = true;
    await within(this.options.clock, DRAIN_MS, Promise.all(this.channels.map(({ sender }) => sender.idle)));
    await this.lease.save();
  }

  private listUnwatched(): string[] {
    const { config, routes } = this.options;
    const matchesWatched = (pattern: string): boolean =>
      (config.namespaces.length > 0 ? config.namespaces : [pattern]).some(
        (name) => matchesAny([pattern], name) && isWatchedNamespace(config, name),
      );
    return [...new Set(routes.flatMap(({ namespaces }) => namespaces))]
      .filter((each) => !matchesWatched(each))
      .slice(0, 20);
  }

  private async keepTime(signal: AbortSignal): Promise<void> {
    const { api, clock, mayWrite } = this.options;
    for (let forgetAt = 0; !signal.aborted; await sleep(clock, SECOND, signal)) {
      this.namespaces.clear();
      if (!mayWrite()) continue;
      this.answerTest();
      for (const { sender } of this.channels) if (sender.outbox.advance(api.serverTime)) this.lease.touch();
      if (clock.now() >= forgetAt && this.forget()) forgetAt = clock.now() + FORGET_MS;
      await this.lease.save();
    }
  }

  /** The smaller state is stored with the next change. */
  private forget(): boolean {
    const survey = this.options.survey();
    if (!survey) return false;
    let unfinished: Set<string> | undefined;
    const isUnfinished = (run: string): boolean => {
      unfinished ??= new Set(survey.unfinished.map((key) => toShortHash(key)));
      return unfinished.has(run);
    };
    // A run that has no object counts as ended only after it has been quiet.
    const countedMs = survey.countedMs - 2 * OVERLAP_MS - QUIET_MS;
    for (const { sender } of this.channels) sender.outbox.forget(this.options.api.serverTime, countedMs, isUnfinished);
    return true;
  }

  private answerTest(): void {
    const asked = this.options.leader.annotations[NOTIFY_TEST_ANNOTATION];
    if (asked === undefined || asked === this.test.asked) return;
    const test: Notifier["test"] = { asked };
    this.test = test;
    void Promise.all(this.channels.map(({ sender }) => sender.test(toShortHash("test", asked)))).then(() => {
      test.done = asked;
    });
  }

  /** Keeps the size that a message names within what its namespace admits. */
  private async fitFix({ news: { cause, namespace }, size }: Notice): Promise<void> {
    if (!cause || !size) return;
    const { api, clock } = this.options;
    const fitted = new FixFitter(new ClusterReader(api, namespace)).fitCause({ fix: cause.fix, size }, namespace);
    if (await within(clock, LOOKUP_MS, fitted)) cause.fix = (await fitted).fix;
  }

  /** Its runs fail and stick as their pods go. An answer serves for up to a second, and a refusal counts as no. */
  private isBeingDeleted(name: string): Promise<boolean> {
    const call = { verb: "get", resource: NAMESPACES, name, timeoutMs: LOOKUP_MS } as const;
    return this.namespaces.getOrInsertComputed(name, () =>
      this.options.api
        .send<V1Namespace>(call)
        .then((reply) => (reply.ok ? !!reply.body.metadata?.deletionTimestamp : reply.status === 404)),
    );
  }
}
