import type { CoreV1Event, V1Pod } from "@kubernetes/client-node";
import { ANY_VALUE, type EngineDeclaration, type NamedRun } from "../../../proto/engines.ts";
import { COMPONENT } from "../../../proto/names.ts";
import { NotFoundError } from "../../base/errors.ts";
import { OBJECT_NAME } from "../../base/names.ts";
import { EVENTS, PODS } from "../../base/resources.ts";
import { plural, quoted } from "../../base/text.ts";
import { KINDS } from "../../engines/catalog.ts";
import { isRunNamed } from "../../engines/declared/run-name.ts";
import type { Cause, RunObject, RunPod } from "../../model/run.ts";
import { idOfNamed, kindOfNamed } from "../../runs/named-kind.ts";
import { stepsOfNamedRun, type Trace, traceOf } from "../../runs/named-steps.ts";
import { slim } from "../../runs/read-run.ts";
import { reportedPods } from "../../runs/reported-pods.ts";
import { runPodOf } from "../../runs/run-pod.ts";
import type { Target } from "../../runs/target.ts";
import type { ClusterReader } from "../cluster-reader.ts";
import { type Gathered, gather, podEventsOf } from "./gather.ts";

interface Member {
  run: NamedRun;
  atMs: number;
  pod?: RunPod;
  trace?: Trace;
}

/** Finds a run that only its pods' labels name. Where the words fit several, as a template's name does, it is the latest. */
export async function findNamedRun(cluster: ClusterReader, target: Target): Promise<Gathered | undefined> {
  if (target.engines.length === 0) return undefined;
  const isMeant = (run: NamedRun, template: string | undefined): boolean =>
    target.engines.some(({ name }) => name === run.engine) &&
    (isRunNamed(run, target.name) || (template === target.name && template !== run.engine));
  const ofPod = (object: V1Pod): Member | undefined => {
    const pod = runPodOf(object, cluster);
    return pod?.snapshot.run && { run: pod.snapshot.run, atMs: pod.createdMs, pod };
  };
  const ofEvent = (event: CoreV1Event): Member | undefined => {
    const trace = traceOf(slim(event));
    return trace && { run: trace.run, atMs: trace.beganMs, trace };
  };
  const lists = await Promise.all([
    ...selectorsOf(target.engines).map((labelSelector) => cluster.list(PODS, { labelSelector }, ofPod)),
    cluster.list(EVENTS, { fieldSelector: `source=${COMPONENT},involvedObject.kind=Pod` }, ofEvent),
  ]);
  const newestFirst = lists.flat().sort((a, b) => b.atMs - a.atMs);
  const runs = [...Map.groupBy(newestFirst, ({ run }) => idOfNamed(run)).values()].filter((members) =>
    members.some(({ run, pod, trace }) => isMeant(run, pod?.snapshot.names?.template ?? trace?.usage?.template)),
  );
  const members = runs.find(([first]) => first?.run.name === target.name) ?? runs[0];
  if (!members?.[0]) return undefined;
  const gathered = (await gatherHost(cluster, members)) ?? (await gatherPods(cluster, members[0].run, members));
  const others = runs.flatMap(([first]) => (first && first !== members[0] ? idOfNamed(first.run) : []));
  if (others.length > 0) gathered.warnings.push(`that name also fits ${quoted(others, 3)}`);
  return gathered;
}

/** Selectors have no "or", so for several engines all pods are listed. */
function selectorsOf([engine, ...others]: readonly EngineDeclaration[]): string[] {
  if (!engine || others.length > 0) return [""];
  return engine.match.map((labels) =>
    Object.entries(labels)
      .map(([key, value]) => (value === ANY_VALUE ? key : `${key}=${value}`))
      .join(),
  );
}

/** Where one object of a known kind owns the whole run, its status says more than the pods can. */
async function gatherHost(cluster: ClusterReader, members: Member[]): Promise<Gathered | undefined> {
  const owners = members.flatMap(({ pod, trace }) =>
    pod ? [pod.snapshot.owner] : trace?.usage ? [trace.usage.owner] : [],
  );
  const [owner] = owners;
  const kind = KINDS.find(({ name, podLabel }) => podLabel && name === owner?.kind);
  if (!owner || !kind || owners.some((other) => other?.uid !== owner.uid) || !OBJECT_NAME.test(owner.name))
    return undefined;
  const object = await cluster.get<RunObject>(kind.resource, owner.name);
  return object?.metadata?.uid === owner.uid ? gather(cluster, { kind, name: owner.name, object }) : undefined;
}

async function gatherPods(cluster: ClusterReader, named: NamedRun, members: Member[]): Promise<Gathered> {
  const pods = [...new Map(members.flatMap(({ pod }) => (pod ? [[pod.snapshot.uid, pod] as const] : []))).values()];
  const traces = members.flatMap(({ trace }) => trace ?? []);
  const absent = cluster.refusals.has(PODS.plural) ? "unknown" : "deleted";
  const events = traces.flatMap(({ event, usage }) => (usage ? [] : event));
  const all = reportedPods({ pods, results: [], events }, absent, cluster.api.serverTime);
  const { steps, unknown } = stepsOfNamedRun(pods, traces, all);
  const silence = `only ${named.engine} knows the outcome of ${plural(unknown.size, "pod")} that can no longer be seen`;
  if (steps.length === 0) throw new NotFoundError(`"${idOfNamed(named)}" has no pod left, and ${silence}`);
  const summary = `${named.engine} keeps the run's own state, so this verdict is that of its pods${unknown.size > 0 ? `; ${silence}` : ""}.`;
  const notes: Cause[] = [{ reason: "PodsOnly", summary }];
  const run = { steps, notes, isPartial: true };
  return {
    subject: { kind: kindOfNamed(named), name: named.name, isNamedRun: true },
    run,
    pods,
    reports: all.filter(({ uid }) => !unknown.has(uid)),
    podEvents: await podEventsOf(cluster, run, pods),
    warnings: [],
  };
}
