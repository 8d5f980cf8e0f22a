import type { Config } from "../../proto/config.ts";
import { NoAnswerError } from "../base/errors.ts";
import { ClusterReader } from "../cluster/cluster-reader.ts";
import { fillReferences } from "../cluster/fill-references.ts";
import { IndexFiller } from "../cluster/index-filler.ts";
import type { Client } from "../cluster/retrying.ts";
import { readerFor } from "../engines/readers.ts";
import { type Failure, isTransient, type Reply } from "../kube/reply.ts";
import { POD, type RunId } from "../model/kinds.ts";
import type { RunObject } from "../model/run.ts";
import type { RunIndex } from "../runs/run-index.ts";
import type { Piece } from "./evidence-pool.ts";
import { packObject, toChildPiece, unpackObject } from "./pieces.ts";
import type { Ending, RunTracker } from "./run-tracker.ts";

const REPLACED: Failure = { ok: false, status: 404, message: "the run has been deleted", causes: [] };

/** Reads the objects that were only listed. One that has been deleted since comes with the news of that. */
export async function readListed(api: Client, tracker: RunTracker, ending: Ending): Promise<Failure | undefined> {
  const read = async ({ kind, namespace, name }: RunId, uid: string): Promise<Reply<RunObject>> => {
    const reply = await api.send<RunObject>({ verb: "get", resource: kind.resource, namespace, name });
    return reply.ok && reply.body.metadata?.uid !== uid ? REPLACED : reply;
  };
  for (const { uid, type, child } of ending.pieces ?? tracker.pool.ownedBy(ending.key)) {
    if (typeof type !== "object" || !child || child.object) continue;
    const reply = await read({ kind: type, ...child }, uid);
    if (reply.ok) child.object = packObject(reply.body);
    else if (isTransient(reply)) return reply;
  }
  if (ending.object || ending.id.kind === POD) return undefined;
  const reply = await read(ending.id, ending.key);
  if (ending.object) return undefined;
  if (!reply.ok) return reply;
  tracker.noteObject(ending.id.kind, reply.body, "changed");
  return undefined;
}

/** Few runs own objects of other kinds, or leave their work to other runs, so those are read as `explain` reads them. */
export async function readRelated(
  api: Client,
  { engines }: Config,
  { id, key, object: packed }: Pick<Ending, "id" | "key" | "object">,
): Promise<{ companions?: Piece[]; referents?: RunIndex }> {
  if (!packed) return {};
  const [object, reader] = [unpackObject(packed), readerFor(id.kind)];
  const cluster = new ClusterReader(api, id.namespace, engines);
  const lists = (reader?.companions?.(object) ?? []).map(({ kind, labelSelector }) =>
    cluster.list(kind.resource, { labelSelector }, (each: RunObject) =>
      each.metadata?.ownerReferences?.some(({ uid }) => uid === key) ? toChildPiece(kind, each, key, false) : undefined,
    ),
  );
  try {
    const companions = (await Promise.all(lists)).flat();
    if (!reader?.mayRefer?.(object)) return { companions };
    const fill = new IndexFiller(cluster);
    fill.index.addObject(id.kind, object);
    await fillReferences(fill, [id], false);
    return { companions, referents: fill.index };
  } catch (error) {
    if (error instanceof NoAnswerError) return {};
    throw error;
  }
}
