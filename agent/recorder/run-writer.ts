import type { Config } from "../../proto/config.ts";
import { doubling } from "../base/backoff.ts";
import { type Clock, MINUTE, SECOND, sleep } from "../base/clock.ts";
import type { Log } from "../base/log.ts";
import type { Client } from "../cluster/retrying.ts";
import { type Failure, isNamespaceEnding, isTransient, type Reply } from "../kube/reply.ts";
import type { RunId } from "../model/kinds.ts";
import type { Hasher } from "../runs/compare/profile.ts";
import { tallyRun } from "../runs/report/tally-run.ts";
import type { CoverageKeeper } from "./coverage.ts";
import { type Circumstances, describeEnding, describeNamedRun } from "./describe-run.ts";
import { readKeptLogEnds } from "./kept-log-ends.ts";
import type { RecorderMetrics } from "./metrics.ts";
import type { NamedRun } from "./named-runs.ts";
import { noticeEnding } from "./notify/notice.ts";
import type { Notifier } from "./notify/notifier.ts";
import type { Origins } from "./origins.ts";
import { readListed, readRelated } from "./read-unwatched.ts";
import { toRunLine } from "./run-line.ts";
import { type Ending, MOST_WAIT_MS, nameAttempt, type RunTracker } from "./run-tracker.ts";
import type { FinishedRun, HistoryStore } from "./store/history-store.ts";
import type { Watches } from "./watches.ts";

const TICK_MS = 250;
const IDLE_MS = SECOND;
const AT_ONCE = 8;
/** Of the runs that had ended before they were listed, so at most 16 a second. */
const BACKLOG_PER_TICK = 4;
/** How long a run's record waits for a watch that is down, since that may bring its pods' last state. */
const OUTAGE_WAIT_MS = 2 * MINUTE;
/** How long a record is tried again that the server refuses, as for a quota or a missing right. */
const PATIENCE_MS = 60 * MINUTE;

export interface WriterOptions {
  api: Client;
  clock: Clock;
  log: Log;
  config: Config;
  metrics: RecorderMetrics;
  tracker: RunTracker;
  origins: Origins;
  watches: Pick<Watches, "refusals" | "currentSinceMs">;
  store: Pick<HistoryStore, "add" | "noteLost" | "isNewFailure">;
  coverage: Pick<CoverageKeeper, "noteCounted">;
  hasher(): Hasher;
  notifier: Pick<Notifier, "note">;
  mayWrite(): boolean;
  onFault(error: unknown): void;
}

/** Judges each run that has ended, once its evidence has settled, and hands it to the store. */
export class RunWriter {
  private readonly retries = new WeakMap<object, { failures: number; atMs: number; firstMs: number }>();
  private round: Promise<unknown> = Promise.resolve();

  private refusal: { words: string; atMs: number } | undefined;

  constructor(private readonly options: WriterOptions) {}

  /** Why a run could not be written just now. */
  get problem(): string | undefined {
    return this.options.api.serverTime - (this.refusal?.atMs ?? 0) < MINUTE ? this.refusal?.words : undefined;
  }

