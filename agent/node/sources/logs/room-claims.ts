import type { V1Lease } from "@kubernetes/client-node";
import { LEASES, LOG_CLAIM_MS, LOG_ROOM_ANNOTATION, LOG_ROOM_SUFFIX } from "../../../../proto/history.ts";
import { type Clock, SECOND } from "../../../base/clock.ts";
import { msOf } from "../../../base/time.ts";
import type { Api } from "../../../kube/api.ts";
import type { Failure } from "../../../kube/reply.ts";

/** A write gives up after this long, so it must start that much before its claim runs out. */
export const WRITE_TIMEOUT_MS = 10 * SECOND;

/** `contended`: another agent was quicker. Any other `problem` is in words for the user. */
export type ClaimResult = "claimed" | "contended" | { problem: string };

/** The room for logs that this agent has taken from the recorder's Lease, and not yet used. */
export class RoomClaims {
  private count = 0;
  private usableUntil = -Infinity;

  constructor(
    private readonly api: Pick<Api, "send" | "serverTime">,
    private readonly clock: Clock,
    private readonly lease: { namespace: string; name: string },
  ) {}

  get left(): number {
    return this.clock.now() < this.usableUntil ? this.count : 0;
  }

  /** Uses the room for one log, if there is any. */
  take(): boolean {
    if (this.left === 0) return false;
    this.count -= 1;
    return true;
  }

  /** For a write that certainly stored nothing. */
  giveBack(): void {
    this.count += 1;
  }

  /** Takes room for up to that many logs in one write. Call it only when none is left, and none is in use. */
  async claim(wanted: number): Promise<ClaimResult> {
    const { api, clock, lease } = this;
    const call = { resource: LEASES, namespace: lease.namespace, name: lease.name + LOG_ROOM_SUFFIX };
    const read = await api.send<V1Lease>({ ...call, verb: "get" });
    if (!read.ok) return describeFailure(read);
    const { metadata: { resourceVersion, annotations } = {}, spec: { renewTime, leaseDurationSeconds = 0 } = {} } =
      read.body;
    if (api.serverTime > (msOf(renewTime) ?? 0) + leaseDurationSeconds * SECOND)
      return { problem: "the recorder is down" };
    const room = Math.floor(Number(annotations?.[LOG_ROOM_ANNOTATION]));
    if (!(room > 0)) return { problem: "the recorder has no room for them" };
    const count = Math.min(room, wanted);
    const body = { metadata: { resourceVersion, annotations: { [LOG_ROOM_ANNOTATION]: String(room - count) } } };
    const askedAt = clock.now();
    const reply = await api.send({ ...call, verb: "patch", body });
    if (!reply.ok) return reply.status === 409 ? "contended" : describeFailure(reply);
    this.count = count;
    this.usableUntil = askedAt + LOG_CLAIM_MS - WRITE_TIMEOUT_MS;
    return "claimed";
  }
}

function describeFailure({ status, message }: Failure): ClaimResult {
  return { problem: status === 404 ? "the recorder has not started" : `no room can be claimed: ${message}` };
}
