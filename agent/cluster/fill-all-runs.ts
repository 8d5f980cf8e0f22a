import { PODS } from "../base/resources.ts";
import { KINDS } from "../engines/catalog.ts";
import { readerFor } from "../engines/readers.ts";
import { CLAIM, type Kind, POD, type RunId } from "../model/kinds.ts";
import { isOurs } from "../runs/reports.ts";
import { hasParent, unfinishedRuns } from "../runs/survey.ts";
import { fillReferences } from "./fill-references.ts";
import type { IndexFiller } from "./index-filler.ts";

/**
 * Lists each kind once, and the pods and Events once, however many runs there are. Of the finished runs it keeps
 * those with these UIDs. Resolves to the unfinished runs.
 */
export async function fillAllRuns(fill: IndexFiller, finished?: ReadonlySet<string | undefined>): Promise<RunId[]> {
  const { index } = fill;
  const fillKind = async (kind: Kind): Promise<void> => {
    const reader = readerFor(kind);
    await fill.objects(
      kind,
      finished ? undefined : reader?.unfinished,
      (object) => !reader?.isFinished(object) || finished?.has(object.metadata?.uid) || hasParent(index, kind, object),
    );
    if (kind.child) await fillKind(kind.child);
  };
  await Promise.all([
    fill.pods(finished ? undefined : KINDS.flatMap((kind) => readerFor(kind)?.unfinished ?? []).join()),
    fill.reports(KINDS),
    ...KINDS.filter((kind) => kind !== POD && !KINDS.some(({ child }) => child === kind)).map(fillKind),
  ]);
  const unfinished = unfinishedRuns(index);
  await fillReferences(fill, unfinished, true);
  if (!finished && unfinished.length === 0) return [];
  await Promise.all([
    finished ? fill.events({ relevantOnly: true }) : fillEvents(fill),
    fill.companions(index.eachObject()),
  ]);
  return unfinished;
}

/** Of a pod that is known to have started, only the agent's own are kept. */
function fillEvents(fill: IndexFiller): Promise<unknown> {
  const unstarted = fill.index
    .eachPod()
    .filter(
      ({ snapshot }) => snapshot.phase === "Pending" || snapshot.containers.some(({ state }) => state === "waiting"),
    );
  const readers = fill.index.eachObject((kind) => readerFor(kind)?.readsEvents);
  const wanted = new Set([
    ...readers.map(({ object }) => object.metadata?.uid),
    ...unstarted.map(({ snapshot }) => snapshot.uid),
  ]);
  const isBlind = fill.index.cannotRead(PODS);
  return fill.events(
    { relevantOnly: true },
    (event) => isBlind || isOurs(event) || event.involvedObject.kind === CLAIM || wanted.has(event.involvedObject.uid),
  );
}
