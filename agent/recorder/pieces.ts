import type { CoreV1Event } from "@kubernetes/client-node";
import { POD_REPORT_PREFIX, USAGE_ANNOTATION } from "../../proto/names.ts";
import { KINDS } from "../engines/catalog.ts";
import { readerFor } from "../engines/readers.ts";
import { CLAIM, type Kind, namedRunId, POD, type RunId } from "../model/kinds.ts";
import { parsePodUsage } from "../model/parse-usage.ts";
import { isTerminal } from "../model/pod.ts";
import type { RunObject, RunPod } from "../model/run.ts";
import { ownerOf } from "../runs/evidence.ts";
import { traceOf } from "../runs/named-run.ts";
import { isOurs, isUsage } from "../runs/reports.ts";
import { keyOfName, keyOfRun, type RunIndex } from "../runs/run-index.ts";
import type { Piece } from "./evidence-pool.ts";

/** Trims each object as it arrives, and puts it back into an index when its run is judged. */

export const NODE = "Node";
const LONGEST_MESSAGE = 2048;

export function packObject(object: RunObject): Uint8Array {
  // A copy, since the compressor's own buffer is as large as its input.
  return new Uint8Array(Bun.zstdCompressSync(JSON.stringify(object), { level: 1 }));
}

export function unpackObject(packed: Uint8Array): RunObject {
  return JSON.parse(Bun.zstdDecompressSync(packed).toString());
}

/** The UID of the run that this one is a part of. */
export function findParent(kind: Kind, object: RunObject): string | undefined {
  const parent = KINDS.find(({ child }) => child === kind);
  return parent && ownerOf(object, parent)?.uid;
}

/** For a pod that no run's object owns: the run that its labels name, or the pod itself. */
export function findLooseRun({ snapshot: { namespace, name, owner, run, declared } }: RunPod): RunId | undefined {
  if (run && declared) return namedRunId(namespace, run);
  return KINDS.some((kind) => kind.podLabel && kind.name === owner?.kind) ? undefined : { kind: POD, namespace, name };
}

export function toChildPiece(kind: Kind, object: RunObject, parent: string, isLeftUnread: boolean): Piece {
  const { uid = "", namespace = "", name = "" } = object.metadata ?? {};
  return {
    ...{ uid, type: kind, owners: [parent], isLive: !readerFor(kind)?.isFinished(object) },
    child: { namespace, name, object: isLeftUnread ? undefined : packObject(object) },
  };
}

/** `before` is the same pod as it was last seen. */
export function toPodPiece(pod: RunPod, before: Piece | undefined): Piece {
  const { uid, owner, deletion, phase } = pod.snapshot;
  const loose = findLooseRun(pod);
  const hasEnded = isTerminal(pod.snapshot) && (!deletion || !!before?.hasEnded);
  const hasRun = pod.snapshot.containers.some(({ state }) => state !== "waiting");
  return {
    ...{ uid, type: "pod", owners: [loose?.kind.isDeclared ? keyOfRun(loose) : loose ? uid : (owner?.uid ?? "")] },
    // To be cleaned up after its end is no part of a step's story.
    json: JSON.stringify(hasEnded ? { ...pod, snapshot: { ...pod.snapshot, deletion: undefined } } : pod),
    ...{ isLive: !hasEnded, hasEnded, lacksUsage: hasRun && !pod.annotations[USAGE_ANNOTATION] },
    isRoutine: phase === "Succeeded",
  };
}

/**
 * A deleted pod is kept as it was last seen, if that says how it ended. If not, it only leads to its Events. The
 * pod of a run that has no object must have ended by itself, since CI runners delete pods that have done their work.
 */
export function toGonePiece(piece: Piece): Piece {
  const pod: RunPod | undefined = piece.type === "pod" && piece.json ? JSON.parse(piece.json) : undefined;
  const isKept = !pod || piece.hasEnded || (isTerminal(pod.snapshot) && !findLooseRun(pod)?.kind.isDeclared);
  return { ...piece, json: isKept ? piece.json : undefined, isLive: false, isGone: true };
}

