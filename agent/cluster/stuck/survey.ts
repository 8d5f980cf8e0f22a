import type { CoreV1Event } from "@kubernetes/client-node";
import { NoAnswerError } from "../../base/errors.ts";
import { EVENTS, PODS } from "../../base/resources.ts";
import { msOf, timestampOf } from "../../base/time.ts";
import { parseConfig } from "../../config/load.ts";
import { KINDS } from "../../engines/catalog.ts";
import type { RunObject } from "../../model/run.ts";
import { assessRun } from "../../runs/assess-run.ts";
import { type CauseAnswer, causeAnswer } from "../../runs/json.ts";
import { partOf } from "../../runs/named-kind.ts";
import { isOurs, RELEVANT_EVENTS, readRun, slim } from "../../runs/read-run.ts";
import { reportedPods } from "../../runs/reported-pods.ts";
import type { ClusterReader } from "../cluster-reader.ts";
import { type UnfinishedRun, unfinishedRuns } from "./unfinished-runs.ts";

export interface BlockedRun {
  kind: string;
  namespace: string;
  name: string;
  /** The run of another engine that this object is a part of, as `ENGINE/RUN`. */
  partOf?: string;
  verdict: "stuck" | "waiting";
  since?: string;
  /** Absent where the cause is the whole run's. */
  step?: string;
  cause: CauseAnswer;
}

/** What `stuck --json` prints. */
export interface Survey {
  /** Absent for all namespaces. */
  namespace?: string;
  /** How many runs are unfinished, these included. */
  unfinished: number;
  /** Runs of one cause are adjacent. Stuck ones come first, and then those that have waited longest. */
  runs: BlockedRun[];
  warnings: string[];
}

export async function survey(cluster: ClusterReader): Promise<Survey> {
  const warnings: string[] = [];
  const stores = KINDS.flatMap(({ reports }) => reports ?? []);
  const [runs, ...results] = await Promise.all([
    unfinishedRuns(cluster, warnings),
    ...stores.map(({ resource, label }) =>
      cluster.list(resource, { labelSelector: label, metadataOnly: true }, slim<RunObject>),
    ),
  ]);
  const blind = cluster.refusals.get(PODS.plural);
  if (blind && runs.length === 0) {
    const hint = cluster.namespace === undefined ? "; try -n" : "";
    throw new NoAnswerError(`neither pods nor runs can be listed: ${blind.message}${hint}`);
  }
  const [eventsByUid, config] = await Promise.all([eventsOf(cluster, runs), parseConfig({})]);
  const resultsByUid = Map.groupBy(results.flat(), ({ metadata }) => metadata?.ownerReferences?.[0]?.uid);
  const objectsByKind = Map.groupBy(
    runs.filter(({ object }) => object),
    ({ kind }) => kind,
  );
  const peersByKind = new Map(
    [...objectsByKind].map(([kind, all]) => [kind, all.flatMap(({ object }) => object ?? [])]),
  );
  const nowMs = cluster.api.serverTime;
  const blocked = runs.flatMap(({ kind, namespace, name, uid, reader, object, pods, children }): BlockedRun[] => {
    const context = { pods, children, events: eventsByUid.get(uid), peers: peersByKind.get(kind), nowMs };
    const run = readRun(reader, object, context, warnings);
    const eventsOfPods = pods.map(({ snapshot }) => [snapshot.name, eventsByUid.get(snapshot.uid) ?? []] as const);
    const sources = {
      pods,
      results: resultsByUid.get(uid) ?? [],
      events: eventsOfPods.flatMap(([, events]) => events.filter(isOurs)),
    };
    const podEvents = new Map(eventsOfPods.map(([pod, events]) => [pod, events.filter((event) => !isOurs(event))]));
    const evidence = {
      run,
      createdMs: msOf(object?.metadata?.creationTimestamp),
      pods,
      reports: reportedPods(sources, "deleted", nowMs),
      podEvents,
    };
    const { verdict, sinceMs, cause, steps } = assessRun(evidence, config, nowMs);
    if (!cause || (verdict !== "stuck" && verdict !== "waiting")) return [];
    const step = steps.find((each) => each.cause === cause)?.step.name;
    const names = { kind: kind.name, namespace, name, partOf: KINDS.includes(kind) ? partOf(pods) : undefined };
    return [{ ...names, verdict, since: timestampOf(sinceMs), step, cause: causeAnswer(cause) }];
  });
  const refusals = [...cluster.refusals.values()].map(({ message }) => `runs or causes may be missing: ${message}`);
  return {
    namespace: cluster.namespace,
    unfinished: runs.length,
    runs: [...byCause(blocked).values()].flat(),
    warnings: [...refusals, ...warnings],
  };
}

export function byCause(runs: BlockedRun[]): Map<string, BlockedRun[]> {
  const order = (a: BlockedRun, b: BlockedRun): number =>
    Number(b.verdict === "stuck") - Number(a.verdict === "stuck") ||
    (Date.parse(a.since ?? "") || 0) - (Date.parse(b.since ?? "") || 0);
  return Map.groupBy(runs.toSorted(order), ({ cause }) => `${cause.reason}: ${cause.summary}`);
}

/** By the UID of their object. Of a pod that has started, only the agent's own are kept. */
async function eventsOf(
  cluster: ClusterReader,
  runs: UnfinishedRun[],
): Promise<Map<string | undefined, CoreV1Event[]>> {
  const pods = runs.flatMap((run) => run.pods.map(({ snapshot }) => snapshot));
  const unstarted = pods.filter(
    ({ phase, containers }) => phase === "Pending" || containers.some(({ state }) => state === "waiting"),
  );
  const wanted = new Set<string | undefined>(
    [...runs.filter(({ object }) => object), ...unstarted].map(({ uid }) => uid),
  );
  const keep = (event: CoreV1Event): CoreV1Event | undefined =>
    isOurs(event) || wanted.has(event.involvedObject.uid) ? slim(event) : undefined;
  const events = runs.length > 0 ? await cluster.list(EVENTS, { fieldSelector: RELEVANT_EVENTS }, keep) : [];
  return Map.groupBy(events, ({ involvedObject }) => involvedObject.uid);
}
