import type { CoreV1Event, V1OwnerReference } from "@kubernetes/client-node";
import { messageOf } from "../base/errors.ts";
import { clean } from "../base/text.ts";
import { msOf, timeOf } from "../base/time.ts";
import { stepsOfPods } from "../engines/pod-steps.ts";
import { readerFor } from "../engines/readers.ts";
import { podsOnly, statusUnreadable } from "../model/causes/run.ts";
import { CLAIM, type Kind, POD, type RunId } from "../model/kinds.ts";
import type { Run, RunContext, RunObject, RunPod } from "../model/run.ts";
import { stepsOfNamedRun } from "./named-run.ts";
import { type ReportedPod, reportedPods } from "./reported-pods.ts";
import { isOurs } from "./reports.ts";
import type { RunIndex } from "./run-index.ts";

/** All that the index holds on one run. */
export interface Evidence {
  id: RunId;
  /** Absent where the run's own object is deleted or may not be read. */
  uid?: string;
  createdMs?: number;
  run: Run;
  pods: RunPod[];
  /** Oldest first. */
  reports: ReportedPod[];
  /** For a run with no object, how many of its pods are gone with no sign of how they ended. */
  unseenPods?: number;
  /** What others than the agent say of the pods that had this name. */
  podEvents(name: string): CoreV1Event[];
  claimEvents(name: string): CoreV1Event[];
  /** Whether a pod that is gone is known to have succeeded. A report does not say. */
  hasSucceeded(report: ReportedPod): boolean;
  log: RunIndex["logEnd"];
  warnings: string[];
}

type Parts = Omit<Evidence, "id" | "podEvents" | "claimEvents" | "hasSucceeded" | "log" | "warnings">;

export function gatherEvidence(index: RunIndex, id: RunId, nowMs: number): Evidence {
  const warnings: string[] = [];
  const gather = id.kind.isDeclared ? ofNamedRun : id.kind === POD ? ofPod : ofObject;
  const parts = gather(index, id, nowMs, warnings);
  if (!parts.uid && !id.kind.isDeclared && index.cannotRead(id.kind.resource))
    parts.run.notes = [statusUnreadable(id.kind.name)];
  return {
    ...{ ...parts, id, warnings },
    podEvents: (name) => index.eventsOf(id.namespace, { kind: POD.name, name }).filter((event) => !isOurs(event)),
    claimEvents: (name) => index.eventsOf(id.namespace, { kind: CLAIM, name }),
    log: (pod, container) => index.logEnd(pod, container),
    hasSucceeded: ({ name, uid }) => !!index.usageOf(id.namespace, name).get(uid)?.succeeded,
  };
}

function ofObject(index: RunIndex, id: RunId, nowMs: number, warnings: string[]): Parts {
  const { kind, namespace, name } = id;
  const { child } = kind;
  const object = index.object(id);
  const uid = object?.metadata?.uid ?? latestUid(index, id);
  const namesakes = child ? index.ownedBy(id, child) : [];
  const children = namesakes.filter((each) => uid !== undefined && ownerOf(each, kind)?.uid === uid);
  const foreign = new Set(namesakes.map(({ metadata }) => metadata?.uid));
  for (const { metadata } of children) foreign.delete(metadata?.uid);
  const pods = index
    .podsOf(id)
    .filter(({ snapshot: { owner } }) =>
      child ? owner?.kind === child.name && !foreign.has(owner.uid) : uid !== undefined && owner?.uid === uid,
    );
  // A child's Events name its pods' findings, even where the child itself may not be read.
  const parts = child
    ? [...children.map(({ metadata }) => metadata), ...pods.map(({ snapshot }) => snapshot.owner)]
    : [];
  const distinct = new Map(parts.map((part) => [part?.uid, part]));
  const eventsAbout = (kind: Kind | undefined, about: { name?: string; uid?: string } | undefined): CoreV1Event[] =>
    index
      .eventsOf(namespace, { kind: kind?.name, name: about?.name })
      .filter(({ involvedObject }) => involvedObject.uid === about?.uid);
  const events = eventsAbout(kind, { name, uid });
  const context: RunContext = {
    ...{ pods: [], children: [], events: [], nowMs },
    isAbsent: (required) => index.isAbsent(namespace, required),
    peers: (share) => index.peers(kind, share),
    owned: (name) => index.ownedBy(id, { name }).filter((each) => ownerOf(each, kind)?.uid === uid),
    log(name, container) {
      const pod = index.podsOf({ kind: POD, namespace, name }).at(-1);
      if (!pod) return { tail: [] };
      return { tail: index.log(pod, container)?.tail ?? [], engineError: index.logEnd(pod, container)?.engineError };
    },
  };
  const childRuns = children.map((each) => readRun(child as Kind, each, context, warnings));
  const sources = {
    pods,
    kept: index.reportsOf(id).filter(({ owner }) => owner?.uid === uid),
    events: [...events, ...[...distinct.values()].flatMap((part) => eventsAbout(child, part))],
  };
  return {
    uid: object?.metadata?.uid,
    createdMs: msOf(object?.metadata?.creationTimestamp),
    run: readRun(kind, object, { ...context, pods, children: childRuns, events }, warnings),
    pods,
    reports: reportedPods(sources, index.absentPodState, nowMs),
  };
}

