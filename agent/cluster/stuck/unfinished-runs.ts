import type { V1Pod } from "@kubernetes/client-node";
import { PODS } from "../../base/resources.ts";
import { KINDS } from "../../engines/catalog.ts";
import type { Kind } from "../../model/kinds.ts";
import { isTerminal } from "../../model/pod.ts";
import type { Run, RunObject, RunPod, RunReader } from "../../model/run.ts";
import { idOfNamed, kindOfNamed } from "../../runs/named-kind.ts";
import { ownerOf, readRun, slim } from "../../runs/read-run.ts";
import { runPodOf } from "../../runs/run-pod.ts";
import type { ClusterReader } from "../cluster-reader.ts";

export interface UnfinishedRun {
  kind: Kind;
  namespace: string;
  name: string;
  /** For a run with no object, its namespace and name. */
  uid: string;
  reader?: RunReader;
  /** Absent for a lone pod, and where the run's kind may not be listed. */
  object?: RunObject;
  pods: RunPod[];
  children: Run[];
}

/** By the UID of each run, and of each of its children. */
type Index = Map<string, UnfinishedRun>;

/** Lists each kind once, and the pods once, however many runs there are. */
export async function unfinishedRuns(cluster: ClusterReader, warnings: string[]): Promise<UnfinishedRun[]> {
  const kinds = KINDS.filter(({ podLabel }) => podLabel);
  const readers = new Map(await Promise.all(kinds.map(async (kind) => [kind, await kind.reader?.()] as const)));
  const index: Index = new Map();
  const list = async (kind: Kind, parent?: Kind): Promise<void> => {
    const reader = readers.get(kind);
    await cluster.list(kind.resource, { labelSelector: reader?.unfinished }, (object: RunObject) => {
      const { namespace = "", name = "", uid = "" } = object.metadata ?? {};
      const owner = parent && index.get(ownerOf(object, parent.name)?.uid ?? "");
      owner?.children.push(readRun(reader, object, { nowMs: cluster.api.serverTime }, warnings));
      if (owner) index.set(uid, owner);
      else if (!reader?.isFinished(object))
        index.set(uid, { kind, namespace, name, uid, reader, object: slim(object), pods: [], children: [] });
    });
    if (kind.child) await list(kind.child, kind);
  };
  const labelSelector = [...readers.values()].flatMap((reader) => reader?.unfinished ?? []).join();
  const roots = kinds.filter((kind) => !kinds.some(({ child }) => child === kind));
  const [pods] = await Promise.all([
    cluster.list(PODS, { labelSelector }, (pod: V1Pod) => runPodOf(pod, cluster)),
    ...roots.map((kind) => list(kind)),
  ]);
  for (const pod of pods) {
    const found = index.get(pod.snapshot.owner?.uid ?? "") ?? standIn(pod, cluster);
    if (!found) continue;
    const run = index.get(found.uid) ?? found;
    run.reader ??= readers.get(run.kind);
    run.pods.push(pod);
    index.set(run.uid, run);
  }
  return [...new Set(index.values())];
}

/** The run of a pod whose owner was not listed: the one that its labels name, an owner that may not be read, or itself. */
function standIn({ snapshot }: RunPod, { refusals }: ClusterReader): UnfinishedRun | undefined {
  const { namespace, run, declared } = snapshot;
  if (run && declared && !isTerminal(snapshot)) {
    const uid = `${namespace}/${idOfNamed(run)}`;
    return { kind: kindOfNamed(run), namespace, name: run.name, uid, pods: [], children: [] };
  }
  const ownerKind = KINDS.find(({ name, podLabel }) => podLabel && name === snapshot.owner?.kind);
  const kind = ownerKind ?? KINDS.find(({ resource }) => resource === PODS);
  if (!kind || isTerminal(snapshot) || (ownerKind && !refusals.has(ownerKind.resource.plural))) return undefined;
  const { name, uid } = (ownerKind && snapshot.owner) ?? snapshot;
  return { kind, namespace, name, uid, pods: [], children: [] };
}
