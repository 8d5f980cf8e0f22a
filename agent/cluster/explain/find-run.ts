import { SECOND } from "../../base/clock.ts";
import { NoAnswerError, NotFoundError, type UserError } from "../../base/errors.ts";
import { EVENTS, PODS } from "../../base/resources.ts";
import { msOf } from "../../base/time.ts";
import { isTerminal } from "../../model/pod.ts";
import type { RunObject } from "../../model/run.ts";
import { ownerOf } from "../../runs/read-run.ts";
import type { Target } from "../../runs/target.ts";
import type { ClusterReader } from "../cluster-reader.ts";
import { type Gathered, gather, labelled, type Subject } from "./gather.ts";
import { findNamedRun } from "./named-run.ts";

export interface Found extends Gathered {
  /** What was asked for. For a schedule, `subject` is its latest run. */
  asked: Subject;
}

/** Finds the run that a name means. One that exists comes before whatever a deleted one has left. */
export async function findRun(cluster: ClusterReader, target: Target): Promise<Found> {
  const { kinds, name } = target;
  const subjects = await Promise.all(
    kinds.map(async (kind) => ({ kind, name, object: await cluster.get<RunObject>(kind.resource, name) })),
  );
  const [asked, ...namesakes] = subjects.filter(({ object }) => object);
  if (!asked) {
    const named = await findNamedRun(cluster, target);
    return named ? { ...named, asked: named.subject } : remainsOf(cluster, target, subjects);
  }
  const gathered = await gather(cluster, asked);
  const found = { ...(asked.kind.starts ? await latestRunOf(cluster, gathered) : gathered), asked };
  const others = namesakes.filter(({ kind }) => kind.resource !== PODS).map(({ kind }) => kind.name);
  found.warnings.push(...others.map((kind) => `a ${kind} has this name too; ask for ${kind.toLowerCase()}/${name}`));
  return found;
}

async function remainsOf(cluster: ClusterReader, target: Target, subjects: Subject[]): Promise<Found> {
  const all = await Promise.all(subjects.filter(({ kind }) => !kind.starts).map((subject) => gather(cluster, subject)));
  const found = all.find(({ pods, reports, run }) => pods.length + reports.length + run.steps.length > 0);
  if (found) return { ...found, asked: found.subject };
  throw missOf(cluster, target);
}

/** A schedule is as its latest run is, unless that has ended and the next cannot start. */
async function latestRunOf(cluster: ClusterReader, schedule: Gathered): Promise<Gathered> {
  const { kind, name, object } = schedule.subject;
  if (!kind.starts) return schedule;
  const { resource } = kind.starts.kind;
  const runs = await cluster.list<RunObject>(resource, {
    labelSelector: labelled(kind.starts.label, name),
    metadataOnly: true,
  });
  const refusal = cluster.refusals.get(resource.plural);
  const { cause } = schedule.run;
  if (refusal) {
    const unlisted = `the runs of ${kind.name} "${name}" cannot be listed: ${refusal.message}`;
    // That it is not due says nothing of its latest run, and would read as an all-clear.
    if (!cause || cause.reason === "NotDue") throw new NoAnswerError(unlisted);
    return { ...schedule, warnings: [...schedule.warnings, unlisted] };
  }
  const createdMs = ({ metadata }: RunObject): number => msOf(metadata?.creationTimestamp) ?? 0;
  const [latest] = runs
    .filter((run) => ownerOf(run, kind.name)?.uid === object?.metadata?.uid)
    .sort((a, b) => createdMs(b) - createdMs(a));
  // A history limit of 0 deletes a run that succeeds, and can leave an older one that failed.
  if (!latest?.metadata?.name || createdMs(latest) < (schedule.run.startedMs ?? 0) - SECOND) return schedule;
  const subject = { kind: kind.starts.kind, name: latest.metadata.name };
  const gathered = await gather(cluster, { ...subject, object: await cluster.get<RunObject>(resource, subject.name) });
  if (cause?.isStuck && gathered.run.phase !== "active" && gathered.pods.every(({ snapshot }) => isTerminal(snapshot)))
    return schedule;
  if (!cause || cause.reason === "NotDue") return gathered;
  return { ...gathered, run: { ...gathered.run, notes: [...(gathered.run.notes ?? []), cause] } };
}

/** What could not be read may well be there. */
function missOf({ refusals, namespace }: ClusterReader, { kinds, engines, name }: Target): UserError {
  const blind = refusals.get(PODS.plural) && refusals.get(EVENTS.plural);
  if (blind)
    return new NoAnswerError(`neither pods nor Events can be read in namespace "${namespace}": ${blind.message}`);
  const resources = kinds.length > 0 ? kinds.map(({ resource }) => resource) : [PODS];
  const refused = resources.map(({ plural }) => refusals.get(plural));
  const fault = refused.every(Boolean) ? refused[0] : [...refusals.values()].find(({ status }) => status >= 500);
  if (fault) return new NoAnswerError(`the API server cannot say whether "${name}" exists: ${fault.message}`);
  const run = engines.length === 1 ? `${engines[0]?.name} run` : "run";
  const what =
    kinds
      .map((kind) => kind.name)
      .join(", ")
      .replace(/, (\w+)$/, " or $1") || run;
  const unread = refusals.size > 0 ? ` (${[...refusals.keys()].sort().join(", ")} could not be read)` : "";
  return new NotFoundError(
    `namespace "${namespace}" has no ${what} "${name}", and no report of one${unread}; check -n`,
  );
}
