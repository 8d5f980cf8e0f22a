import type { CoreV1Event, V1Pod } from "@kubernetes/client-node";
import { COMPONENT, EVENT_POD_ANNOTATION } from "../../../proto/names.ts";
import { OBJECT_NAME } from "../../base/names.ts";
import { EVENTS, PODS } from "../../base/resources.ts";
import { msOf, timeOf } from "../../base/time.ts";
import { KINDS } from "../../engines/catalog.ts";
import type { Kind } from "../../model/kinds.ts";
import type { Run, RunObject, RunPod, RunReader } from "../../model/run.ts";
import type { RunEvidence } from "../../runs/match-steps.ts";
import { isOurs, ownerOf, RELEVANT_EVENTS, readRun, slim } from "../../runs/read-run.ts";
import { type ReportSources, reportedPods } from "../../runs/reported-pods.ts";
import { anyPodOf, runPodOf } from "../../runs/run-pod.ts";
import type { ClusterReader } from "../cluster-reader.ts";
import { succeededAmong } from "./step-usage.ts";

const LONGEST_LABEL = 63;
/** The API server reads all of a namespace's Events for each list, however narrow. */
const MOST_EVENT_LISTS = 3;

/** A run by its name. Its object is absent if it has been deleted, or may not be read. */
export interface Subject {
  kind: Kind;
  name: string;
  object?: RunObject;
  /** It is a `NamedRun`, which never had an object. */
  isNamedRun?: true;
}

export interface Gathered extends RunEvidence {
  subject: Subject;
  warnings: string[];
}

interface Parts extends ReportSources {
  children?: Run[];
}

/** Reads all that the API server holds about one run. */
export async function gather(cluster: ClusterReader, subject: Subject): Promise<Gathered> {
  const { kind, name, object } = subject;
  const warnings: string[] = [];
  const reader = await kind.reader?.();
  const [parts, peers] = await Promise.all([
    kind.resource === PODS ? partsOfPod(cluster, subject) : partsOfRun(cluster, subject, reader, warnings),
    object && reader?.needsPeers?.(object)
      ? cluster.list(kind.resource, { labelSelector: reader.unfinished }, slim<RunObject>)
      : [],
  ]);
  const { pods, children } = parts;
  const nowMs = cluster.api.serverTime;
  const events = parts.events.filter(({ involvedObject }) => involvedObject.uid === object?.metadata?.uid);
  const run = readRun(reader, object, { pods, children, events, peers, nowMs }, warnings);
  if (!object && cluster.refusals.has(kind.resource.plural)) {
    const summary = `the ${kind.name} cannot be read, so this verdict is only that of the pods and reports that are left.`;
    run.notes = [{ reason: "StatusUnreadable", summary }];
  }
  const absent = cluster.refusals.has(PODS.plural) ? "unknown" : "deleted";
  const reports = reportedPods({ ...parts, events: parts.events.filter(isOurs) }, absent, nowMs).filter(
    (report) => kind.resource !== PODS || report.name === name,
  );
  const [podEvents, succeeded] = await Promise.all([podEventsOf(cluster, run, pods), succeededAmong(cluster, reports)]);
  const createdMs = msOf(object?.metadata?.creationTimestamp);
  return { subject, run, createdMs, pods, reports, podEvents, succeeded, warnings };
}

async function partsOfRun(
  cluster: ClusterReader,
  { kind, name, object }: Subject,
  reader: RunReader | undefined,
  warnings: string[],
): Promise<Parts> {
  const { child, reports, podLabel } = kind;
  const labelSelector = (object && reader?.podSelector?.(object)) ?? labelled(podLabel, name);
  const [pods, results, childObjects, events, childEvents] = await Promise.all([
    podLabel ? cluster.list(PODS, { labelSelector }, (pod: V1Pod) => runPodOf(pod, cluster)) : [],
    reports
      ? cluster.list<RunObject>(reports.resource, { labelSelector: labelled(reports.label, name), metadataOnly: true })
      : [],
    child ? cluster.list<RunObject>(child.resource, { labelSelector }) : [],
    cluster.list<CoreV1Event>(EVENTS, {
      fieldSelector: `involvedObject.kind=${kind.name},involvedObject.name=${name}`,
    }),
    child
      ? cluster.list<CoreV1Event>(EVENTS, { fieldSelector: `source=${COMPONENT},involvedObject.kind=${child.name}` })
      : [],
  ]);
  const ownerUid = (each: RunObject): string | undefined =>
    ownerOf(each, kind.name)?.name === name ? ownerOf(each, kind.name)?.uid : undefined;
  // An earlier run of this name is another story. With no object to say which is meant, it is the latest.
  const traces = [
    ...events.map((event) => ({ uid: event.involvedObject.uid, atMs: timeOf(event) })),
    ...[...results, ...childObjects].map((each) => ({
      uid: ownerUid(each),
      atMs: msOf(each.metadata?.creationTimestamp) ?? 0,
    })),
    ...pods.map(({ snapshot: { owner }, createdMs }) => ({
      uid: owner?.kind === kind.name && owner.name === name ? owner.uid : undefined,
      atMs: createdMs,
    })),
  ];
  const uid = object?.metadata?.uid ?? traces.filter((trace) => trace.uid).sort((a, b) => b.atMs - a.atMs)[0]?.uid;
  const isOwn = (each: RunObject): boolean => uid !== undefined && ownerUid(each) === uid;
  const foreign = new Set(childObjects.filter((each) => !isOwn(each)).map(({ metadata }) => metadata?.uid));
  const ownPods = pods.filter(({ snapshot: { owner }, labels }) =>
    child
      ? owner?.kind === child.name && !foreign.has(owner.uid) && labels[podLabel ?? ""] === name
      : owner?.uid === uid && uid !== undefined,
  );
  const ownChildren = childObjects.filter(isOwn);
  const uids = new Set([
    uid,
    ...ownChildren.map(({ metadata }) => metadata?.uid),
    ...ownPods.map(({ snapshot }) => snapshot.owner?.uid),
  ]);
  const childReader = await child?.reader?.();
  return {
    pods: ownPods,
    results: results.filter(isOwn),
    events: [...events, ...childEvents].filter(({ involvedObject }) => uids.has(involvedObject.uid)),
    children: ownChildren.map((each) => readRun(childReader, each, { nowMs: cluster.api.serverTime }, warnings)),
  };
}

