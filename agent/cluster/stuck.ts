import type { Config } from "../../proto/config.ts";
import { NoAnswerError } from "../base/errors.ts";
import { keepPacked } from "../base/packed.ts";
import { PODS } from "../base/resources.ts";
import { plural } from "../base/text.ts";
import { timestampOf } from "../base/time.ts";
import { KINDS } from "../engines/catalog.ts";
import { readerFor } from "../engines/readers.ts";
import { TAIL_LINES } from "../model/log/excerpt.ts";
import type { IdleRun, Survey } from "../runs/answer.ts";
import { keyOfRun } from "../runs/run-index.ts";
import { surveyRuns } from "../runs/survey.ts";
import type { ClusterReader } from "./cluster-reader.ts";
import { fillAllRuns } from "./fill-all-runs.ts";
import { FixFitter } from "./fit-fixes.ts";
import { IndexFiller } from "./index-filler.ts";
import { listRuns } from "./list-runs.ts";
import { readLatestOutput } from "./logs/running-logs.ts";

/** Each is a call that the API server passes on to a kubelet. */
const MOST_LAST_LINES = 30;

export async function survey(cluster: ClusterReader, config: Config, labelSelector?: string): Promise<Survey> {
  const fill = new IndexFiller(cluster, undefined, keepPacked);
  const [selected, unfinished] = await Promise.all([
    labelSelector ? listRuns(cluster, KINDS, labelSelector) : undefined,
    fillAllRuns(fill),
  ]);
  const keys = selected && new Set(selected.map(keyOfRun));
  const asked = unfinished.filter((id) => keys?.has(keyOfRun(id)) ?? true);
  const answer = surveyRuns(fill.index, config, cluster.api.serverTime, asked);
  if (answer.unfinished === 0) await cluster.checkNamespace();
  const blind = cluster.refusals.get(PODS.plural);
  if (blind && answer.unfinished === 0) {
    const hint = cluster.namespace === undefined ? "; try -n" : "; check -n";
    throw new NoAnswerError(`neither pods nor runs can be listed: ${blind.message}${hint}`);
  }
  const [lined, runs] = await Promise.all([
    withLastLines(cluster, answer),
    new FixFitter(cluster).fitRuns(answer.runs),
  ]);
  return { namespace: cluster.namespace, ...lined, runs };
}

/** The agent sends no text of a log, so each line is read here, with the user's own rights. */
async function withLastLines({ api }: ClusterReader, answer: Survey): Promise<Survey> {
  const problems: string[] = [];
  const withLine = async (run: IdleRun, index: number): Promise<IdleRun> => {
    const { namespace, pod, container = "" } = run;
    if (index >= MOST_LAST_LINES) return run;
    const noise = readerFor({ name: run.kind })?.logNoise;
    const { output, problem } = await readLatestOutput(api, { namespace, pod, container }, TAIL_LINES, noise);
    if (problem) problems.push(problem);
    const time = timestampOf(output?.writtenMs);
    return output?.line && time ? { ...run, lastLine: { text: output.line, time } } : run;
  };
  const idle = await Promise.all(answer.idle.map(withLine));
  const [problem] = problems.sort();
  const lost = problem ? [`the last line of ${plural(problems.length, "idle step")} cannot be read: ${problem}`] : [];
  return { ...answer, idle, warnings: [...answer.warnings, ...lost] };
}