/** Returns nothing for an Event that no verdict can rest on. */
export function toEventPiece(event: CoreV1Event): Piece | undefined {
  const { uid = "", name, namespace = "", annotations, creationTimestamp, resourceVersion } = event.metadata;
  const about = event.involvedObject;
  const isShared = about.kind === CLAIM || (about.kind === NODE && isOurs(event));
  if (!isShared && !KINDS.some((kind) => kind.name === about.kind && (!kind.starts || event.type === "Warning")))
    return undefined;
  const usage = isUsage(event) ? parsePodUsage(annotations?.[USAGE_ANNOTATION]) : undefined;
  const named = findNamedRun(event);
  const owners = [isShared ? keyOfName(namespace, about) : about.uid, usage?.owner?.uid, named && keyOfRun(named)];
  const metadata = { uid, name, namespace, creationTimestamp, resourceVersion };
  return {
    ...{ uid, type: "event", owners: owners.flatMap((owner) => owner ?? []), measures: usage && about.uid },
    json: JSON.stringify({
      ...event,
      metadata: { ...metadata, annotations: isOurs(event) ? annotations : undefined },
      message: event.message?.slice(0, LONGEST_MESSAGE),
    }),
    isRoutine: event.type === "Normal",
    isShared,
  };
}

/** The run with no object that one of our Events tells of. */
export function findNamedRun(event: CoreV1Event): RunId | undefined {
  const trace = isOurs(event) && event.involvedObject.kind === POD.name ? traceOf(event) : undefined;
  const owner = trace?.usage?.owner;
  const isOwned = KINDS.some((kind) => kind.podLabel && kind.name === owner?.kind);
  return trace && !isOwned ? namedRunId(event.metadata.namespace ?? "", trace.run) : undefined;
}

/**
 * A pod that was deleted before the recorder looked has left only its name on its Events, and that begins with its run's.
 * These give the keys of such beginnings, and the piece by which a run finds what is filed under its own.
 */
export function listNameStems({ metadata, involvedObject: { name = "" } }: CoreV1Event): string[] {
  return [...name.matchAll(/-|$/g)].map(({ index }) => `${metadata.namespace}/${name.slice(0, index)}`);
}

export function toStemPiece({ namespace, name }: RunId, uid: string): Piece {
  return { uid: stemId(`${namespace}/${name}`), type: "stem", owners: [uid], context: [`${namespace}/${name}`] };
}

export function stemId(stem: string): string {
  return `stem ${stem}`;
}

export function toReportsPiece({ metadata = {} }: RunObject): Piece {
  const { uid = "", namespace, ownerReferences = [] } = metadata;
  const reports = Object.entries(metadata.annotations ?? {}).filter(([key]) => key.startsWith(POD_REPORT_PREFIX));
  const json = JSON.stringify({ metadata: { namespace, ownerReferences, annotations: Object.fromEntries(reports) } });
  return { uid, type: "reports", owners: ownerReferences.map((owner) => owner.uid), json };
}

export function addPiece(index: RunIndex, { uid, type, json, child, isGone }: Piece): void {
  if (typeof type === "object" && child?.object) index.addObject(type, unpackObject(child.object));
  if (!json) return;
  if (type === "event") index.addEvent(JSON.parse(json));
  else if (type === "reports") index.addReports(JSON.parse(json));
  else if (type === "log-end") {
    const { container, end } = JSON.parse(json);
    index.addLogEnd(uid, container, end);
  } else {
    const pod: RunPod = { ...JSON.parse(json), isGone };
    // A pod that is gone is never late to go.
    if (isGone && pod.snapshot.deletion) pod.snapshot.deletion.deadline = Infinity;
    index.addPod(pod);
  }
}
