import type { CoreV1Event, V1Pod } from "@kubernetes/client-node";
import { COMPONENT, EVENT_POD_ANNOTATION, EVENT_POD_UID_ANNOTATION } from "../../../proto/names.ts";
import type { Owner } from "../../../proto/snapshot.ts";
import { NoAnswerError, NotFoundError, UserError } from "../../base/errors.ts";
import { checkNamespaceName, OBJECT_NAME } from "../../base/names.ts";
import { PODS } from "../../base/resources.ts";
import { clean } from "../../base/text.ts";
import { KINDS, snapshotOf } from "../../engines/catalog.ts";
import { type Kind, POD } from "../../model/kinds.ts";
import type { RunObject } from "../../model/run.ts";
import { fromKeptReports } from "../../runs/reports.ts";
import { type PodName, type Selection, selector } from "../../runs/selection.ts";
import { parseReference } from "../../runs/target.ts";
import { ClusterReader, selectByLabel } from "../cluster-reader.ts";
import { HistoryReader } from "../history/history-reader.ts";

/** A pod that the API server knows or has a trace of. It has no node until it is scheduled. */
interface Trace extends PodName {
  node?: string;
}

export interface Placement {
  /** What to ask the agents for: the user's selection, with its kind and namespace spelled out. */
  selection: Selection;
  nodes: string[];
  warnings: string[];
  /** The nodes that its pods are on now. */
  current(): Promise<string[]>;
}

/** Finds the nodes that a run or a pod has been on, from its pods, the agents' reports, Events and history. */
export async function findNodes(api: ClusterReader["api"], given: Selection): Promise<Placement> {
  const { kinds, name, namespace } = targetOf(given, api.access.namespace);
  const cluster = new ClusterReader(api, namespace);
  const history = new HistoryReader(cluster);
  const select = (kind: Kind): Selection => ({
    workflow: given.pod === undefined ? undefined : given.workflow,
    pod: `${kind.name}/${name}`,
    namespace,
  });
  const among = (traces: Trace[], kind: Kind): Trace[] =>
    traces.filter((trace) => selector({ pod: select(kind).pod })?.(trace));
  const lists = [
    ...kinds.map((kind) => podsOf(cluster, kind, name)),
    ...remainsOf(cluster, kinds, name),
    recordsOf(history, kinds, name),
  ];
  let traces = (await Promise.all(lists)).flat();
  // No selector finds a pod by its UID, or a run whose pods lack the usual label.
  if (!kinds.some((kind) => among(traces, kind).length > 0)) traces = await cluster.list(PODS, {}, traceOfPod);
  const [kind, ...others] = kinds.filter((each) => among(traces, each).length > 0);
  if (!kind) await cluster.checkNamespace();
  if (!kind) throw missOf(cluster, name, history.warnings);
  const namesakes = others.filter((other) => other.resource !== PODS && other !== kind.child);
  return {
    selection: select(kind),
    nodes: nodesOf(among(traces, kind)),
    warnings: [
      ...[...cluster.refusals.values()].map(({ message }) => `nodes may be missing: ${message}`),
      ...namesakes.map((other) => `a ${other.name} has this name too; ask for ${other.name.toLowerCase()}/${name}`),
    ],
    current: async () => nodesOf(among(await podsOf(cluster, kind, name), kind)),
  };
}

function targetOf(given: Selection, usual: string = "default"): { kinds: Kind[]; name: string; namespace: string } {
  const { name, prefix, kind } = parseReference(given.pod ?? given.workflow ?? "");
  const namespace = (kind ? undefined : prefix) ?? given.namespace ?? usual;
  checkNamespaceName(namespace);
  if (namespace !== (given.namespace ?? namespace)) {
    throw new UserError(`two namespaces are given: "${namespace}" and "${clean(given.namespace ?? "")}"`);
  }
  if (!OBJECT_NAME.test(name)) throw new UserError(`"${clean(name)}" is not the name of a Kubernetes object`);
  const isMeant = (each: Kind): boolean => (kind ? each === kind : !!given.pod || each.resource !== PODS);
  const kinds = KINDS.filter((each) => isMeant(each) && (each.podLabel || each.resource === PODS));
  if (kinds.length === 0) throw new UserError(`a ${kind?.name} has no pods of its own; name one of its runs`);
  return { kinds, name, namespace };
}

