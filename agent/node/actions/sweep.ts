import type { V1ObjectMeta, V1Pod } from "@kubernetes/client-node";
import { HOLD_FINALIZER } from "../../../proto/names.ts";
import { doubling } from "../../base/backoff.ts";
import { type Clock, SECOND, sleep } from "../../base/clock.ts";
import { PODS } from "../../base/resources.ts";
import type { Api } from "../../kube/api.ts";
import { type Call, patchPod, scopesOf } from "../../kube/call.ts";
import { listReader } from "../../kube/list-reader.ts";
import { isTransient, type Reply } from "../../kube/reply.ts";

const PAGE_SIZE = "500";
const ATTEMPTS = 4;
const AT_ONCE = 10;

export interface Scope {
  /** Empty means all. */
  namespaces: string[];
  /** How long past its deletion deadline a pod keeps the finalizer. If absent, it is removed from every pod. */
  afterMs?: number;
  dryRun?: boolean;
}

export interface Swept {
  /** As `namespace/name`. */
  released: string[];
  /** How many pods keep the finalizer because they are not yet overdue. */
  kept: number;
  errors: string[];
}

type Client = Pick<Api, "send" | "serverTime">;

/** A namespace or a pod that fails does not stop the rest. */
export async function sweep(api: Client, clock: Clock, { namespaces, afterMs, dryRun }: Scope): Promise<Swept> {
  const swept: Swept = { released: [], kept: 0, errors: [] };

  async function send<T>(call: Call, read?: (response: Response) => Promise<T>): Promise<Reply<T>> {
    for (let attempt = 1; ; attempt++) {
      const reply = await api.send(call, read);
      if (reply.ok || !isTransient(reply) || attempt === ATTEMPTS) return reply;
      await sleep(clock, Math.min(reply.retryAfterMs ?? doubling(attempt, SECOND / 2, 2 * SECOND), 10 * SECOND));
    }
  }

  // The server's clock wrote the deadline, and this machine's may differ.
  const isDue = ({ deletionTimestamp }: V1ObjectMeta): boolean =>
    afterMs === undefined || (!!deletionTimestamp && api.serverTime >= new Date(deletionTimestamp).getTime() + afterMs);

  async function release({ namespace = "", name = "", uid = "" }: V1ObjectMeta): Promise<void> {
    // Unlike a new list of finalizers, this cannot undo what another controller does meanwhile.
    const patch = patchPod(
      { namespace, name, uid },
      { metadata: { "$deleteFromPrimitiveList/finalizers": [HOLD_FINALIZER] } },
    );
    const reply = await send({ ...patch, strategic: true, query: dryRun ? { dryRun: "All" } : undefined });
    if (reply.ok) swept.released.push(`${namespace}/${name}`);
    else if (reply.status !== 404 && !reply.message.includes("metadata.uid")) {
      swept.errors.push(`cannot release ${namespace}/${name}: ${reply.message}`);
    }
  }

  for (const namespace of scopesOf(namespaces)) {
    const held: V1ObjectMeta[] = [];
    // A continue token expires, so the list is read to its end before any pod is released.
    for (let next: string | undefined = ""; next !== undefined; ) {
      const query: Call["query"] = { limit: PAGE_SIZE, continue: next };
      const call: Call = { verb: "list", resource: PODS, namespace, query, metadataOnly: true };
      const reply = await send(call, listReader(ifHeld));
      if (!reply.ok) {
        swept.errors.push(`cannot list the pods of ${namespace ?? "the cluster"}: ${reply.message}`);
        break;
      }
      held.push(...reply.body.items.flat());
      next = reply.body.metadata?.continue || undefined;
    }
    const due = held.filter(isDue);
    swept.kept += held.length - due.length;
    while (due.length > 0) await Promise.all(due.splice(0, AT_ONCE).map(release));
  }
  swept.released.sort();
  return swept;
}

function ifHeld({ metadata: { name, namespace, uid, deletionTimestamp, finalizers } = {} }: V1Pod): V1ObjectMeta[] {
  return finalizers?.includes(HOLD_FINALIZER) ? [{ name, namespace, uid, deletionTimestamp }] : [];
}
