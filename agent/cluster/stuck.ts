import type { Config } from "../../proto/config.ts";
import { NoAnswerError } from "../base/errors.ts";
import { PODS } from "../base/resources.ts";
import { KINDS } from "../engines/catalog.ts";
import { readerFor } from "../engines/readers.ts";
import type { Kind } from "../model/kinds.ts";
import { CLAIM, POD } from "../model/kinds.ts";
import type { Survey } from "../runs/answer.ts";
import { isOurs } from "../runs/reports.ts";
import { hasParent, surveyRuns, unfinishedRuns } from "../runs/survey.ts";
import type { ClusterReader } from "./cluster-reader.ts";
import { fillReferences } from "./fill-references.ts";
import { IndexFiller } from "./index-filler.ts";
import { listRuns } from "./list-runs.ts";

/** Lists each kind once, and the pods and Events once, however many runs there are. */
export async function survey(cluster: ClusterReader, config: Config, labelSelector?: string): Promise<Survey> {
  const fill = new IndexFiller(cluster);
  const { index } = fill;
  const fillKind = async (kind: Kind): Promise<void> => {
    const reader = readerFor(kind);
    await fill.objects(
      kind,
      reader?.unfinished,
      (object) => !reader?.isFinished(object) || hasParent(index, kind, object),
    );
    if (kind.child) await fillKind(kind.child);
  };
  const [selected] = await Promise.all([
    labelSelector ? listRuns(cluster, KINDS, labelSelector) : undefined,
    fill.pods(KINDS.flatMap((kind) => readerFor(kind)?.unfinished ?? []).join()),
    fill.reports(KINDS),
    ...KINDS.filter((kind) => kind !== POD && !KINDS.some(({ child }) => child === kind)).map(fillKind),
  ]);
  const unfinished = unfinishedRuns(index);
  await fillReferences(fill, unfinished, true);
  if (unfinished.length > 0) await Promise.all([fillEvents(fill), fill.companions(index.all().objects)]);
  const answer = surveyRuns(index, config, cluster.api.serverTime, selected);
  if (answer.unfinished === 0) await cluster.checkNamespace();
  const blind = cluster.refusals.get(PODS.plural);
  if (blind && answer.unfinished === 0) {
    const hint = cluster.namespace === undefined ? "; try -n" : "; check -n";
    throw new NoAnswerError(`neither pods nor runs can be listed: ${blind.message}${hint}`);
  }
  return { namespace: cluster.namespace, ...answer };
}

/** Of a pod that is known to have started, only the agent's own are kept. */
function fillEvents(fill: IndexFiller): Promise<unknown> {
  const { objects, pods } = fill.index.all();
  const unstarted = pods.filter(
    ({ snapshot }) => snapshot.phase === "Pending" || snapshot.containers.some(({ state }) => state === "waiting"),
  );
  const wanted = new Set([
    ...objects.map(({ object }) => object.metadata?.uid),
    ...unstarted.map(({ snapshot }) => snapshot.uid),
  ]);
  const isBlind = fill.index.cannotRead(PODS);
  return fill.events(
    { relevantOnly: true },
    (event) => isBlind || isOurs(event) || event.involvedObject.kind === CLAIM || wanted.has(event.involvedObject.uid),
  );
}
