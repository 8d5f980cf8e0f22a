import type { V1Pod, V1PodList, V1Status } from "@kubernetes/client-node";
import { doubling, jitter } from "../base/backoff.ts";
import { Alarm, type Clock, SECOND, sleep } from "../base/clock.ts";
import { type Api, noAnswer } from "./api.ts";
import { type Call, PODS } from "./call.ts";
import { type Failure, failureOf } from "./reply.ts";

/** The server sends a bookmark about once a minute. */
const SILENCE_MS = 90 * SECOND;
const CONNECT_MS = 15 * SECOND;
const LIST_MS = 60 * SECOND;
/** A watch that has lasted this long has worked, and the backoff starts over. */
const STEADY_MS = 30 * SECOND;
/** A restart of the server breaks every node's watch at one moment, and later tells them all to list at another. */
const SPREAD_MS = 10 * SECOND;

export interface PodWatcher {
  /** All the pods that there are. Any other is gone. */
  listed(pods: V1Pod[]): void;
  changed(pod: V1Pod): void;
  deleted(pod: V1Pod): void;
  up(): void;
  down(failure: Failure): void;
}

type WatchEvent =
  { type: "ERROR"; object: V1Status } | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: V1Pod };

/** Lists one node's pods, then watches them, for as long as it takes. */
export class PodWatch {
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
    private readonly watcher: PodWatcher,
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
      const spreadMs = this.wasUp || (failure && isLost(failure)) ? Math.random() * SPREAD_MS : 0;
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
    const reply = await this.api.send<V1PodList>({ ...this.call("list", {}), timeoutMs: LIST_MS });
    if (!reply.ok) {
      if (isLost(reply)) this.version = "";
      return reply;
    }
    this.version = reply.body.metadata?.resourceVersion ?? "";
    this.mustList = false;
    this.watcher.listed(reply.body.items ?? []);
    return undefined;
  }

  /** Resolves to nothing when the server ends the watch in good order. */
  private async watch(): Promise<Failure | undefined> {
    const connection = new AbortController();
    this.connection = connection;
    const silence = new Alarm(this.clock, () => {
      if (this.clock.now() - this.heardAt < SILENCE_MS && isOpen) silence.set(this.heardAt + SILENCE_MS);
      else this.drop("the connection has gone silent");
    });
    let isOpen = false;
    silence.set(this.clock.now() + CONNECT_MS);
    const timeoutSeconds = String(jitter(1800));
    const call = this.call("watch", { watch: "true", allowWatchBookmarks: "true", timeoutSeconds });
    try {
      const reply = await this.api.open(call, connection.signal);
      isOpen = reply.ok;
      const failure = reply.ok ? await this.follow(reply.body) : reply;
      this.mustList ||= failure !== undefined && isLost(failure);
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
      // Only the connection's errors are caught here. The watcher's own are faults of the agent.
      const next = await events.next().catch(noAnswer);
      if ("ok" in next) return next;
      this.heardAt = this.clock.now();
      if (next.done) return undefined;
      const { type, object } = next.value;
      if (type === "ERROR") return failureOf(object.code ?? 500, object);
      this.version = object.metadata?.resourceVersion ?? this.version;
      if (type === "DELETED") this.watcher.deleted(object);
      else if (type !== "BOOKMARK") this.watcher.changed(object);
    }
  }
}

/** The server has forgotten our version, or has been restored to before it. */
function isLost({ status, causes }: Failure): boolean {
  return status === 410 || causes.includes("ResourceVersionTooLarge");
}

async function* eventsOf(response: Response): AsyncGenerator<WatchEvent> {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of response.body ?? []) {
    const lines = (rest + decoder.decode(chunk, { stream: true })).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) if (line) yield JSON.parse(line);
  }
}
