import { NoAnswerError, NotFoundError, UserError } from "../base/errors.ts";
import { clean } from "../base/text.ts";
import { msOf } from "../base/time.ts";
import { type Kind, namedRunId, POD, type RunId } from "../model/kinds.ts";
import type { RunObject } from "../model/run.ts";
import { keyOfRun } from "../runs/run-index.ts";
import { findKind, LATEST, parseTarget, type Target, targetFor } from "../runs/target.ts";
import type { ClusterReader } from "./cluster-reader.ts";
import type { IndexFiller } from "./index-filler.ts";

/** A run that is no part of another, as a list shows it. */
export interface ListedRun extends RunId {
  uid?: string;
  createdMs: number;
  /** When it was last written to. */
  changedMs: number;
  /** For a run that is known by its pods. */
  template?: string;
}

/** The runs of these kinds that have these labels, newest first. A step's pod is no run, but a lone pod is. */
export async function listRuns(
  cluster: ClusterReader,
  kinds: readonly Kind[],
  labelSelector?: string,
  /** Takes the pods too, if all of them are listed. */
  fill?: IndexFiller,
): Promise<ListedRun[]> {
  const isPart = ({ metadata }: RunObject): boolean =>
    kinds.some(({ name, podLabel }) => podLabel && metadata?.ownerReferences?.some(({ kind }) => kind === name));
  const list = (kind: Kind, keep: (object: RunObject) => ListedRun | undefined): Promise<ListedRun[]> =>
    kind === POD && fill && !labelSelector
      ? fill.allPods(keep)
      : cluster.list(kind.resource, { labelSelector, metadataOnly: kind !== POD }, keep);
  const lists = kinds.map((kind) =>
    list(kind, (object) => {
      const { namespace = "", name = "", uid, creationTimestamp, managedFields = [] } = object.metadata ?? {};
      if (isPart(object)) return undefined;
      const snapshot = kind === POD ? cluster.snapshotOf(object) : undefined;
      if (kind === POD && kinds.length > 1 && !snapshot) return undefined;
      const id = snapshot?.declared && snapshot.run ? namedRunId(namespace, snapshot.run) : { kind, namespace, name };
      const createdMs = msOf(creationTimestamp) ?? 0;
      const changedMs = Math.max(createdMs, ...managedFields.map(({ time }) => msOf(time) ?? 0));
      return { ...id, uid, createdMs, changedMs, template: snapshot?.names?.template };
    }),
  );
  const runs = (await Promise.all(lists)).flat().sort((a, b) => b.createdMs - a.createdMs);
  return [...Map.groupBy(runs, keyOfRun).values()].flatMap((pods) => pods.slice(0, 1));
}

/** Each run takes several lists of its own. */
const MOST_SELECTED = 50;

/** The runs that a label selector means. `words` may give a kind, `@latest`, or both. */
export async function selectTargets(cluster: ClusterReader, words: string[], labelSelector: string): Promise<Target[]> {
  const isLatest = !!words.at(-1)?.endsWith(LATEST);
  const isKind = words.length <= 1 && words.every((word) => findKind(word));
  if (!isLatest && !isKind) throw new UserError(`-l takes the place of names; give only a kind or ${LATEST} beside it`);
  const { kinds } = parseTarget(isLatest ? words : [...words, LATEST], cluster.engines);
  const runs = (await listRuns(cluster, kinds, labelSelector)).slice(0, isLatest ? 1 : undefined);
  if (runs.length > MOST_SELECTED)
    throw new UserError(
      `${runs.length} runs have these labels, and explain takes ${MOST_SELECTED}; try stuck -l, or ${LATEST}`,
    );
  if (runs.length > 0) return runs.map((run) => targetFor(run, cluster.engines));
  await cluster.checkNamespace();
  const [refusal] = cluster.refusals.values();
  if (refusal) throw new NoAnswerError(`no run that can be read has these labels: ${refusal.message}`);
  throw new NotFoundError(`no run in namespace "${cluster.namespace}" has the labels ${clean(labelSelector)}`);
}
