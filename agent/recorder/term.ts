import type { V1Pod } from "@kubernetes/client-node";
import {
  COVERAGE_ANNOTATION,
  OPEN_LABEL,
  PROBLEM_ANNOTATION,
  RUN_RECORDS,
  type RunRecord,
} from "../../proto/history.ts";
import type { Route } from "../../proto/notify.ts";
import { SECOND, sleep } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { PODS } from "../base/resources.ts";
import { cleanError } from "../base/text.ts";
import { selectByLabel } from "../cluster/cluster-reader.ts";
import type { Client } from "../cluster/retrying.ts";
import { snapshotsWith } from "../engines/catalog.ts";
import { scopesOf } from "../kube/call.ts";
import { listReader } from "../kube/list-reader.ts";
import { isKindMissing, isTransient } from "../kube/reply.ts";
import type { RunId } from "../model/kinds.ts";
import { isWatchedNamespace } from "../model/policy.ts";
import type { Hasher } from "../runs/compare/profile.ts";
import { runPodOf } from "../runs/run-pod.ts";
import { CoverageKeeper, narrowCoverage, type Unwritten } from "./coverage.ts";
import { listFeeds } from "./feeds.ts";
import { createHasher, loadHasher } from "./key.ts";
import type { Lease } from "./lease.ts";
import type { RecorderMetrics } from "./metrics.ts";
import { type NamedRun, QUIET_MS } from "./named-runs.ts";
import { noticeStuck } from "./notify/notice.ts";
import { Notifier, type NotifierOptions } from "./notify/notifier.ts";
import type { Fetch } from "./notify/post.ts";
import { Origins } from "./origins.ts";
import { type Ending, RunTracker } from "./run-tracker.ts";
import { RunWriter } from "./run-writer.ts";
import { HistoryStore } from "./store/history-store.ts";
import type { StoreOptions } from "./store/options.ts";
import { StuckWatcher } from "./stuck-watcher.ts";
import { Watches } from "./watches.ts";

const SWEEP_MS = 30 * SECOND;
/** A watch that comes back may yet be told that it has missed something. */
const STEADY_MS = 2 * SECOND;

export type RecorderParts = Pick<StoreOptions, "clock" | "log" | "config" | "leaseName"> & {
  api: Client;
  metrics: RecorderMetrics;
  routes: Route[];
  /** Reaches the receivers. */
  fetch: Fetch;
};

/** The work of one copy, from when it takes the Lease until it stops or loses it. */
export class Term {
  private readonly abort = new AbortController();
  private readonly coverage: CoverageKeeper;
  private readonly store: HistoryStore;
  private readonly origins = new Origins();
  private readonly tracker: RunTracker;
  private readonly watches: Watches;
  private readonly writer: RunWriter;
  private hasher = createHasher();
  private readonly notifier: Notifier;
  private readonly stuck: StuckWatcher;
  private isWriting = false;
  private startProblem: string | undefined;

  constructor(
    private readonly parts: RecorderParts,
    lease: Pick<Lease, "annotations" | "isHeld">,
  ) {
    const { api, config, log, metrics } = parts;
    const mayWrite = (): boolean => lease.isHeld && !this.abort.signal.aborted;
    const onFault = (error: unknown): void =>
      log.write("error", { detail: cleanError(messageOf(error)) }, "a fault in the recorder; it goes on");
    this.coverage = new CoverageKeeper(lease.annotations[COVERAGE_ANNOTATION], config, api.serverTime);
    this.store = new HistoryStore({
      ...parts,
      mayWrite,
      coverage: (namespace) => narrowCoverage(this.coverage.current, namespace),
    });
    this.tracker = new RunTracker({
      now: () => api.serverTime,
      isPast: (namespace, endedMs, attempt) =>
        this.coverage.wasCounted(namespace, endedMs, attempt) || endedMs < api.serverTime - config.history.retentionMs,
      onRetry: (id) => void this.listPodsAgain(id).catch(onFault),
    });
    this.watches = new Watches({
      ...{ ...parts, namespaces: config.namespaces, onFault },
      onGap: (fromMs, toMs) => {
        this.coverage.addGap(fromMs, toMs);
        metrics.gaps.inc();
      },
    });
    const { tracker, origins, watches, store, coverage } = this;
    const hasher = (): Hasher => this.hasher;
    const survey: NotifierOptions["survey"] = () =>
      this.isReady
        ? {
            unfinished: tracker.unfinished.all().map(({ key }) => key),
            countedMs: this.listUnwritten().reduce(
              (ms, { endedMs }) => Math.min(ms, endedMs),
              Date.parse(coverage.current.countedUntil),
            ),
          }
        : undefined;
    const notifier = new Notifier({ ...parts, leader: lease, mayWrite, survey });
    const shared = { ...parts, tracker, origins, watches, onFault };
    this.notifier = notifier;
    this.writer = new RunWriter({ ...shared, hasher, store, coverage, notifier, mayWrite });
    this.stuck = new StuckWatcher({ ...shared, onStuck: (run) => notifier.note(noticeStuck(run)) });
  }