/** An earlier run of this name is another story. With no object to say which is meant, it is the latest. */
function latestUid(index: RunIndex, id: RunId): string | undefined {
  const { kind, namespace, name } = id;
  const traces = [
    ...index
      .eventsOf(namespace, { kind: kind.name, name })
      .map((event) => ({ uid: event.involvedObject.uid, atMs: timeOf(event) })),
    ...index.reportsOf(id).map(({ owner, timeMs }) => ({ uid: owner?.uid, atMs: timeMs })),
    ...(kind.child ? index.ownedBy(id, kind.child) : []).map((child) => ({
      uid: ownerOf(child, kind)?.uid,
      atMs: msOf(child.metadata?.creationTimestamp) ?? 0,
    })),
    ...index
      .podsOf(id)
      .map(({ snapshot, createdMs }) => ({ uid: kind.child ? "" : snapshot.owner?.uid, atMs: createdMs })),
  ];
  return traces.filter(({ uid }) => uid).sort((a, b) => b.atMs - a.atMs)[0]?.uid;
}

/** A pod's earlier namesakes are its step's earlier attempts, if they had the same owner. */
function ofPod(index: RunIndex, id: RunId, nowMs: number): Parts {
  const pods = index.podsOf(id).slice(-1);
  const [pod] = pods;
  const isOwn = (uid: string | undefined): boolean =>
    !pod || uid === pod.snapshot.uid || uid === pod.snapshot.owner?.uid;
  const sources = {
    pods,
    kept: index.reportsOf(id).filter(({ owner }) => isOwn(owner?.uid)),
    events: index
      .eventsOf(id.namespace, { kind: POD.name, name: id.name })
      .filter((event) => isOwn(event.involvedObject.uid)),
  };
  return {
    ...{ uid: pod?.snapshot.uid, createdMs: pod?.createdMs, pods },
    run: { steps: stepsOfPods(pods), isPartial: true },
    reports: reportedPods(sources, index.absentPodState, nowMs),
  };
}

function ofNamedRun(index: RunIndex, id: RunId, nowMs: number): Parts {
  const [pods, traces] = [index.podsOf(id), index.tracesOf(id)];
  const all = reportedPods({ pods, kept: [], events: traces.map(({ event }) => event) }, index.absentPodState, nowMs);
  const { steps, unknown } = stepsOfNamedRun(pods, traces, all);
  return {
    run: { steps, notes: [podsOnly(id.kind.name, unknown.size)], isPartial: true },
    pods,
    reports: all.filter(({ uid }) => !unknown.has(uid)),
    unseenPods: unknown.size,
  };
}

/** Where the object is absent, or its status is not what its engine would write, the pods speak for the run. */
function readRun(kind: Kind, object: RunObject | undefined, context: RunContext, warnings: string[]): Run {
  const reader = readerFor(kind);
  try {
    if (reader && object) return reader.read(object, context);
  } catch (error) {
    const { namespace, name } = object?.metadata ?? {};
    warnings.push(
      `the status of ${namespace}/${name} cannot be read, so its pods speak for it: ${clean(messageOf(error))}`,
    );
  }
  const { pods, children } = context;
  const steps = children.length > 0 ? children.flatMap((child) => child.steps) : stepsOfPods(pods, reader?.stepNameOf);
  return { phase: object && reader?.phaseOf?.(object), steps, isPartial: true };
}

export function ownerOf({ metadata }: RunObject, kind: Kind): V1OwnerReference | undefined {
  return metadata?.ownerReferences?.find((owner) => owner.kind === kind.name);
}
