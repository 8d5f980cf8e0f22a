import { NoAnswerError, NotFoundError } from "../../base/errors.ts";
import { startOfDay } from "../../base/time.ts";
import { buildReport } from "../../runs/report/build.ts";
import type { Report } from "../../runs/report/types.ts";
import type { ClusterReader } from "../cluster-reader.ts";
import { HistoryReader } from "./history-reader.ts";

/** It reads only TemplateRecords, so the pruning of runs' records changes nothing. */
export async function readReport(cluster: ClusterReader, by: Report["by"], sinceMs: number): Promise<Report> {
  const { namespace, api } = cluster;
  const history = new HistoryReader(cluster);
  const templates = await history.sumTemplates(startOfDay(sinceMs));
  if (templates.length > 0) return buildReport(templates, { namespace, by, sinceMs }, api.serverTime, history.warnings);
  // Without history, no runs would be a guess.
  await cluster.checkNamespace();
  const hint = namespace === undefined ? "try -n" : "check -n";
  if (history.warnings.length > 0) throw new NoAnswerError([...history.warnings, hint].join("; "));
  const place = namespace === undefined ? "any namespace" : `namespace ${namespace}`;
  throw new NotFoundError(`no history was found in ${place}; a report needs the recorder, and a run that has ended`);
}
