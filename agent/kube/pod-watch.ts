import type { V1Pod, V1Status } from "@kubernetes/client-node";
import { doubling, jitter } from "../base/backoff.ts";
import { Alarm, type Clock, SECOND, sleep } from "../base/clock.ts";
import { lineSplitter } from "../base/lines.ts";
import { PODS } from "../base/resources.ts";
import { type Api, noAnswer } from "./api.ts";
import type { Call } from "./call.ts";
import { listReader } from "./list-reader.ts";
import { type Failure, failureOf } from "./reply.ts";

/** The server sends a bookmark about once a minute, so a longer silence means a dead connection. */
const IDLE_TIMEOUT_MS = 90 * SECOND;
const CONNECT_TIMEOUT_MS = 15 * SECOND;
const LIST_TIMEOUT_MS = 60 * SECOND;
/** A watch that lasts this long resets the backoff. */
const STEADY_MS = 30 * SECOND;
/** When the API server restarts, every node's agent would reconnect and relist at once. This spreads them out. */
const SPREAD_MS = 10 * SECOND;

export interface PodWatcher<Summary> {
  /** What to keep of a pod. A node's whole Pod objects may not fit in memory together. */
  summarise(pod: V1Pod): Summary;
  /** The complete list. A pod that is not in it has been deleted. */
  listed(pods: Summary[]): void;
  changed(pod: Summary): void;
  deleted(pod: Summary): void;
  up(): void;
  down(failure: Failure): void;
}

type WatchEvent =
  { type: "ERROR"; object: V1Status } | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: V1Pod };

/** Lists one node's pods, then watches them, and reconnects after any failure. */
export class PodWatch<Summary> {
  /** When the server last sent anything. */
  heardAt: number;
  /** "0" lets the server answer from its cache, and "" makes it ask etcd. */
  private version = "0";
  private mustList = true;
  private wasUp = false;
  private connection: AbortController | undefined;

  constructor(
    private readonly api: Pick<Api, "send" | "open">,
    private readonly clock: Clock,
    private readonly scope: { node: string; namespace?: string },
    private readonly watcher: PodWatcher<Summary>,
  ) {
    this.heardAt = clock.now();
  }

  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener("abort", () => this.drop("the agent stops"));
    for (let failures = 0; !signal.aborted; ) {
      const startedAt = this.clock.now();
      const failure = (this.mustList && (await this.list())) || (signal.aborted ? undefined : await this.watch());
      if (signal.aborted) return;
      const wasSteady = this.heardAt - startedAt >= STEADY_MS;
      failures = wasSteady ? 1 : failures + 1;
      if (!failure && wasSteady) continue;
      this.watcher.down(failure ?? noAnswer("the server ended the watch early"));
      const spreadMs = this.wasUp || (failure && isVersionExpired(failure)) ? Math.random() * SPREAD_MS : 0;
      this.wasUp = false;
      const backoffMs = jitter(doubling(failures, SECOND, 30 * SECOND));
      await sleep(this.clock, (failure?.retryAfterMs ?? 0) + backoffMs + spreadMs, signal);
    }
  }

  /** Ends the connection, so that a new one is made. */
  drop(why: string): void {
    this.connection?.abort(new Error(why));
  }

  private call(verb: Call["verb"], query: Record<string, string>): Call {
    const { node, namespace } = this.scope;
    const filter = { fieldSelector: `spec.nodeName=${node}`, resourceVersion: this.version };
    return { verb, resource: PODS, namespace, query: { ...filter, ...query } };
  }

  /** A later list is no older than what was last seen, so that the view never goes back in time. */
  private async list(): Promise<Failure | undefined> {
    // The server's cache ignores `limit`, and pages from etcd would each scan the whole cluster's pods.
    const read = listReader((pod: V1Pod) => this.watcher.summarise(pod));
    const reply = await this.api.send({ ...this.call("list", {}), timeoutMs: LIST_TIMEOUT_MS }, read);
    if (!reply.ok) {
      if (isVersionExpired(reply)) this.version = "";
      return reply;
    }
    this.version = reply.body.metadata?.resourceVersion ?? "";
    this.mustList = false;
    this.watcher.listed(reply.body.items);
    return undefined;
  }

  /** Resolves to nothing when the server closes the watch normally. */
  private async watch(): Promise<Failure | undefined> {
    const connection = new AbortController();
    this.connection = connection;
    const silence = new Alarm(this.clock, () => {
      if (this.clock.now() - this.heardAt < IDLE_TIMEOUT_MS && isOpen) silence.set(this.heardAt + IDLE_TIMEOUT_MS);
      else this.drop("the connection has gone silent");
    });
    let isOpen = false;
    silence.set(this.clock.now() + CONNECT_TIMEOUT_MS);
    const timeoutSeconds = String(jitter(1800));
    const call = this.call("watch", { watch: "true", allowWatchBookmarks: "true", timeoutSeconds });
    try {
      const reply = await this.api.open(call, connection.signal);
      isOpen = reply.ok;
      const failure = reply.ok ? await this.follow(reply.body) : reply;
      this.mustList ||= failure !== undefined && isVersionExpired(failure);
      return failure;
    } finally {
      silence.set(Infinity);
      connection.abort();
    }
  }

  private async follow(response: Response): Promise<Failure | undefined> {
    this.heardAt = this.clock.now();
    this.wasUp = true;
    this.watcher.up();
    const events = eventsOf(response);
    for (;;) {
      // Only the connection's errors are caught here. An exception from the watcher is a bug, and must propagate.
      const next = await events.next().catch(noAnswer);
      if ("ok" in next) return next;
      this.heardAt = this.clock.now();
      if (next.done) return undefined;
      const { type, object } = next.value;
      if (type === "ERROR") return failureOf(object.code ?? 500, object);
      this.version = object.metadata?.resourceVersion ?? this.version;
      if (type === "DELETED") this.watcher.deleted(this.watcher.summarise(object));
      else if (type !== "BOOKMARK") this.watcher.changed(this.watcher.summarise(object));
    }
  }
}

/** Our resourceVersion has been compacted, or etcd has been restored to before it. */
function isVersionExpired({ status, causes }: Failure): boolean {
  return status === 410 || causes.includes("ResourceVersionTooLarge");
}

async function* eventsOf(response: Response): AsyncGenerator<WatchEvent> {
  const split = lineSplitter();
  for await (const chunk of response.body ?? []) for (const line of split(chunk)) if (line) yield JSON.parse(line);
}