  get isReady(): boolean {
    return this.isWriting && this.watches.currentSinceMs < Infinity;
  }

  /** Rejects only on a bug. */
  async run(): Promise<void> {
    const { api, config, log } = this.parts;
    const { signal } = this.abort;
    const listed = Promise.withResolvers<void>();
    const write = async (): Promise<void> => {
      [this.hasher] = await Promise.all([loadHasher(this.parts, signal), listed.promise]);
      this.coverage.begin(api.serverTime);
      await this.store.start(signal);
      this.isWriting = true;
      log.writeOnce("info", { unwritten: this.tracker.endings.size }, "recording");
      await Promise.all([this.writer.run(signal), this.store.run(signal), this.stuck.run(signal)]);
    };
    await Promise.all([this.notifier.start(signal), this.restoreNamedRuns()]);
    this.startProblem = undefined;
    const feeds = listFeeds(config, this.tracker, this.origins, this.watches);
    await Promise.all([
      this.watches.run(feeds, signal, listed.resolve),
      write(),
      this.sweep(),
      this.notifier.run(signal),
    ]);
  }

  measure(): void {
    const { complete, unwritten, size } = this.parts.metrics;
    size.set(this.store.bytes);
    complete.set(Number(this.isReady && this.watches.refusals.size === 0));
    unwritten.set(this.tracker.endings.size);
    this.parts.metrics.setStuck(this.stuck.list());
    this.notifier.measure();
  }

  annotateLease(): Record<string, string | null> {
    const problem = {
      [PROBLEM_ANNOTATION]: this.startProblem ?? this.watches.problem ?? this.writer.problem ?? null,
      ...this.notifier.annotateLease(),
    };
    if (!this.isWriting) return problem;
    const nowMs = this.parts.api.serverTime;
    if (nowMs - this.watches.currentSinceMs >= STEADY_MS) this.coverage.advance(nowMs, this.listUnwritten());
    return {
      ...problem,
      [COVERAGE_ANNOTATION]: JSON.stringify(this.coverage.current),
    };
  }

  async drain(): Promise<void> {
    const write = async (): Promise<void> => {
      await this.writer.drain();
      await this.store.flush();
      await this.writer.drain();
    };
    await Promise.all([this.notifier.drain(), this.isWriting && write()]);
  }

  stop(): void {
    this.abort.abort();
    const { complete, unwritten, size, stuck, queued } = this.parts.metrics;
    for (const gauge of [complete, unwritten, size]) gauge.set(0);
    for (const gauge of [stuck, queued]) gauge.reset();
  }

  /** The backlog ended before this copy watched, and is found again after a crash. So is a run that has no object. */
  private listUnwritten(): Unwritten[] {
    const { endings, named } = this.tracker;
    const describe = (run: Ending | NamedRun, endedMs: number, isFragile: boolean): Unwritten => ({
      ...{ namespace: run.id.namespace, endedMs, isFragile },
      isRefused: this.writer.isRetrying(run),
    });
    return [
      ...[...endings].map((ending) => describe(ending, ending.endedMs, !ending.isBacklog)),
      ...named.all().map((run) => describe(run, run.activeMs + QUIET_MS, false)),
    ];
  }

  /** While a watch is down, a piece's run may only be unseen. */
  private async sweep(): Promise<void> {
    const { signal } = this.abort;
    while (!signal.aborted) {
      await sleep(this.parts.clock, SWEEP_MS, signal);
      if (this.watches.currentSinceMs < Infinity) this.tracker.sweep();
    }
  }

  private async restoreNamedRuns(): Promise<void> {
    const { api, clock, config, log } = this.parts;
    const { signal } = this.abort;
    const restore = listReader((record: RunRecord) => {
      if (isWatchedNamespace(config, record.metadata.namespace)) this.tracker.named.restore(record);
    });
    for (const namespace of scopesOf(config.namespaces)) {
      while (!signal.aborted) {
        const query = { labelSelector: OPEN_LABEL };
        const reply = await api.send({ verb: "list", resource: RUN_RECORDS, namespace, query }, restore);
        if (reply.ok || !(isTransient(reply) || isKindMissing(reply))) break;
        this.startProblem = `RunRecords cannot be listed: ${reply.message}`;
        log.write("warn", { detail: reply.message }, "RunRecords cannot be listed; is their definition installed?");
        await sleep(clock, 2 * SECOND, signal);
      }
    }
  }

  /** A manual retry keeps the pods that succeeded, and those were forgotten with the attempt before. */
  private async listPodsAgain({ kind, namespace, name }: RunId): Promise<void> {
    const { api, config } = this.parts;
    const toSnapshot = snapshotsWith(config.engines);
    const query = { labelSelector: selectByLabel(kind.podLabel, name) ?? "" };
    const note = listReader((object: V1Pod) => {
      const pod = runPodOf(object, toSnapshot);
      if (pod?.snapshot.phase === "Succeeded" && !this.tracker.pool.find(pod.snapshot.uid))
        this.tracker.notePod(pod, "changed");
    });
    await api.send({ verb: "list", resource: PODS, namespace, query }, note);
  }
}