function podsOf(cluster: ClusterReader, { podLabel }: Kind, name: string): Promise<Trace[]> {
  const narrow = podLabel
    ? { labelSelector: selectByLabel(podLabel, name) }
    : { fieldSelector: `metadata.name=${name}` };
  return cluster.list(PODS, narrow, traceOfPod);
}

/** What outlives a pod: our reports and Events, and the Events of its kubelet. */
function remainsOf(cluster: ClusterReader, kinds: Kind[], name: string): Promise<Trace[]>[] {
  const mayBePod = kinds.some(({ resource }) => resource === PODS);
  const stores = (mayBePod ? KINDS : kinds).flatMap(({ reports }) => reports ?? []);
  const queries = [{ source: COMPONENT }, ...(mayBePod ? [{ source: "kubelet", kind: POD.name, name }] : [])];
  return [
    ...stores.map(async ({ resource, label }) => {
      const labelSelector = mayBePod ? label : selectByLabel(label, name);
      return (await cluster.list(resource, { labelSelector, metadataOnly: true }, tracesOfReports)).flat();
    }),
    ...queries.map((query) => cluster.events(query, traceOfEvent)),
  ];
}

/** A run's record names the node of each step, for as long as history reaches. */
async function recordsOf(history: HistoryReader, kinds: Kind[], name: string): Promise<Trace[]> {
  const records = await history.findByRunOrPod(name);
  return records.flatMap(({ summary, record }) => {
    const { steps = [], history: earlier = [] } = history.readAnswer(record) ?? {};
    const owner = kinds.some((kind) => kind.name === summary.kind)
      ? ({ ...summary, apiVersion: "" } as Owner)
      : undefined;
    return [...steps, ...earlier].flatMap(({ pod }) =>
      pod ? { uid: pod.uid ?? "", name: pod.name, node: pod.node, owner } : [],
    );
  });
}

function traceOfPod(pod: V1Pod): Trace {
  const { uid = "", name } = pod.metadata ?? {};
  const { owner, parent } = snapshotOf(pod) ?? { owner: pod.metadata?.ownerReferences?.[0] };
  return { uid, name, owner, parent, node: pod.spec?.nodeName };
}

function tracesOfReports(object: RunObject): Trace[] {
  const owner = object.metadata?.ownerReferences?.[0];
  return fromKeptReports(object).map(({ uid, pod, node }) => ({ uid, name: pod, owner, node }));
}

/** Ours are about a pod, its owner or its owner's run, and each names the pod in annotations. */
function traceOfEvent({ metadata: { annotations = {} }, involvedObject, source }: CoreV1Event): Trace {
  const isPod = involvedObject.kind === "Pod";
  return {
    uid: (isPod ? involvedObject.uid : annotations[EVENT_POD_UID_ANNOTATION]) ?? "",
    name: isPod ? involvedObject.name : annotations[EVENT_POD_ANNOTATION],
    owner: isPod ? undefined : (involvedObject as Owner),
    node: source?.host,
  };
}

/** Anyone who may write an Event or an annotation chooses these names. */
function nodesOf(traces: Trace[]): string[] {
  return [...new Set(traces.flatMap(({ node }) => (node && OBJECT_NAME.test(node) ? node : [])))].sort();
}

function missOf({ refusals, namespace }: ClusterReader, name: string, warnings: string[]): UserError {
  const [refusal] = refusals.values();
  const way = "name its node with --node";
  if (refusal) return new NoAnswerError(`the nodes of "${name}" cannot be found: ${refusal.message}; ${way}`);
  return new NotFoundError(
    [
      `namespace "${namespace}" has no pod, report, Event or record of "${name}"; check -n, or ${way}`,
      ...warnings,
    ].join("; "),
  );
}
