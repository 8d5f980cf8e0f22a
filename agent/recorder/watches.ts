import { type Clock, MINUTE, SECOND, sleep } from "../base/clock.ts";
import type { Log } from "../base/log.ts";
import type { Api } from "../kube/api.ts";
import { scopesOf } from "../kube/call.ts";
import { type Failure, isKindMissing } from "../kube/reply.ts";
import { Watch, type WatchScope } from "../kube/watch.ts";
import type { RunObject } from "../model/run.ts";
import type { Change } from "./run-tracker.ts";

/** How often it asks whether an engine has been installed. */
const DISCOVERY_MS = 10 * SECOND;
const LIST_TIMEOUT_MS = 10 * MINUTE;
/** A watch whose version has expired is up for a moment before the server says so. */
const FLAP_MS = 5 * SECOND;

/** An engine's kind that fails for this long, as with a broken conversion webhook, no longer holds up the others. */
const BROKEN_MS = MINUTE;

/** One kind of object, and what to do with each. */
export interface Feed extends Omit<WatchScope, "namespace"> {
  note(object: RunObject, change: Change): void;
  gone?(uid: string): void;
  /** A run can be missed while this is not watched. */
  hasRuns?: boolean;
}

export interface WatchesOptions {
  api: Pick<Api, "send" | "open" | "serverTime">;
  clock: Clock;
  log: Log;
  namespaces: string[];
  onGap(fromMs: number, toMs: number): void;
  onFault(error: unknown): void;
}

interface State {
  feed: Feed;
  isUp: boolean;
  failure?: Failure;
  /** The failure will last, so nothing waits for this watch. */
  isRefused?: boolean;
}

/** Watches each feed in each namespace, from when the cluster serves its kind. */
export class Watches {
  /** By resource, why it cannot be read. */
  readonly refusals = new Map<string, Failure>();
  /** Since when every watch has been up or refused, by the API server's clock. */
  currentSinceMs = Infinity;
  private readonly states: State[] = [];
  private hasStarted = false;

  constructor(private readonly options: WatchesOptions) {}

  get problem(): string | undefined {
    const { feed, failure } =
      this.states.find(({ failure }) => failure && !isKindMissing(failure) && failure.status !== 410) ?? {};
    return failure && `${feed?.resource.plural} cannot be watched: ${failure.message}`;
  }

  /** Whether all but the watches of this feed are up or refused. */
  areCurrent(except?: Feed): boolean {
    return this.states.every(({ feed, isUp, isRefused }) => isUp || isRefused || feed === except);
  }

  /** Each feed is listed before the next, which may then drop what belongs to nothing. Rejects only on a bug. */
  async run(feeds: Feed[], signal: AbortSignal, onStarted: () => void): Promise<void> {
    const { clock, namespaces } = this.options;
    const bug = Promise.withResolvers<void>();
    const waiting = new Set(feeds);
    const discover = async (): Promise<void> => {
      while (waiting.size > 0 && !signal.aborted) {
        const served = await this.findServed([...waiting]);
        for (const feed of served ?? []) {
          waiting.delete(feed);
          await Promise.all(scopesOf(namespaces).map((each) => this.start(feed, each, signal, bug.reject)));
        }
        if (served && !this.hasStarted) {
          this.hasStarted = true;
          this.update();
          onStarted();
        }
        await sleep(clock, served ? DISCOVERY_MS : SECOND, signal);
      }
    };
    discover().catch(bug.reject);
    signal.addEventListener("abort", () => bug.resolve());
    await bug.promise;
  }

  /** RBAC answers first, so a list does not tell a kind that is refused from one that is not installed. */
  private async findServed(feeds: Feed[]): Promise<Feed[] | undefined> {
    const served = new Set<string>();
    for (const apiVersion of new Set(feeds.map(({ resource }) => resource.apiVersion))) {
      const reply = await this.options.api.send<{ resources?: { name: string }[] }>({
        verb: "get",
        resource: { apiVersion, plural: "" },
      });
      if (!reply.ok && reply.status !== 404) return undefined;
      for (const { name } of (reply.ok && reply.body.resources) || []) served.add(`${apiVersion}/${name}`);
    }
    return feeds.filter(({ resource }) => served.has(`${resource.apiVersion}/${resource.plural}`));
  }

  /** Resolves at the first answer, good or bad. */
  private start(
    feed: Feed,
    namespace: string | undefined,
    signal: AbortSignal,
    onBug: (error: unknown) => void,
  ): Promise<void> {
    const { api, clock, log, onGap, onFault } = this.options;
    const { note, gone = () => {}, hasRuns, ...scope } = feed;
    const state: State = { feed, isUp: false };
    const answered = Promise.withResolvers<void>();
    const fields = { resource: feed.resource.plural, namespace };
    let known = new Set<string>();
    let [upAt, failingSince, lostMs] = [-Infinity, Infinity, api.serverTime];
    const guarded = (object: RunObject, change: Change): string => {
      try {
        note(object, change);
      } catch (error) {
        onFault(error);
      }
      return object.metadata?.uid ?? "";
    };
    const watch: Watch<RunObject, RunObject | string> = new Watch(
      api,
      clock,
      { ...scope, namespace, timeoutMs: LIST_TIMEOUT_MS },
      {
        summarise(object: RunObject, isListed: boolean): RunObject | string {
          if (!isListed) return object;
          const uid = guarded(object, "listed");
          // The list may break off.
          known.add(uid);
          return uid;
        },
        listed: (uids) => {
          const before = known;
          known = new Set(uids as string[]);
          for (const uid of before.difference(known)) gone(uid);
          if (hasRuns && this.hasStarted && state.failure && !isKindMissing(state.failure))
            onGap(lostMs, api.serverTime);
        },
        changed: (object) => void known.add(guarded(object as RunObject, "changed")),
        deleted(object: RunObject | string): void {
          const uid = guarded(object as RunObject, "deleted");
          known.delete(uid);
          gone(uid);
        },
        up: () => {
          if (state.failure) log.writeState(JSON.stringify(fields), "info", fields, "watching again");
          failingSince = Infinity;
          if (!state.isUp) upAt = state.failure ? clock.now() : -Infinity;
          Object.assign(state, { isUp: true, failure: undefined, isRefused: false });
          this.update();
          answered.resolve();
        },
        down: (failure) => {
          if (state.isUp && clock.now() - upAt > FLAP_MS) lostMs = api.serverTime - (clock.now() - watch.heardAt);
          const level = isKindMissing(failure) || failure.status === 410 ? "debug" : "warn";
          log.writeState(JSON.stringify(fields), level, { ...fields, detail: failure.message }, "a watch is down");
          failingSince = failure.status < 500 ? Infinity : Math.min(failingSince, clock.now());
          const isBroken = feed.resource.apiVersion.includes(".") && clock.now() - failingSince > BROKEN_MS;
          Object.assign(state, {
            isUp: false,
            failure,
            isRefused: failure.status === 403 || isKindMissing(failure) || isBroken,
          });
          this.update();
          answered.resolve();
        },
      },
    );
    this.states.push(state);
    this.update();
    watch.run(signal).catch(onBug);
    return answered.promise;
  }

  private update(): void {
    this.refusals.clear();
    for (const { feed, failure, isRefused } of this.states)
      if (isRefused && failure && !isKindMissing(failure)) this.refusals.set(feed.resource.plural, failure);
    const isCurrent = this.hasStarted && this.areCurrent();
    this.currentSinceMs = isCurrent ? Math.min(this.currentSinceMs, this.options.api.serverTime) : Infinity;
  }
}
