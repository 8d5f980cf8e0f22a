import { LEASES, type RecorderLease } from "../../proto/history.ts";
import { type Clock, SECOND } from "../base/clock.ts";
import { formatMicroTime, msOf } from "../base/time.ts";
import type { Api } from "../kube/api.ts";
import type { Reply } from "../kube/reply.ts";

const DURATION_SECONDS = 20;
/** A holder stops writing this long after its last renewal, which is before another copy may take over. */
const HOLD_MS = 15 * SECOND;
const TIMEOUT_MS = 4 * SECOND;

export type Annotations = Record<string, string>;
/** Returns the annotations to change. `null` removes one. */
export type Annotate = () => Record<string, string | null>;

export interface LeaseName {
  namespace: string;
  name: string;
  /** A copy that restarts under the same identity takes over from itself at once. */
  identity: string;
}

/** Elects the one recorder that writes. Its times are the API server's, so the copies' own clocks do not matter. */
export class Lease {
  /** As last read or written. */
  annotations: Annotations = {};
  /** Goes up whenever it is taken, after which nothing that was known of history can be trusted. */
  term = 0;
  private heldUntil = -Infinity;
  private wasHolder = false;

  constructor(
    private readonly api: Pick<Api, "send" | "serverTime">,
    private readonly clock: Clock,
    private readonly id: LeaseName,
  ) {}

  get isHeld(): boolean {
    return this.clock.now() < this.heldUntil;
  }

  /** Takes or renews it. The reply's body is the holder. `annotate` applies only to a renewal. */
  renew(annotate?: Annotate): Promise<Reply<string>> {
    return this.write(this.id.identity, annotate);
  }

  async release(annotate?: Annotate): Promise<void> {
    if (this.isHeld) await this.write("", annotate);
    this.heldUntil = -Infinity;
  }

  private async write(holder: string, annotate: Annotate | undefined, attempts: number = 3): Promise<Reply<string>> {
    const { namespace, name, identity } = this.id;
    const call = { resource: LEASES, namespace, timeoutMs: TIMEOUT_MS };
    const askedAt = this.clock.now();
    const read = await this.api.send<RecorderLease>({ ...call, verb: "get", name });
    if (!read.ok && read.status !== 404) return read;
    const { metadata, spec: { holderIdentity, renewTime, leaseDurationSeconds = 0 } = {} } = read.ok
      ? read.body
      : ({ metadata: {} } as RecorderLease);
    this.annotations = metadata.annotations ?? {};
    const isLive = (msOf(renewTime) ?? 0) + leaseDurationSeconds * SECOND > this.api.serverTime;
    if (holderIdentity && holderIdentity !== identity && isLive) {
      this.heldUntil = -Infinity;
      this.wasHolder = false;
      return { ok: true, status: read.status, body: holderIdentity };
    }
    // One that was deleted under its holder is written again with what that holder knows.
    const isRenewal = this.wasHolder && (holderIdentity === identity || !read.ok);
    const now = formatMicroTime(this.api.serverTime);
    const body = {
      ...{ apiVersion: LEASES.apiVersion, kind: "Lease" },
      metadata: {
        ...{ name, resourceVersion: metadata.resourceVersion },
        annotations: isRenewal ? annotate?.() : undefined,
      },
      spec: { holderIdentity: holder, leaseDurationSeconds: DURATION_SECONDS, renewTime: now },
    };
    const reply = await this.api.send<RecorderLease>(
      read.ok ? { ...call, verb: "patch", name, body } : { ...call, verb: "create", body },
    );
    if (!reply.ok) return reply.status === 409 && attempts > 1 ? this.write(holder, annotate, attempts - 1) : reply;
    this.annotations = reply.body.metadata.annotations ?? {};
    this.heldUntil = askedAt + HOLD_MS;
    this.wasHolder = true;
    if (!isRenewal) this.term += 1;
    return { ...reply, body: holder };
  }
}
