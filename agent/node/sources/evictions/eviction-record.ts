import type { CoreV1EventList, V1ObjectMeta, V1Pod } from "@kubernetes/client-node";
import * as v from "valibot";
import type { Reason } from "../../../../proto/findings.ts";
import { EVENT_EVICTED_ANNOTATION } from "../../../../proto/names.ts";
import type { EvictionRecord } from "../../../../proto/observation.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import { parseAnnotation } from "../../../base/annotation.ts";
import { EVENTS, PODS } from "../../../base/resources.ts";
import type { Api } from "../../../kube/api.ts";
import type { Call } from "../../../kube/call.ts";
import { isTransient, type Reply } from "../../../kube/reply.ts";
import { createEvent } from "../../sinks/event/create-event.ts";

/**
 * Counts a step's evictions across nodes, for engines that keep nothing of an evicted pod. Before a step's Nth eviction
 * the agent creates an Event whose name is made of the step and N, so of two nodes only one can have that turn. Each
 * such Event lists all the evicted pods so far. Events expire oldest first, so the last that is left has the full count.
 */

const uidList = v.pipe(v.array(v.pipe(v.string(), v.maxLength(64))), v.maxLength(100));

function eventName({ step }: PodSnapshot, turn: number): string {
  return `stepwarden-eviction.${Bun.SHA256.hash(step, "hex").slice(0, 24)}.${turn}`;
}

/** The request that takes the next turn for this pod. The server answers 409 if that turn is taken. */
export function takeTurn(
  pod: PodSnapshot,
  earlier: readonly string[],
  { reason, node, time }: { reason: Reason; node: string; time: number },
): Call {
  const { namespace, name, uid } = pod;
  const turn = earlier.length + 1;
  return createEvent(
    {
      ...{ kind: "counted", reason, time, details: {}, identity: "", name: eventName(pod, turn) },
      message: `Counted as eviction ${turn} of this step`,
      about: { apiVersion: "v1", kind: "Pod", namespace, name, uid },
      annotations: { [EVENT_EVICTED_ANNOTATION]: JSON.stringify([...earlier, uid]) },
    },
    node,
  );
}

/** The UIDs of the pods that were evicted up to this turn, or none if it is free. */
export async function readTurn(api: Pick<Api, "send">, pod: PodSnapshot, turn: number): Promise<Reply<string[]>> {
  const name = eventName(pod, turn);
  // The server answers a selector on the name from one key, and `get` would need another right.
  const query = { fieldSelector: `metadata.name=${name}` };
  const reply = await api.send<CoreV1EventList>({ verb: "list", resource: EVENTS, namespace: pod.namespace, query });
  if (!reply.ok) return reply;
  const event = reply.body.items.find(({ metadata }) => metadata.name === name);
  const uids = parseAnnotation(uidList, event?.metadata.annotations?.[EVENT_EVICTED_ANNOTATION]);
  // An Event that has been edited still holds its turn.
  const isSound = new Set(uids).size === turn && uids?.length === turn;
  const unnamed = Array.from({ length: event ? turn : 0 }, (_, index) => `unknown-${index}`);
  return { ...reply, body: isSound ? uids : unnamed };
}

/**
 * Resolves to nothing if it should be read again. Where no Event is left, `rulesOutExpiry` is given the pod's metadata,
 * and says whether that means that the step has had no eviction.
 */
export async function readEvictionRecord(
  api: Pick<Api, "send">,
  pod: PodSnapshot,
  budget: number,
  rulesOutExpiry: (metadata: V1ObjectMeta) => Promise<boolean | undefined> | boolean,
): Promise<EvictionRecord | undefined> {
  const unknown = { uids: [], isComplete: false };
  for (let turn = budget; turn > 0; turn--) {
    const reply = await readTurn(api, pod, turn);
    if (!reply.ok) return isTransient(reply) ? undefined : unknown;
    if (reply.body.length > 0) return { uids: reply.body, isComplete: true };
  }
  const { namespace, name } = pod;
  const live = await api.send<V1Pod>({ verb: "get", resource: PODS, namespace, name, metadataOnly: true });
  if (!live.ok) return isTransient(live) ? undefined : unknown;
  const isComplete = await rulesOutExpiry(live.body.metadata ?? {});
  return isComplete === undefined ? undefined : { uids: [], isComplete };
}