/** A pod's earlier namesakes are its step's earlier attempts, if they had the same owner. */
async function partsOfPod(cluster: ClusterReader, { name, object }: Subject): Promise<Parts> {
  const pod = object && anyPodOf(object as V1Pod, cluster);
  const stores = KINDS.flatMap((kind) => (!pod || kind.name === pod.snapshot.owner?.kind ? (kind.reports ?? []) : []));
  const [events, ...results] = await Promise.all([
    cluster.list(EVENTS, { fieldSelector: `source=${COMPONENT},${RELEVANT_EVENTS}` }, (event: CoreV1Event) =>
      event.metadata.annotations?.[EVENT_POD_ANNOTATION] === name ? event : undefined,
    ),
    ...stores.map(({ resource, label }) =>
      cluster.list<RunObject>(resource, { labelSelector: label, metadataOnly: true }),
    ),
  ]);
  const isOwn = (uid: string | undefined): boolean =>
    !pod || uid === pod.snapshot.uid || uid === pod.snapshot.owner?.uid;
  return {
    pods: pod ? [pod] : [],
    results: results.flat().filter(({ metadata }) => !pod || metadata?.ownerReferences?.some(({ uid }) => isOwn(uid))),
    events: events.filter(({ involvedObject }) => isOwn(involvedObject.uid)),
  };
}

/** The Events of the pods that have not started or have failed. A deleted pod's outlive it. */
export async function podEventsOf(
  cluster: ClusterReader,
  { steps }: Run,
  pods: RunPod[],
): Promise<Map<string, CoreV1Event[]>> {
  const names = new Set([
    ...pods.flatMap(({ snapshot }) =>
      snapshot.containers.some(({ state }) => state === "waiting") ? snapshot.name : [],
    ),
    ...steps.flatMap(({ phase, podName }) => (podName && (phase === "pending" || phase === "failed") ? podName : [])),
  ]);
  const all = `involvedObject.kind=Pod,${RELEVANT_EVENTS}`;
  const isPlain = [...names].every((name) => OBJECT_NAME.test(name));
  const selectors =
    names.size <= MOST_EVENT_LISTS && isPlain ? [...names].map((name) => `${all},involvedObject.name=${name}`) : [all];
  const keep = (event: CoreV1Event): CoreV1Event | undefined =>
    names.has(event.involvedObject.name ?? "") && !isOurs(event) ? slim(event) : undefined;
  // A pod that exits 0 when the kubelet evicts it succeeds, and only an Event may say so.
  const succeeded = new Set<string | undefined>([
    ...pods.flatMap(({ snapshot }) => (snapshot.phase === "Succeeded" ? snapshot.name : [])),
    ...steps.flatMap(({ phase, podName }) => (podName && phase === "succeeded" ? podName : [])),
  ]);
  const lists = await Promise.all([
    ...selectors.map((fieldSelector) => cluster.list(EVENTS, { fieldSelector }, keep)),
    succeeded.size > 0
      ? cluster.list(EVENTS, { fieldSelector: `${all},reason=Evicted` }, (event: CoreV1Event) =>
          succeeded.has(event.involvedObject.name) ? event : undefined,
        )
      : [],
  ]);
  return Map.groupBy(lists.flat(), ({ involvedObject }) => involvedObject.name ?? "");
}

/** A longer name cannot be a label's value, so all that have the label are listed. */
export function labelled(label: string | undefined, name: string): string | undefined {
  return label && (name.length > LONGEST_LABEL ? label : `${label}=${name}`);
}
