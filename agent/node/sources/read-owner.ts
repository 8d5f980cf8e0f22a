import type { PodSnapshot } from "../../../proto/snapshot.ts";
import type { Resource } from "../../base/resources.ts";
import type { Api } from "../../kube/api.ts";
import { isTransient } from "../../kube/reply.ts";

export const OWNER_READS_PER_SECOND = 5;

/** A live read. `owner` is absent where it is gone, forbidden, or another object by the same name. */
export async function readOwner<T extends { metadata?: { uid?: string } }>(
  api: Api,
  resource: Resource,
  { namespace, owner }: PodSnapshot,
): Promise<{ owner?: T } | undefined> {
  if (!owner || !/^[a-z0-9][-.a-z0-9]*$/.test(owner.name)) return {};
  const reply = await api.send<T>({ verb: "get", resource, namespace, name: owner.name });
  if (!reply.ok) return isTransient(reply) ? undefined : {};
  return reply.body.metadata?.uid === owner.uid ? { owner: reply.body } : {};
}
