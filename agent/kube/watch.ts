import type { V1ObjectMeta, V1Status } from "@kubernetes/client-node";
import { doubling, jitter } from "../base/backoff.ts";
import { Alarm, type Clock, SECOND, sleep } from "../base/clock.ts";
import { readLines } from "../base/lines.ts";
import { type Api, noAnswer } from "./api.ts";
import type { Call } from "./call.ts";
import { listReader } from "./list-reader.ts";
import { type Failure, failureOf } from "./reply.ts";

/**
 * The server sends a bookmark every minute, but only if some object of the kind has changed. So a longer silence is
 * either a quiet cluster or a dead connection, and only a new connection tells which.
 */
const QUIET_MS = 65 * SECOND;
/** The watch counts as down if its renewal takes longer. */
const RENEWAL_MS = 4 * SECOND;
const CONNECT_TIMEOUT_MS = 15 * SECOND;
const LIST_TIMEOUT_MS = 60 * SECOND;
/** A watch that lasts this long resets the backoff. */
const STEADY_MS = 30 * SECOND;
/** When the API server restarts, every node's agent would reconnect and relist at once. This spreads them out. */
const SPREAD_MS = 10 * SECOND;
const RENEWED = "the watch is renewed";

type Item = { metadata?: V1ObjectMeta };

/** What to watch. `query` has the selectors, and `timeoutMs` is that of a list. */
export interface WatchScope extends Pick<Call, "resource" | "namespace" | "query" | "metadataOnly" | "timeoutMs"> {
  /** For a kind that the server does not cache. */
  pageSize?: number;
}

export interface Watcher<T, Summary> {
  /** What to keep of an object. The whole objects may not fit in memory together. */
  summarise(object: T, isListed: boolean): Summary;
  /** The complete list. An object that is not in it has been deleted. */
  listed(objects: Summary[]): void;
  changed(object: Summary): void;
  deleted(object: Summary): void;
  up(): void;
  down(failure: Failure): void;
}

type WatchEvent<T> =
  { type: "ERROR"; object: V1Status } | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: T };

/** Lists objects, then watches them. It renews a quiet watch, and reconnects after any failure. */
export class Watch<T extends Item, Summary> {
  /** When the server last sent anything. */
  heardAt: number;
  /** "0" lets the server answer from its cache, and "" makes it ask etcd. */
  private version = "0";
  private mustList = true;
  private wasUp = false;
  private connection: AbortController | undefined;
  private isOpen = false;
  /** When the watch is renewed, unless the server sends something first. */
  private renewAt = Infinity;
  private readonly silence: Alarm;
  private readonly slowRenewal: Alarm;
  /** Resolves when the renewal that is under way has been answered, or has taken too long. */
  private renewal: PromiseWithResolvers<void> | undefined;

