import type { CoreV1Event, V1OwnerReference } from "@kubernetes/client-node";
import type { LogEnd } from "../../proto/log-end.ts";
import { EVENT_POD_ANNOTATION, USAGE_ANNOTATION } from "../../proto/names.ts";
import type { PodUsage } from "../../proto/usage.ts";
import { type Keep, type Kept, keepAsIs } from "../base/packed.ts";
import { PODS, type Resource } from "../base/resources.ts";
import { Table } from "../base/table.ts";
import { readerFor } from "../engines/readers.ts";
import { type Kind, namedRunId, POD, type RunId } from "../model/kinds.ts";
import type { LogExcerpt } from "../model/log/excerpt.ts";
import type { LatestOutput } from "../model/log/latest-output.ts";
import { toLogEnd } from "../model/log/log-end.ts";
import { parsePodUsage } from "../model/parse-usage.ts";
import type { Requirement, RunObject, RunPod } from "../model/run.ts";
import { specWriters } from "../model/spec-writers.ts";
import { type Trace, traceOf } from "./named-run.ts";
import { fromKeptReports, isOurs, isUsage, type ReportedState } from "./reports.ts";

/** The scheduler says these of a pod that was deleted in its queue. They would hide why it had been waiting. */
const POD_IS_GOING = /^skip schedule deleting pod|\bpods? "[^"]{1,253}" not found|\bpod \S{1,253} is being deleted/;

/** Names any object, such as an owner, whose kind need not be a run's. */
type Name = { kind?: string; name?: string };

/** Our reports on one pod, from an object that outlives the pod. */
export type KeptReport = ReportedState & { owner?: V1OwnerReference };

/**
 * All that has been read of the cluster, filed by the run that it belongs to. Adding an object again replaces it.
 * A verdict rests on this alone, so whoever fills it gets the same one.
 */
export class RunIndex {
  private readonly objects = new Table<RunId & { object: Kept<RunObject> }>();
  private readonly pods = new Table<Kept<RunPod>>();
  private readonly reports = new Table<KeptReport>();
  private readonly events = new Table<Kept<CoreV1Event>>();
  private readonly traces = new Table<Trace>();
  /** By resource, the `namespace/name` of all its objects. */
  private readonly names = new Map<string, Set<string>>();
  private readonly logs = new Map<string, LogExcerpt>();
  private readonly logEnds = new Map<string, LogEnd>();
  private readonly outputs = new Map<string, LatestOutput>();
  private readonly keep: Record<"object" | "pod" | "event", Keep>;

  /**
   * `unreadable` says by resource why it could not be read, so that a missing right never looks like an all-clear.
   * `newKeep` gives another way to hold the bulk, for an index of a whole cluster.
   */
  constructor(
    readonly unreadable: ReadonlyMap<string, { status: number; message: string }>,
    newKeep: () => Keep = () => keepAsIs,
  ) {
    this.keep = { object: newKeep(), pod: newKeep(), event: newKeep() };
  }

  addObject(kind: Kind, object: RunObject): void {
    const { namespace = "", name = "", uid = "", generateName, ownerReferences = [] } = object.metadata ?? {};
    const keys = [
      keyOfName(namespace, { kind: kind.name, name }),
      ...(generateName ? [`from ${keyOfName(namespace, { kind: kind.name, name: generateName })}`] : []),
      ...ownerReferences.map((owner) => `${kind.name} of ${keyOfName(namespace, owner)}`),
      ...(readerFor(kind)?.shares?.(object) ?? []).map((share) => `${kind.name} with ${share}`),
    ];
    this.objects.set(uid, keys, { kind, namespace, name, object: this.keep.object(slim(object)) });
  }

  addPod(pod: RunPod): void {
    const { namespace, name, uid, owner, parent, run } = pod.snapshot;
    const names = [{ kind: POD.name, name }, owner, parent, run && { kind: run.engine, name: run.name }];
    this.pods.set(uid, keysOf(namespace, names), this.keep.pod(pod));
  }

  /** Takes one of the objects that a kind's `reports` names. */
  addReports(object: RunObject): void {
    const { namespace = "", ownerReferences: [owner] = [] } = object.metadata ?? {};
    for (const report of fromKeptReports(object)) {
      const keys = keysOf(namespace, [owner, { kind: POD.name, name: report.pod }]);
      this.reports.set(report.uid, keys, { ...report, owner });
    }
  }

  addEvent(whole: CoreV1Event): void {
    if (whole.reason === "FailedScheduling" && POD_IS_GOING.test(whole.message ?? "")) return;
    const event = slim(whole);
    const { namespace = "", uid = "", annotations = {} } = event.metadata;
    const pod = isOurs(event) ? annotations[EVENT_POD_ANNOTATION] : undefined;
    this.events.set(
      uid,
      keysOf(namespace, [event.involvedObject, pod ? { kind: POD.name, name: pod } : undefined]),
      this.keep.event(event),
    );
    const trace = isOurs(event) && event.involvedObject.kind === POD.name ? traceOf(event) : undefined;
    if (trace) this.traces.set(uid, [keyOfRun(namedRunId(namespace, trace.run))], trace);
  }

  addOutput({ snapshot }: RunPod, output: LatestOutput): void {
    this.outputs.set(snapshot.uid, output);
  }

