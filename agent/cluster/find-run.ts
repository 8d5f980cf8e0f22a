import { ANY_VALUE, type EngineDeclaration } from "../../proto/engines.ts";
import { COMPONENT } from "../../proto/names.ts";
import { NoAnswerError, NotFoundError, type UserError } from "../base/errors.ts";
import { OBJECT_NAME } from "../base/names.ts";
import { EVENTS, PODS } from "../base/resources.ts";
import { suggest } from "../base/suggest.ts";
import { quoted } from "../base/text.ts";
import { KINDS } from "../engines/catalog.ts";
import { isCause } from "../model/causes/cause.ts";
import { describeUnseen } from "../model/causes/run.ts";
import { namedRunId, POD, type RunId } from "../model/kinds.ts";
import type { RunObject } from "../model/run.ts";
import { type Evidence, gatherEvidence } from "../runs/evidence.ts";
import { type Member, namedRunsFitting } from "../runs/named-run.ts";
import { LATEST, type Target, targetFor } from "../runs/target.ts";
import { latestRunName } from "../runs/verdict.ts";
import { type ClusterReader, selectByLabel } from "./cluster-reader.ts";
import { fillRun } from "./fill-run.ts";
import type { IndexFiller } from "./index-filler.ts";
import { listRuns } from "./list-runs.ts";
import { readTemplates } from "./usage/read-templates.ts";

export interface Found {
  id: RunId;
  warnings: string[];
  /** It was found as the latest run of this template. */
  template?: string;
}

/** Finds the run that a name means, and fills the index with it. One that exists comes before what a deleted one has left. */
export async function findRun(fill: IndexFiller, target: Target): Promise<Found> {
  if (target.name === LATEST) return findLatest(fill, target);
  const ids = target.kinds.map((kind) => ({ kind, namespace: fill.cluster.namespace ?? "", name: target.name }));
  const exists = await Promise.all(ids.map((id) => fill.object(id)));
  const [id, ...namesakes] = ids.filter((_, place) => exists[place]);
  if (!id) return (await findNamedRun(fill, target)) ?? findRemains(fill, target, ids);
  await fillRun(fill, id);
  const others = namesakes.filter(({ kind }) => kind !== POD).map(({ kind }) => kind.name);
  const warnings = others.map((kind) => `a ${kind} has this name too; ask for ${kind.toLowerCase()}/${id.name}`);
  return { id, warnings: [...warnings, ...(await fillLatestRun(fill, id))] };
}

function evidenceFor({ index, cluster }: IndexFiller, id: RunId): Evidence {
  return gatherEvidence(index, id, cluster.api.serverTime);
}

async function findRemains(fill: IndexFiller, target: Target, ids: RunId[]): Promise<Found> {
  const runs = ids.filter(({ kind }) => !kind.starts);
  await Promise.all(runs.map((id) => fillRun(fill, id)));
  const id = runs.find((each) => {
    const { pods, reports, run } = evidenceFor(fill, each);
    return pods.length + reports.length + run.steps.length > 0;
  });
  return id ? { id, warnings: [] } : findLatestOfTemplate(fill, target);
}

async function findLatestOfTemplate(fill: IndexFiller, target: Target): Promise<Found> {
  const { cluster } = fill;
  const runs = await listRuns(cluster, target.kinds);
  const templates = runs.length > 0 ? (await readTemplates(cluster)).templates : undefined;
  const latest = runs.find(
    (run) => !run.kind.starts && [run.template, ...(templates?.originOf(run)?.aliases ?? [])].includes(target.name),
  );
  if (!latest || latest.name === target.name) throw await describeMiss(cluster, target, runs);
  return { ...(await findRun(fill, targetFor(latest, cluster.engines))), template: target.name };
}

/** Of all kinds, a schedule is left out: it is no run. */
async function findLatest(fill: IndexFiller, target: Target): Promise<Found> {
  const kinds = target.kinds.filter(({ starts }) => !starts || target.kinds.length === 1);
  const [latest] = await listRuns(fill.cluster, kinds);
  if (!latest) throw await describeMiss(fill.cluster, target);
  const unread = kinds.flatMap(({ resource }) => fill.cluster.refusals.get(resource.plural) ?? []);
  const { id, warnings } = await findRun(fill, targetFor(latest, fill.cluster.engines));
  return { id, warnings: [...warnings, ...unread.map(({ message }) => `a later run may be missing: ${message}`)] };
}