  constructor(
    private readonly api: Pick<Api, "send" | "open">,
    private readonly clock: Clock,
    private readonly scope: WatchScope,
    private readonly watcher: Watcher<T, Summary>,
  ) {
    this.heardAt = clock.now();
    this.silence = new Alarm(clock, () => this.renewIfDue());
    this.slowRenewal = new Alarm(clock, () => this.goDown(noAnswer("the connection has gone silent")));
  }

  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener("abort", () => this.drop("the watch is stopped"));
    for (let failures = 0; !signal.aborted; ) {
      const startedAt = this.clock.now();
      const failure = await this.watchAndRenew(signal);
      if (signal.aborted) break;
      const wasSteady = this.heardAt - startedAt >= STEADY_MS;
      failures = wasSteady ? 1 : failures + 1;
      if (!failure && wasSteady) {
        this.beginRenewal();
        continue;
      }
      this.goDown(failure ?? noAnswer("the server ended the watch early"));
      const spreadMs = this.wasUp || (failure && isVersionExpired(failure)) ? Math.random() * SPREAD_MS : 0;
      this.wasUp = false;
      const backoffMs = jitter(doubling(failures, SECOND, 30 * SECOND));
      await sleep(this.clock, (failure?.retryAfterMs ?? 0) + backoffMs + spreadMs, signal);
    }
    this.endRenewal();
  }

  /** Ends the connection, so that a new one is made. */
  drop(why: string): void {
    this.connection?.abort(new Error(why));
  }

  /** Renews the watch as soon as the present silence has lasted this long. Resolves when no renewal is under way. */
  async renewAfter(silenceMs: number): Promise<void> {
    this.renewAt = Math.min(this.renewAt, this.heardAt + silenceMs);
    if (this.isOpen) this.renewIfDue();
    await this.renewal?.promise;
  }

  private renewIfDue(): void {
    if (!this.isOpen) this.drop("the connection has gone silent");
    else if (this.clock.now() < this.renewAt) this.silence.set(this.renewAt);
    else {
      this.isOpen = false;
      this.beginRenewal();
      this.connection?.abort(RENEWED);
    }
  }

  private beginRenewal(): void {
    this.renewal ??= Promise.withResolvers();
    this.slowRenewal.by(this.clock.now() + RENEWAL_MS);
  }

  private endRenewal(): void {
    this.slowRenewal.set(Infinity);
    this.renewal?.resolve();
    this.renewal = undefined;
  }

  private goDown(failure: Failure): void {
    this.watcher.down(failure);
    this.endRenewal();
  }

  private noteHeard(): void {
    this.heardAt = this.clock.now();
    this.renewAt = this.heardAt + QUIET_MS;
  }

  /** Resolves to nothing when the server closes the watch normally. */
  private async watchAndRenew(signal: AbortSignal): Promise<Failure | undefined> {
    for (let renewedAt = -Infinity; !signal.aborted; ) {
      const failure = (this.mustList && (await this.list())) || (signal.aborted ? undefined : await this.watch());
      if (failure === RENEWED) renewedAt = this.clock.now();
      // A renewal can reach another API server, whose cache does not go back as far as a quiet watch's version.
      else if (failure && isVersionExpired(failure) && this.clock.now() - renewedAt < RENEWAL_MS) {
        renewedAt = -Infinity;
        this.beginRenewal();
      } else return failure;
    }
    return undefined;
  }

  private call(verb: Call["verb"], query: Record<string, string>): Call {
    const { pageSize: _, ...scope } = this.scope;
    return { ...scope, verb, query: { ...scope.query, ...query } };
  }

  /** A later list is no older than what was last seen, so that the view never goes back in time. */
  private async list(): Promise<Failure | undefined> {
    const { pageSize, timeoutMs = LIST_TIMEOUT_MS } = this.scope;
    const read = listReader((object: T) => this.watcher.summarise(object, true));
    const pages: Summary[][] = [];
    // With a limit, a version would mean exactly that one, and "0" would have the limit ignored.
    let query: Record<string, string> = pageSize ? { limit: String(pageSize) } : { resourceVersion: this.version };
    for (;;) {
      const reply = await this.api.send({ ...this.call("list", query), timeoutMs }, read);
      if (!reply.ok) {
        if (isVersionExpired(reply)) this.version = "";
        return reply;
      }
      const { items, metadata } = reply.body;
      pages.push(items);
      this.version = metadata?.resourceVersion ?? "";
      if (!metadata?.continue) break;
      query = { ...query, continue: metadata.continue };
    }
    this.mustList = false;
    this.watcher.listed(pages.flat());
    return undefined;
  }

  private async watch(): Promise<Failure | typeof RENEWED | undefined> {
    const connection = new AbortController();
    this.connection = connection;
    this.silence.set(this.clock.now() + CONNECT_TIMEOUT_MS);
    const timeoutSeconds = String(jitter(1800));
    const resourceVersion = this.version;
    const call = this.call("watch", { resourceVersion, watch: "true", allowWatchBookmarks: "true", timeoutSeconds });
    try {
      const reply = await this.api.open(call, connection.signal);
      const failure = reply.ok ? await this.follow(reply.body) : reply;
      this.mustList ||= failure !== undefined && isVersionExpired(failure);
      return connection.signal.reason === RENEWED ? RENEWED : failure;
    } finally {
      this.isOpen = false;
      this.silence.set(Infinity);
      connection.abort();
    }
  }

  private async follow(response: Response): Promise<Failure | undefined> {
    this.noteHeard();
    this.isOpen = true;
    this.wasUp = true;
    this.watcher.up();
    this.endRenewal();
    const events = eventsOf<T>(response);
    for (;;) {
      // Only the connection's errors are caught here. An exception from the watcher is a bug, and must propagate.
      const next = await events.next().catch(noAnswer);
      if ("ok" in next) return next;
      this.noteHeard();
      if (next.done) return undefined;
      const { type, object } = next.value;
      if (type === "ERROR") return failureOf(object.code ?? 500, object);
      this.version = object.metadata?.resourceVersion ?? this.version;
      if (type === "DELETED") this.watcher.deleted(this.watcher.summarise(object, false));
      else if (type !== "BOOKMARK") this.watcher.changed(this.watcher.summarise(object, false));
    }
  }
}

/** Our resourceVersion has been compacted, or etcd has been restored to before it. */
function isVersionExpired({ status, causes }: Failure): boolean {
  return status === 410 || causes.includes("ResourceVersionTooLarge");
}

async function* eventsOf<T>(response: Response): AsyncGenerator<WatchEvent<T>> {
  for await (const line of readLines(response.body)) if (line) yield JSON.parse(line);
}
