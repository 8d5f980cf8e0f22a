import type { Config } from "../../proto/config.ts";
import type { Answer } from "../runs/answer.ts";
import { toExplanation } from "../runs/explanation.ts";
import type { Target } from "../runs/target.ts";
import type { Judgement } from "../runs/verdict.ts";
import { judge } from "../runs/verdict.ts";
import type { ClusterReader } from "./cluster-reader.ts";
import { fillReferences } from "./fill-references.ts";
import { fillDetails } from "./fill-run.ts";
import { findRun } from "./find-run.ts";
import { IndexFiller } from "./index-filler.ts";

/** Of the objects that a run refers to, these many get their logs and Events read. */
const MOST_FOLLOWED = 10;

/** Reads all that the API server holds about one run, and says what it means. */
export function explain(cluster: ClusterReader, target: Target, config: Config): Promise<Answer> {
  return explainWith(new IndexFiller(cluster), target, config);
}

export async function explainWith(fill: IndexFiller, target: Target, config: Config): Promise<Answer> {
  const { cluster } = fill;
  const { id, warnings } = await findRun(fill, target);
  const judgeNow = (): Judgement => judge(fill.index, id, config, cluster.api.serverTime);
  await fillReferences(fill, [judgeNow().evidence.id], false);
  const first = judgeNow();
  const troubled = first.followed.filter(({ cause }) => cause).slice(0, MOST_FOLLOWED);
  warnings.push(...(await Promise.all([first, ...troubled].map((each) => fillDetails(fill, each)))).flat());
  const answer = toExplanation(fill.index, id, judgeNow(), cluster.api.serverTime);
  return { ...answer, warnings: [...answer.warnings, ...warnings] };
}
