import { LEASES, type RecorderLease } from "../../../proto/history.ts";
import { NOTIFY_LEASE_SUFFIX, NOTIFY_STATE_ANNOTATION } from "../../../proto/notify.ts";
import { type Clock, SECOND, sleep } from "../../base/clock.ts";
import { compressText } from "../../base/compress.ts";
import { decompressText } from "../../base/decompress.ts";
import { orUndefined } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import type { Client } from "../../cluster/retrying.ts";
import { isTransient } from "../../kube/reply.ts";
import type { LeaseName } from "../lease.ts";
import type { OutboxState } from "./outbox.ts";

const VERSION = 1;
/** An object's annotations hold 256 KiB. */
export const LARGEST_PACKED = 240 * 1024;
const LARGEST_UNPACKED = 64 * 2 ** 20;
const TIMEOUT_MS = 2 * SECOND;
const RETRY_MS = 5 * SECOND;
const REVIEWS = { apiVersion: "authentication.k8s.io/v1", plural: "selfsubjectreviews" };

interface Stored {
  version: number;
  /** The UID of the recorder's account. The Lease outlives an uninstall, and this tells a new install from a restart. */
  account?: string;
  outboxes: Record<string, OutboxState>;
}

export interface StateLeaseOptions {
  api: Client;
  clock: Clock;
  log: Log;
  leaseName: Pick<LeaseName, "namespace" | "name">;
  mayWrite(): boolean;
  /** This many of a receiver's messages had no room. */
  onOverflow(receiverId: string, messages: number): void;
}

/** Keeps the outboxes in a Lease of the recorder's own namespace, where no tenant can write. */
export class StateLease {
  /** By receiver. */
  outboxes: Stored["outboxes"] = {};
  problem: string | undefined;
  private account: string | undefined;
  private isChanged = false;
  private retryAt = 0;
  private writing = Promise.resolve();
  private readonly call;

  constructor(private readonly options: StateLeaseOptions) {
    const { namespace, name } = options.leaseName;
    this.call = { resource: LEASES, namespace, name: name + NOTIFY_LEASE_SUFFIX, timeoutMs: TIMEOUT_MS };
  }

  /** Where the Lease is forbidden or damaged it starts afresh, since silence would be worse than a repeat. */
  async load(signal: AbortSignal): Promise<void> {
    const { api, clock } = this.options;
    const body = { apiVersion: REVIEWS.apiVersion, kind: "SelfSubjectReview", metadata: {} };
    while (!signal.aborted) {
      const [read, review] = await Promise.all([
        api.send<RecorderLease>({ ...this.call, verb: "get" }),
        api.send<{ status?: { userInfo?: { uid?: string } } }>({ verb: "create", resource: REVIEWS, body }),
      ]);
      if (read.ok || !isTransient(read)) {
        const packed = (read.ok && read.body.metadata.annotations?.[NOTIFY_STATE_ANNOTATION]) || "";
        const stored = orUndefined((): Stored => JSON.parse(decompressText(packed, LARGEST_UNPACKED)));
        this.account = (review.ok ? review.body.status?.userInfo?.uid : undefined) ?? stored?.account;
        if (stored?.version === VERSION && (stored.account ?? this.account) === this.account)
          this.outboxes = stored.outboxes;
        return;
      }
      await sleep(clock, SECOND, signal);
    }
  }

  touch(): void {
    this.isChanged = true;
  }

  /** Resolves when all changes so far are stored, or that has failed. Calls that come during a write share the next. */
  save(): Promise<void> {
    this.writing = this.writing.then(() => this.write());
    return this.writing;
  }

  private async write(): Promise<void> {
    const { api, clock, log, mayWrite } = this.options;
    if (!this.isChanged || !mayWrite() || clock.now() < this.retryAt) return;
    this.isChanged = false;
    const { name, ...call } = { ...this.call, metadataOnly: true };
    const metadata = { name, annotations: { [NOTIFY_STATE_ANNOTATION]: this.pack() } };
    const body = { apiVersion: LEASES.apiVersion, kind: "Lease", metadata };
    const patched = await api.send({ ...call, verb: "patch", name, body });
    const reply = patched.status === 404 ? await api.send({ ...call, verb: "create", body }) : patched;
    this.problem = reply.ok ? undefined : `Lease ${name} cannot be written: ${reply.message}`;
    if (reply.ok) return;
    this.isChanged = true;
    this.retryAt = clock.now() + RETRY_MS;
    log.write("warn", { detail: this.problem }, "a restart would repeat or lose notifications");
  }

  private pack(): string {
    const { account, outboxes } = this;
    for (;;) {
      const packed = compressText(JSON.stringify({ version: VERSION, account, outboxes } satisfies Stored));
      if (packed.length <= LARGEST_PACKED) return packed;
      this.shed();
    }
  }

  /** Gives up the older half of the largest collection. A queue counts for less, so messages go last. */
  private shed(): void {
    const parts = Object.entries(this.outboxes).flatMap(([id, state]) =>
      (["failed", "stuck", "counts", "troubles", "recoveries", "queue", "held"] as const).map((field) => {
        const bytes = JSON.stringify(state[field] ?? "").length;
        return { id, state, field, weight: field === "queue" || field === "held" ? bytes / 10 : bytes };
      }),
    );
    const { id, state, field } = parts.reduce((a, b) => (b.weight > a.weight ? b : a));
    const olderHalf = (length: number): number => Math.ceil(length / 2);
    if (field === "queue") this.options.onOverflow(id, state.queue.splice(0, olderHalf(state.queue.length)).length);
    else if (field === "held") state.held?.groups.pop();
    else {
      const keys = Object.keys(state[field]);
      for (const key of keys.slice(0, olderHalf(keys.length))) delete state[field][key];
    }
  }
}