  /** Whether its record has been refused, and is still tried. */
  isRetrying(run: Ending | NamedRun): boolean {
    return this.retries.has(run);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, tracker } = this.options;
    while (!signal.aborted) {
      const isFull = (await this.writeDue(false)) >= AT_ONCE;
      await sleep(clock, isFull ? 0 : tracker.endings.size > 0 ? TICK_MS : IDLE_MS, signal);
    }
  }

  /** Writes what has ended without waiting for more evidence. The next recorder finds the backlog again. */
  async drain(): Promise<void> {
    while ((await this.writeDue(true)) > 0);
  }

  /** Resolves to how many it took on, besides the backlog. */
  private writeDue(isStopping: boolean): Promise<number> {
    const round = this.round.then(async () => {
      const { api, tracker, watches, mayWrite } = this.options;
      if (!mayWrite()) return 0;
      const nowMs = api.serverTime;
      const isReady = (key: object): boolean => (this.retries.get(key)?.atMs ?? 0) <= nowMs;
      const isSettled = (ending: Ending): boolean =>
        isStopping ||
        nowMs - ending.seenMs > OUTAGE_WAIT_MS ||
        (nowMs >= (ending.logDueMs ?? 0) && tracker.isSettled(ending, watches.currentSinceMs));
      const ready = [...tracker.endings].filter(isReady);
      const named = nowMs - watches.currentSinceMs > SECOND ? tracker.named.due(nowMs, isStopping) : [];
      const live = [
        ...ready
          .filter((ending) => !ending.isBacklog && isSettled(ending))
          .map((ending) => () => this.writeEnding(ending)),
        ...named
          .filter(({ run }) => isReady(run))
          .sort((a, b) => b.run.activeMs - a.run.activeMs)
          .map(
            ({ run, isFinal }) =>
              () =>
                this.writeNamed(run, isFinal),
          ),
      ].slice(0, AT_ONCE);
      // Oldest first, so that `countedUntil` moves on.
      const backlog = (isStopping || nowMs < watches.currentSinceMs || live.length === AT_ONCE ? [] : ready)
        .filter(({ isBacklog }) => isBacklog)
        .sort((a, b) => a.endedMs - b.endedMs)
        .slice(0, BACKLOG_PER_TICK);
      await Promise.all([...live.map((write) => write()), ...backlog.map((ending) => this.writeEnding(ending))]);
      return live.length;
    });
    this.round = round;
    return round;
  }

  private async writeEnding(ending: Ending): Promise<void> {
    const { tracker, api, config, metrics, onFault } = this.options;
    const failure = await readListed(api, tracker, ending);
    if (failure && this.shouldRetry(ending, ending.id, failure)) return;
    const own = tracker.seal(ending);
    const { logEnds = [], isPartial } =
      (await readKeptLogEnds(api, config, ending.id.namespace, own).catch(onFault)) ?? {};
    if (isPartial && !ending.isBacklog && !ending.logDueMs && api.serverTime < ending.seenMs + MOST_WAIT_MS) {
      ending.logDueMs = ending.seenMs + MOST_WAIT_MS;
      return;
    }
    const { companions = [], referents } = (await readRelated(api, config, ending).catch(onFault)) ?? {};
    const pieces = [...own, ...companions, ...logEnds];
    const run =
      failure || !tracker.endings.has(ending)
        ? undefined
        : this.describe((at) => describeEnding(ending, pieces, { ...at, referents }));
    if (run) await this.notify(ending, run);
    const reply = run && (await this.add(run));
    if (reply?.ok === false && this.shouldRetry(ending, ending.id, reply, run)) return;
    if (reply?.ok && reply.body && !ending.isBacklog) metrics.lag.observe((api.serverTime - ending.seenMs) / SECOND);
    if (reply?.ok) this.options.coverage.noteCounted(nameAttempt(ending), ending.endedMs);
    tracker.close(ending);
  }

  private async writeNamed(named: NamedRun, isFinal: boolean): Promise<void> {
    const { tracker, api, config, onFault } = this.options;
    const { changedMs } = named;
    named.changedMs = undefined;
    const own = tracker.pool.about(named.key);
    const { logEnds = [] } = (await readKeptLogEnds(api, config, named.id.namespace, own).catch(onFault)) ?? {};
    const run = this.describe((at) => describeNamedRun(named, isFinal, [...own, ...logEnds], at));
    // The record's name follows from the first draft, whose write may have arrived without an answer.
    named.draft = run?.record ?? named.draft;
    // Until then, its engine may still retry the step.
    if (run && isFinal) await this.notify(named, run);
    const reply = run && (await this.add(run));
    if (reply?.ok === false && this.shouldRetry(named, named.id, reply, isFinal ? run : undefined)) {
      named.changedMs = changedMs;
      return;
    }
    this.retries.delete(named);
    if (isFinal) tracker.named.close(named);
  }

  private describe(describe: (at: Circumstances) => FinishedRun | undefined): FinishedRun | undefined {
    const { config, origins, watches, api, tracker, onFault, metrics } = this.options;
    const hasher = this.options.hasher();
    try {
      return describe({
        config,
        origins,
        hasher,
        pool: tracker.pool,
        unreadable: watches.refusals,
        nowMs: api.serverTime,
      });
    } catch (error) {
      onFault(error);
      metrics.lost.inc();
      return undefined;
    }
  }

  /** It comes before the record, which may be refused. */
  private async notify({ id, key }: Ending | NamedRun, run: FinishedRun): Promise<void> {
    const { notifier, store, onFault } = this.options;
    const notice = noticeEnding(id, key, run);
    if (notice) await notifier.note(notice, () => store.isNewFailure(run)).catch(onFault);
  }

  private async add(run: FinishedRun): Promise<Reply<boolean>> {
    const { store, log, metrics } = this.options;
    const reply = await store.add(run);
    if (reply.ok && reply.body) {
      log.writeOnce("info", toRunLine(run), "run");
      metrics.runs.observe(run.record.metadata.namespace, tallyRun(run.record.spec, run.newSteps, run.answer));
    }
    return reply;
  }

  /** If it gives up, the run's line is logged all the same. */
  private shouldRetry(key: object, id: RunId, failure: Failure, run?: FinishedRun): boolean {
    const { api, log, metrics } = this.options;
    const nowMs = api.serverTime;
    const { failures = 0, firstMs = nowMs } = this.retries.get(key) ?? {};
    const fields = { namespace: id.namespace, kind: id.kind.name, name: id.name, detail: failure.message };
    const isDeleted = !run && failure.status === 404 && failures > 0 && !id.kind.isDeclared;
    const isHopeless =
      isDeleted || isNamespaceEnding(failure) || (!isTransient(failure) && nowMs - firstMs > PATIENCE_MS);
    if (isHopeless) {
      if (run) log.writeOnce("info", { ...toRunLine(run), record: undefined }, "run");
      if (isNamespaceEnding(failure)) return false;
      if (run) this.options.store.noteLost(run);
      log.writeOnce("error", fields, "a run is left out of history");
      metrics.lost.inc();
      return false;
    }
    this.refusal = { words: `a run in ${id.namespace} cannot be recorded: ${failure.message}`, atMs: nowMs };
    log.write("warn", fields, "a run cannot be recorded yet", `${id.namespace} ${failure.status}`);
    const delayMs = failure.retryAfterMs ?? doubling(failures + 1, SECOND, 30 * SECOND);
    this.retries.set(key, { failures: failures + 1, firstMs, atMs: nowMs + delayMs });
    return true;
  }
}