/** Resolves to warnings. */
async function fillLatestRun(fill: IndexFiller, id: RunId): Promise<string[]> {
  if (!id.kind.starts) return [];
  const { kind, label } = id.kind.starts;
  const options = { labelSelector: selectByLabel(label, id.name), metadataOnly: true };
  const runs = await fill.cluster.list<RunObject>(kind.resource, options);
  const schedule = evidenceFor(fill, id);
  const refusal = fill.cluster.refusals.get(kind.resource.plural);
  if (refusal) {
    const unlisted = `the runs of ${id.kind.name} "${id.name}" cannot be listed: ${refusal.message}`;
    // That it is not due says nothing of its latest run, and would read as an all-clear.
    if (!schedule.run.cause || isCause(schedule.run.cause, "NotDue")) throw new NoAnswerError(unlisted);
    return [unlisted];
  }
  const name = latestRunName(schedule, runs);
  if (name && (await fill.object({ ...id, kind, name }))) await fillRun(fill, { ...id, kind, name });
  return [];
}

/** Finds a run that only its pods' labels name. */
async function findNamedRun(fill: IndexFiller, target: Target): Promise<Found | undefined> {
  if (target.engines.length === 0) return undefined;
  await Promise.all([
    ...selectorsFor(target.engines).map((labelSelector) => fill.pods(labelSelector)),
    fill.events({ source: COMPONENT, kind: POD.name }),
  ]);
  const [members, ...others] = namedRunsFitting(target, [...fill.index.eachPod()], fill.index.allTraces());
  if (!members) return undefined;
  const named = namedRunId(fill.cluster.namespace ?? "", members[0].run);
  const id = (await findHost(fill, named, members)) ?? named;
  const { run, unseenPods } = evidenceFor(fill, id);
  if (unseenPods && run.steps.length === 0)
    throw new NotFoundError(
      `"${id.kind.name}/${id.name}" has no pod left, and ${describeUnseen(id.kind.name, unseenPods)}`,
    );
  const names = others.map(([{ run }]) => `${run.engine}/${run.name}`);
  return { id, warnings: names.length > 0 ? [`that name also fits ${quoted(names, 3)}`] : [] };
}

/** Selectors have no "or", so for several engines all pods are listed. */
function selectorsFor([engine, ...others]: readonly EngineDeclaration[]): string[] {
  if (!engine || others.length > 0) return [""];
  return engine.match.map((labels) =>
    Object.entries(labels)
      .map(([key, value]) => (value === ANY_VALUE ? key : `${key}=${value}`))
      .join(),
  );
}

/** Where one object of a known kind owns the whole run, its status says more than the pods can. */
async function findHost(fill: IndexFiller, named: RunId, members: Member[]): Promise<RunId | undefined> {
  const [owner, ...others] = members.flatMap(({ ownership }) => (ownership ? [ownership.owner] : []));
  const kind = KINDS.find(({ name, podLabel }) => podLabel && name === owner?.kind);
  if (!owner || !kind || others.some((other) => other?.uid !== owner.uid) || !OBJECT_NAME.test(owner.name))
    return undefined;
  const id = { ...named, kind, name: owner.name };
  await fill.object(id);
  if (fill.index.object(id)?.metadata?.uid !== owner.uid) return undefined;
  await fillRun(fill, id);
  return id;
}

/** What could not be read may well be there. */
async function describeMiss(
  cluster: ClusterReader,
  { kinds, engines, name }: Target,
  runs: RunId[] = [],
): Promise<UserError> {
  const { refusals, namespace } = cluster;
  await cluster.checkNamespace();
  const blind = refusals.get(PODS.plural) && refusals.get(EVENTS.plural);
  if (blind)
    return new NoAnswerError(
      `neither pods nor Events can be read in namespace "${namespace}": ${blind.message}; check -n`,
    );
  const resources = kinds.length > 0 ? kinds.map(({ resource }) => resource) : [PODS];
  const refused = resources.map(({ plural }) => refusals.get(plural));
  const fault = refused.every(Boolean) ? refused[0] : [...refusals.values()].find(({ status }) => status >= 500);
  if (fault) return new NoAnswerError(`the API server cannot say whether "${name}" exists: ${fault.message}`);
  const run = engines.length === 1 ? `${engines[0]?.name} run` : "run";
  const what = new Intl.ListFormat("en-GB", { type: "disjunction" }).format(kinds.map((kind) => kind.name)) || run;
  const unread = refusals.size > 0 ? ` (${[...refusals.keys()].sort().join(", ")} could not be read)` : "";
  if (name === LATEST)
    return new NotFoundError(`namespace "${namespace}" has no ${kinds.length > 1 ? "run" : what}${unread}`);
  const guess = suggest(
    name,
    runs.map((each) => each.name),
  );
  const hint = guess ? `did you mean ${guess}?` : "check -n";
  return new NotFoundError(`namespace "${namespace}" has no ${what} "${name}", and no report of one${unread}; ${hint}`);
}
