import type { V1Lease, V1ObjectMeta } from "@kubernetes/client-node";
import {
  CAUSE_LABEL,
  LEASES,
  LOG_CLAIM_MS,
  LOG_ROOM_ANNOTATION,
  LOG_ROOM_SUFFIX,
  STEP_LOG_BYTES,
  TEMPLATE_LABEL,
} from "../../../proto/history.ts";
import { MINUTE, SECOND } from "../../base/clock.ts";
import { formatMicroTime, msOf } from "../../base/time.ts";
import type { Entry } from "./ledger.ts";
import type { StoreOptions } from "./options.ts";

const MOST_ROOM = 256;
const RENEW_MS = 2 * MINUTE;
/** Long enough that an upgrade of the recorder costs no log. */
const DURATION_SECONDS = 600;
/** A log that was claimed this long ago has been written, or never will be. */
const CLAIM_MS = 2 * LOG_CLAIM_MS;

/** Tells the agents how many StepLogs they may write, and counts that room as used until the logs have been seen. */
export class LogRoom {
  /** How much room it keeps open. */
  private readonly wanted: number;
  private room: number;
  /** Room that agents have taken, and when that was noticed. */
  private claims: { count: number; atMs: number }[] = [];
  private renewedMs = 0;

  constructor(private readonly options: StoreOptions) {
    this.wanted = Math.min(MOST_ROOM, Math.floor(options.config.history.maxBytes / 12 / STEP_LOG_BYTES));
    // Until the Lease has been read, an earlier recorder may have left all of it open.
    this.room = this.wanted;
  }

  get bytes(): number {
    return this.claims.reduce((sum, { count }) => sum + count, this.room) * STEP_LOG_BYTES;
  }

  /** The room that it would like to add. */
  get missingBytes(): number {
    return Math.max(0, this.allowed - this.room) * STEP_LOG_BYTES;
  }

  /** Whose logs the claims are is not known yet, so they must not push out much of anyone's history. */
  private get allowed(): number {
    const claimed = this.claims.reduce((sum, { count }) => sum + count, 0);
    return Math.max(0, Math.min(this.wanted, 2 * this.wanted - claimed));
  }

  /** Whether it is worth listing the logs, to settle claims. */
  get hasRipeClaims(): boolean {
    const nowMs = this.options.api.serverTime;
    const ripe = this.claims.filter(({ atMs }) => atMs < nowMs - CLAIM_MS);
    return (
      ripe.reduce((sum, { count }) => sum + count, 0) > this.wanted / 8 ||
      ripe.some(({ atMs }) => atMs < nowMs - 60 * MINUTE)
    );
  }

  /** All logs have been listed, beginning at that time. */
  settle(listedMs: number): void {
    this.claims = this.claims.filter(({ atMs }) => atMs >= listedMs - CLAIM_MS);
  }

  /** Notes what was taken, and opens as much room again as `freeBytes` allows. */
  async renew(freeBytes: () => number): Promise<void> {
    const { api, log, leaseName, mayWrite } = this.options;
    const name = leaseName.name + LOG_ROOM_SUFFIX;
    const call = { resource: LEASES, namespace: leaseName.namespace, timeoutMs: 4 * SECOND };
    const read = await api.send<V1Lease>({ ...call, verb: "get", name });
    if (!read.ok && read.status !== 404)
      return log.write("warn", { detail: read.message }, "no room can be given to logs");
    const metadata = read.ok ? read.body.metadata : undefined;
    const left = Math.max(0, Math.floor(Number(metadata?.annotations?.[LOG_ROOM_ANNOTATION])) || 0);
    if (left < this.room) this.claims.push({ count: this.room - left, atMs: api.serverTime });
    this.room = left;
    const room = Math.min(
      this.wanted,
      left + Math.max(0, Math.min(this.allowed - left, Math.floor(freeBytes() / STEP_LOG_BYTES))),
    );
    if ((read.ok && room === left && api.serverTime - this.renewedMs < RENEW_MS) || !mayWrite()) return;
    this.room = Math.max(room, left);
    const body = {
      ...{ apiVersion: LEASES.apiVersion, kind: "Lease" },
      metadata: {
        name,
        resourceVersion: metadata?.resourceVersion,
        annotations: { [LOG_ROOM_ANNOTATION]: String(room) },
      },
      spec: { leaseDurationSeconds: DURATION_SECONDS, renewTime: formatMicroTime(api.serverTime) },
    };
    const reply = await api.send(read.ok ? { ...call, verb: "patch", name, body } : { ...call, verb: "create", body });
    if (reply.ok) this.renewedMs = api.serverTime;
    if (reply.ok || reply.status === 409) this.room = reply.ok ? room : left;
  }
}

export function toLogEntry({ namespace = "", name = "", labels = {}, creationTimestamp }: V1ObjectMeta): Entry {
  const [template = "", cause = ""] = [labels[TEMPLATE_LABEL], labels[CAUSE_LABEL]];
  return { type: "log", namespace, name, template, cause, bytes: STEP_LOG_BYTES, timeMs: msOf(creationTimestamp) ?? 0 };
}
