import type { Config } from "../../proto/config.ts";
import type { Answer } from "../runs/answer.ts";
import { toExplanation } from "../runs/explanation.ts";
import type { Target } from "../runs/target.ts";
import type { Judgement } from "../runs/verdict.ts";
import { judge } from "../runs/verdict.ts";
import type { ClusterReader } from "./cluster-reader.ts";
import { fillDetails } from "./fill-run.ts";
import { findRun } from "./find-run.ts";
import { IndexFiller } from "./index-filler.ts";

/** Reads all that the API server holds about one run, and says what it means. */
export async function explain(cluster: ClusterReader, target: Target, config: Config): Promise<Answer> {
  const fill = new IndexFiller(cluster);
  const { id, warnings } = await findRun(fill, target);
  const judgeNow = (): Judgement => judge(fill.index, id, config, cluster.api.serverTime);
  warnings.push(...(await fillDetails(fill, judgeNow())));
  const answer = toExplanation(fill.index, id, judgeNow());
  return { ...answer, warnings: [...answer.warnings, ...warnings] };
}
