import type { V1Node, V1ObjectMeta, V1ResourceQuotaList } from "@kubernetes/client-node";
import type { ResizeRefusal } from "../../../proto/resize.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import { type Clock, SECOND } from "../../base/clock.ts";
import { NODES, RESOURCE_QUOTAS, type Resource } from "../../base/resources.ts";
import { parseSize } from "../../base/units.ts";
import type { Api } from "../../kube/api.ts";
import type { Call } from "../../kube/call.ts";
import { limitWithin } from "../../model/memory.ts";
import { quotaRoom } from "../../model/quota-room.ts";
import { isUnderKueue } from "../../model/snapshot/resize.ts";
import type { ResizeDecision } from "../core/resize-record.ts";

/** A step may have little time left. After this the raise goes ahead, and only the server and the kubelet bound it. */
const READ_TIMEOUT_MS = SECOND / 2;
/** How long the pod's watch may take to show a raise. */
const UNSEEN_MS = 2 * SECOND;

export interface LenderOptions {
  api: Pick<Api, "send">;
  clock: Pick<Clock, "now">;
  node: string;
  findQueuedOwner(pod: PodSnapshot): Resource | undefined;
  /** The memory that each pod of this node has reserved, by UID. It lacks the namespaces that are not watched. */
  reservations(): Iterable<[uid: string, bytes: number]>;
}

/** A raise that others must reckon with, although the watch or a quota's status may not show it yet. */
interface Claim {
  pod: PodSnapshot;
  bytes: number;
  /** The pod's reservation with it. */
  reservedBytes: number;
  answeredAt: number;
}

export type Offer =
  | { refusal: ResizeRefusal }
  /** `settle` must be called with whether the API server may have taken the request. */
  | { toBytes: number; settle(isTaken: boolean): void };

/** Says how much of a raise the node and the namespace can spare. */
export class Lender {
  private readonly claims = new Set<Claim>();

  constructor(private readonly options: LenderOptions) {}

  /** `backedBytes` is the part of the limit that the request stands for: less than all, once that alone has gone back. */
  async offer(
    pod: PodSnapshot,
    { fromBytes, toBytes: wantedBytes }: ResizeDecision,
    backedBytes: number,
  ): Promise<Offer> {
    const { clock, node: name, reservations, findQueuedOwner } = this.options;
    const { namespace, owner } = pod;
    const resource = findQueuedOwner(pod);
    const askedAt = clock.now();
    const [node, quotas, liveOwner] = await Promise.all([
      this.read<V1Node>({ verb: "get", resource: NODES, name, query: { resourceVersion: "0" } }),
      this.read<V1ResourceQuotaList>({ verb: "list", resource: RESOURCE_QUOTAS, namespace }),
      resource &&
        owner &&
        this.read<{ metadata?: V1ObjectMeta }>({
          verb: "get",
          resource,
          namespace,
          name: owner.name,
          metadataOnly: true,
        }),
    ]);
    if (isUnderKueue(liveOwner?.metadata)) return { refusal: "kueue" };

    const reserved = new Map(reservations());
    let inQuota = quotaRoom(quotas?.items ?? [], pod);
    for (const claim of this.claims) {
      const { uid } = claim.pod;
      if (claim.answeredAt + UNSEEN_MS < askedAt) this.claims.delete(claim);
      else if (reserved.get(uid)) reserved.set(uid, Math.max(reserved.get(uid) ?? 0, claim.reservedBytes));
      if (claim.pod.namespace === namespace && claim.answeredAt > askedAt) inQuota -= claim.bytes;
    }
    const allocatable = parseSize(node?.status?.allocatable?.memory ?? "") ?? Infinity;
    const onNode = reserved.values().reduce((room, bytes) => room - bytes, allocatable);
    const toBytes = limitWithin(Math.min(inQuota, onNode), backedBytes, wantedBytes);
    if (toBytes === undefined || toBytes <= fromBytes) return { refusal: inQuota < onNode ? "quota" : "deferred" };

    const bytes = toBytes - backedBytes;
    const claim = { pod, bytes, reservedBytes: (reserved.get(pod.uid) ?? 0) + bytes, answeredAt: Infinity };
    this.claims.add(claim);
    return {
      toBytes,
      settle: (isTaken) => {
        claim.answeredAt = clock.now();
        if (!isTaken) this.claims.delete(claim);
      },
    };
  }

  private async read<T>(call: Call): Promise<T | undefined> {
    const reply = await this.options.api.send<T>({ ...call, timeoutMs: READ_TIMEOUT_MS });
    return reply.ok ? reply.body : undefined;
  }
}
