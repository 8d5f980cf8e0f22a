import { OBJECT_NAME } from "../base/names.ts";
import { readerFor } from "../engines/readers.ts";
import { type Kind, POD, type RunId } from "../model/kinds.ts";
import type { Reference, RunObject } from "../model/run.ts";
import { gatherEvidence } from "../runs/evidence.ts";
import { findReferents, fitsReference, kindReferredTo } from "../runs/references.ts";
import { keyOfRun } from "../runs/run-index.ts";
import { DEEPEST_REFERENCE } from "../runs/verdict.ts";
import { fillRun } from "./fill-run.ts";
import type { IndexFiller } from "./index-filler.ts";

/** Each takes a few lists. The rest are judged by their own status. */
const MOST_RUNS = 20;

type Placed = Reference & { namespace: string };

/**
 * Reads the objects that these runs' steps refer to, and those that they refer to in turn.
 * `hasUnfinished` says that the index holds every unfinished run with its pods, and will get their Events.
 */
export async function fillReferences(fill: IndexFiller, runs: RunId[], hasUnfinished: boolean): Promise<void> {
  const { index, cluster } = fill;
  const seen = new Set(runs.map(keyOfRun));
  const referencesIn = (id: RunId): Placed[] => {
    const object = index.object(id);
    if (!object || !readerFor(id.kind)?.mayRefer?.(object)) return [];
    const { steps } = gatherEvidence(index, id, cluster.api.serverTime).run;
    return steps.flatMap(({ reference }) => (reference ? { ...reference, namespace: id.namespace } : []));
  };
  const isMissing = (id: RunId): boolean => {
    const object = index.object(id);
    return !hasUnfinished || (!!object && !!readerFor(id.kind)?.isFinished(object));
  };
  for (let ids = runs, depth = 0; ids.length > 0 && depth < DEEPEST_REFERENCE; depth++) {
    const references = ids.flatMap(referencesIn);
    await Promise.all(
      [...Map.groupBy(references, kindReferredTo)].map(
        ([kind, group]) => kind && kind !== POD && fillObjects(fill, kind, group),
      ),
    );
    const found = new Map(
      references.flatMap((each) => findReferents(index, each.namespace, each)).map((id) => [keyOfRun(id), id]),
    );
    ids = [...found].flatMap(([key, id]) => (seen.has(key) ? [] : id));
    for (const key of found.keys()) seen.add(key);
    const fills = ids.filter(isMissing).slice(0, MOST_RUNS);
    await Promise.all(
      fills.map((id) =>
        id.kind === POD ? fill.events({ kind: POD.name, name: id.name, relevantOnly: true }) : fillRun(fill, id),
      ),
    );
  }
}

function fillObjects(fill: IndexFiller, kind: Kind, references: Placed[]): Promise<unknown> {
  const wanted = Map.groupBy(references, ({ namespace, name, generateName }) => `${namespace}/${name ?? generateName}`);
  const [{ namespace = "", name = "" } = {}] = references;
  if (wanted.size === 1 && fill.cluster.namespace && OBJECT_NAME.test(name))
    return fill.object({ kind, namespace, name });
  const isWanted = (object: RunObject): boolean => {
    const { namespace, name, generateName } = object.metadata ?? {};
    return [name, generateName].some((each) =>
      wanted.get(`${namespace}/${each}`)?.some((reference) => fitsReference(object, reference)),
    );
  };
  return fill.objects(kind, undefined, isWanted);
}
