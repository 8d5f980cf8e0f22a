import type { Config } from "../../proto/config.ts";
import { NoAnswerError } from "../base/errors.ts";
import { keepPacked } from "../base/packed.ts";
import { PODS } from "../base/resources.ts";
import { KINDS } from "../engines/catalog.ts";
import type { Survey } from "../runs/answer.ts";
import { surveyRuns } from "../runs/survey.ts";
import type { ClusterReader } from "./cluster-reader.ts";
import { fillAllRuns } from "./fill-all-runs.ts";
import { IndexFiller } from "./index-filler.ts";
import { listRuns } from "./list-runs.ts";

export async function survey(cluster: ClusterReader, config: Config, labelSelector?: string): Promise<Survey> {
  const fill = new IndexFiller(cluster, undefined, keepPacked);
  const [selected] = await Promise.all([
    labelSelector ? listRuns(cluster, KINDS, labelSelector) : undefined,
    fillAllRuns(fill),
  ]);
  const answer = surveyRuns(fill.index, config, cluster.api.serverTime, selected);
  if (answer.unfinished === 0) await cluster.checkNamespace();
  const blind = cluster.refusals.get(PODS.plural);
  if (blind && answer.unfinished === 0) {
    const hint = cluster.namespace === undefined ? "; try -n" : "; check -n";
    throw new NoAnswerError(`neither pods nor runs can be listed: ${blind.message}${hint}`);
  }
  return { namespace: cluster.namespace, ...answer };
}
