import { RUN_LABEL } from "../../../proto/history.ts";
import { SECOND } from "../../base/clock.ts";
import { formatDay, msOf } from "../../base/time.ts";
import { KINDS } from "../../engines/catalog.ts";
import { readerFor } from "../../engines/readers.ts";
import type { RunObject } from "../../model/run.ts";
import { type StepKey, stepKeyId } from "../../model/step-key.ts";
import { findGaps, summarizeGaps } from "../../runs/reach.ts";
import { keyOfName } from "../../runs/run-index.ts";
import { parseReference } from "../../runs/target.ts";
import { readPeriod, startOfPeriod } from "../../runs/template-totals.ts";
import { addTotals, type KeyedTotals, merge } from "../../sizing/totals.ts";
import type { ClusterReader } from "../cluster-reader.ts";
import { HistoryReader, withLabel } from "../history/history-reader.ts";
import type { StepPod } from "./step-pods.ts";

export interface HistoryReading {
  allTotals: Map<string, KeyedTotals>;
  /** The steps that the name means, by `stepKeyId`. */
  picked: Set<string>;
  /** By `stepKeyId`, in how many runs it succeeded, up to the number that is enough. */
  goodRuns: Map<string, number>;
  warnings: string[];
  /** Resolves to a test of whether one of these pods is in the totals already. */
  findRecorded(pods: StepPod[]): Promise<(pod: StepPod, key: StepKey) => boolean>;
}

/** Reads the totals of the templates' records. They are kept by day, and after a week by week. */
export async function readFromHistory(
  cluster: ClusterReader,
  name: string | undefined,
  sinceMs: number,
): Promise<HistoryReading> {
  const history = new HistoryReader(cluster);
  const allTotals = new Map<string, KeyedTotals>();
  const picked = new Set<string>();
  const goodRuns = new Map<string, number>();
  const recordedMs = new Map<string, number>();
  const bare = name && parseReference(name).name;
  const runs = bare ? await history.find(withLabel(RUN_LABEL, bare)) : [];
  const names = new Set([name, bare, ...runs.map(({ summary }) => summary.template)]);
  let earliestMs = sinceMs;
  const reach = await history.eachTemplate((namespace, summary, { steps, figures, days }) => {
    const lastDayMs = msOf(days.at(-1)?.day) ?? 0;
    for (const { step, template = summary.template, containers, goodRuns: ends = [] } of steps) {
      const key = { namespace, template, step };
      const good = ends.filter((seconds) => seconds * SECOND >= sinceMs).length;
      goodRuns.set(stepKeyId(key), (goodRuns.get(stepKeyId(key)) ?? 0) + good);
      if (containers.length > 0) recordedMs.set(stepKeyId(key), msOf(summary.recordedAt) ?? 0);
      if (name === undefined || [template, step, ...summary.aliases].some((each) => names.has(each)))
        picked.add(stepKeyId(key));
      for (const { name: container, periods } of containers) {
        const recent = periods
          .map((period) => readPeriod(period, figures))
          .filter(({ lastRunSeconds }) => lastRunSeconds * SECOND >= sinceMs);
        for (const { runs, lastRunSeconds } of picked.has(stepKeyId(key)) ? recent : [])
          if (runs > 1) earliestMs = Math.min(earliestMs, startOfPeriod(lastRunSeconds * SECOND, lastDayMs));
        if (recent.length > 0) addTotals(allTotals, { ...key, container, totals: recent.reduce(merge) });
      }
    }
  });
  const gaps = reach ? findGaps(reach, sinceMs, cluster.api.serverTime) : [];
  const warnings = [...history.warnings, ...summarizeGaps(gaps)];
  if (earliestMs < sinceMs) {
    const day = formatDay(earliestMs);
    warnings.push(`history keeps usage by whole days and weeks, so this counts runs from the start of ${day} (UTC)`);
  }
  return {
    ...{ allTotals, picked, goodRuns, warnings },
    async findRecorded(pods) {
      const unfinished = recordedMs.size > 0 ? await listUnfinished(cluster, pods) : new Set();
      return ({ namespace, parent, owner, seenMs }, key) =>
        seenMs <= (recordedMs.get(stepKeyId(key)) ?? -1) &&
        !unfinished.has(keyOfName(namespace, parent ?? owner ?? {}));
    },
  };
}

/** A step that has ended is in no record until its whole run has. */
async function listUnfinished(cluster: ClusterReader, pods: StepPod[]): Promise<Set<string>> {
  const owners = new Set(pods.map(({ parent, owner }) => (parent ?? owner)?.kind));
  const lists = KINDS.filter(({ name }) => owners.has(name)).map((kind) =>
    cluster.list(kind.resource, { labelSelector: readerFor(kind)?.unfinished }, (object: RunObject) => {
      const { namespace = "", name } = object.metadata ?? {};
      return readerFor(kind)?.isFinished(object) ? undefined : keyOfName(namespace, { kind: kind.name, name });
    }),
  );
  return new Set((await Promise.all(lists)).flat());
}