  addLog({ snapshot }: RunPod, container: string, log: LogExcerpt): void {
    this.logs.set(`${snapshot.uid}/${container}`, log);
  }

  setNames({ plural }: Resource, objects: RunObject[]): void {
    this.names.set(plural, new Set(objects.map(({ metadata }) => `${metadata?.namespace ?? ""}/${metadata?.name}`)));
  }

  isAbsent(namespace: string, { resource, name, isGlobal }: Requirement): boolean {
    return this.names.get(resource.plural)?.has(`${isGlobal ? "" : namespace}/${name}`) === false;
  }

  addLogEnd(podUid: string, container: string, end: LogEnd): void {
    this.logEnds.set(`${podUid}/${container}`, end);
  }

  cannotRead({ plural }: Resource): boolean {
    return this.unreadable.has(plural);
  }

  /** The state to give a pod that is not here. */
  get absentPodState(): "unknown" | "deleted" {
    return this.cannotRead(PODS) ? "unknown" : "deleted";
  }

  object(id: RunId): RunObject | undefined {
    return this.objects.get(keyOfRun(id)).at(-1)?.object();
  }

  /** The objects of this kind that name the run as an owner. */
  ownedBy(id: RunId, kind: Pick<Kind, "name">): RunObject[] {
    return this.objects.get(`${kind.name} of ${keyOfRun(id)}`).map(({ object }) => object());
  }

  /** The objects whose `generateName` is this name. */
  generatedFrom(id: RunId): RunObject[] {
    return this.objects.get(`from ${keyOfRun(id)}`).map(({ object }) => object());
  }

  peers(kind: Kind, share: string): RunObject[] {
    // Every run that waits reads them again.
    return this.objects.get(`${kind.name} with ${share}`).map((row) => {
      row.object = keepAsIs(row.object());
      return row.object();
    });
  }

  podsOf(id: RunId): RunPod[] {
    return this.pods.get(keyOfRun(id)).map((pod) => pod());
  }

  reportsOf(id: RunId): KeptReport[] {
    return this.reports.get(keyOfRun(id));
  }

  /** For a pod, these include our Events about it on its owner. */
  eventsOf(namespace: string, about: Name): CoreV1Event[] {
    return this.events.get(keyOfName(namespace, about)).map((event) => event());
  }

  /** What the pods of this name used, by their UID, from the Events that outlive them. */
  usageOf(namespace: string, name: string): Map<string | undefined, PodUsage | undefined> {
    const events = this.eventsOf(namespace, { kind: POD.name, name }).filter(isUsage);
    return new Map(
      events.map(({ involvedObject, metadata }) => [
        involvedObject.uid,
        parsePodUsage(metadata.annotations?.[USAGE_ANNOTATION]),
      ]),
    );
  }

  tracesOf(id: RunId): Trace[] {
    return this.traces.get(keyOfRun(id));
  }

  output({ snapshot }: RunPod): LatestOutput | undefined {
    return this.outputs.get(snapshot.uid);
  }

  log({ snapshot }: RunPod, container: string): LogExcerpt | undefined {
    return this.logs.get(`${snapshot.uid}/${container}`);
  }

  /** From the log if that has been read, and otherwise as the pod's agent has reported it. */
  logEnd(pod: RunPod, container: string): LogEnd | undefined {
    const { uid, containers } = pod.snapshot;
    const log = this.log(pod, container);
    if (log) return toLogEnd(log, containers.find(({ name }) => name === container)?.folders);
    const reported = this.podUsage(pod)?.containers.find(({ name }) => name === container)?.logEnd;
    return reported ?? this.logEnds.get(`${uid}/${container}`);
  }

  /** An agent that may not annotate the pod, or that was too late to, has left only its Event. */
  podUsage({ snapshot: { namespace, name, uid }, annotations }: RunPod): PodUsage | undefined {
    return parsePodUsage(annotations[USAGE_ANNOTATION]) ?? this.usageOf(namespace, name).get(uid);
  }

  /** One at a time, since all at once may not fit in memory. Those of other kinds are not even unpacked. */
  eachObject(isWanted: (kind: Kind) => unknown = () => true): IteratorObject<RunId & { object: RunObject }> {
    return Iterator.from(this.objects.all())
      .filter(({ kind }) => isWanted(kind))
      .map(({ object, ...id }) => ({ ...id, object: object() }));
  }

  eachPod(): IteratorObject<RunPod> {
    return Iterator.from(this.pods.all()).map((pod) => pod());
  }

  firstPod(): RunPod | undefined {
    return this.pods.all()[0]?.();
  }

  allObjects(): RunObject[] {
    return this.objects.all().map(({ object }) => object());
  }

  allTraces(): Trace[] {
    return this.traces.all();
  }
}

export function keyOfRun({ kind, namespace, name }: RunId): string {
  return keyOfName(namespace, { kind: kind.name, name });
}

export function keyOfName(namespace: string, { kind, name }: Name): string {
  return `${namespace}/${kind}/${name}`;
}

function keysOf(namespace: string, names: (Name | undefined)[]): string[] {
  return names.flatMap((name) => (name ? keyOfName(namespace, name) : []));
}

function slim<T extends RunObject>(object: T): T {
  return { ...object, metadata: { ...object.metadata, managedFields: specWriters(object.metadata?.managedFields) } };
}
