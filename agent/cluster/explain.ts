import type { Config } from "../../proto/config.ts";
import { NotFoundError } from "../base/errors.ts";
import { readerFor } from "../engines/readers.ts";
import { hasEnded } from "../model/run.ts";
import type { Answer } from "../runs/answer.ts";
import { toExplanation } from "../runs/explanation.ts";
import { hideValues } from "../runs/hide-values.ts";
import type { Target } from "../runs/target.ts";
import { type Judgement, judge } from "../runs/verdict.ts";
import type { ClusterReader } from "./cluster-reader.ts";
import { fillDetails } from "./fill-details.ts";
import { fillReferences } from "./fill-references.ts";
import { findRun } from "./find-run.ts";
import { FixFitter } from "./fit-fixes.ts";
import { EarlierRuns } from "./history/earlier-runs.ts";
import { HistoryReader } from "./history/history-reader.ts";
import { type LiveAnswer, recall } from "./history/recall.ts";
import { IndexFiller } from "./index-filler.ts";
import { withKeptLogs } from "./logs/kept-logs.ts";
import { fillLatestOutput } from "./logs/running-logs.ts";

/** Of the objects that a run refers to, these many get their logs and Events read. */
const MOST_FOLLOWED = 10;

/** Reads all that the API server holds about one run, and says what it means. */
export function explain(cluster: ClusterReader, target: Target, config: Config): Promise<Answer> {
  return explainWith(new IndexFiller(cluster), target, config);
}

export async function explainWith(fill: IndexFiller, target: Target, config: Config): Promise<Answer> {
  const earlier = new EarlierRuns(fill);
  const fitter = new FixFitter(fill.cluster);
  const answer = await findAnswer(fill, earlier, fitter, target, config);
  const [logged, compared, fit] = await Promise.all([
    withKeptLogs(fill.cluster, answer),
    earlier.compare(answer),
    fitter.forAnswer(answer),
  ]);
  const whole = fit({ ...logged, ...compared });
  if (!fill.cluster.redacts) return whole;
  return hideValues(whole, fill.index.allObjects(), readerFor({ name: (whole.latestRun ?? whole).kind }));
}

async function findAnswer(
  fill: IndexFiller,
  earlier: EarlierRuns,
  fitter: FixFitter,
  target: Target,
  config: Config,
): Promise<Answer> {
  const history = new HistoryReader(fill.cluster);
  const live = await explainLive(fill, earlier, fitter, target, config).catch((error) =>
    error instanceof NotFoundError ? error : Promise.reject(error),
  );
  const isMissing = live instanceof NotFoundError;
  const answer = await recall(history, target, isMissing ? undefined : live, fill.cluster.api.serverTime);
  if (!answer) throw new NotFoundError([isMissing ? live.message : [], history.warnings].flat().join("; "));
  return { ...answer, warnings: [...answer.warnings, ...history.warnings] };
}

async function explainLive(
  fill: IndexFiller,
  earlier: EarlierRuns,
  fitter: FixFitter,
  target: Target,
  config: Config,
): Promise<LiveAnswer> {
  const { cluster } = fill;
  const { id, warnings, template } = await findRun(fill, target);
  const judgeNow = (): Judgement => judge(fill.index, id, config, cluster.api.serverTime);
  await fillReferences(fill, [judgeNow().evidence.id], false);
  const first = judgeNow();
  earlier.prefetch(first.evidence, hasEnded(first));
  fitter.prefetch([...first.steps, ...first.history].flatMap(({ cause, findings }) => [cause, ...findings]));
  const troubled = first.followed.filter(({ cause }) => cause).slice(0, MOST_FOLLOWED);
  const details = [first, ...troubled].map((each) => fillDetails(fill, each));
  if (cluster.readsRunningLogs) details.push(fillLatestOutput(fill, first));
  warnings.push(...(await Promise.all(details)).flat());
  const judgement = judgeNow();
  const answer = toExplanation(fill.index, id, judgement, cluster.api.serverTime);
  return {
    answer: { ...answer, warnings: [...answer.warnings, ...warnings] },
    evidence: judgement.evidence,
    template,
    timesEveryStep: cluster.timesEveryStep,
  };
}
