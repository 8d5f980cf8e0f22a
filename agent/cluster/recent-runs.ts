import type { Config } from "../../proto/config.ts";
import { FINISHED_LABEL, OPEN_LABEL, VERDICT_LABEL } from "../../proto/history.ts";
import { MINUTE, SECOND } from "../base/clock.ts";
import { NoAnswerError, NotFoundError } from "../base/errors.ts";
import { keepPacked } from "../base/packed.ts";
import { PODS } from "../base/resources.ts";
import { clean } from "../base/text.ts";
import { formatTime, msOf } from "../base/time.ts";
import { KINDS } from "../engines/catalog.ts";
import { hasEnded } from "../model/run.ts";
import type { RunList, RunRow } from "../runs/answer.ts";
import { gatherEvidence } from "../runs/evidence.ts";
import { toExplanation } from "../runs/explanation.ts";
import { describeGap, findGaps } from "../runs/reach.ts";
import { keyOfName, keyOfRun } from "../runs/run-index.ts";
import { summarize } from "../runs/run-record.ts";
import { Templates } from "../runs/templates.ts";
import { judge } from "../runs/verdict.ts";
import type { ClusterReader } from "./cluster-reader.ts";
import { fillAllRuns } from "./fill-all-runs.ts";
import { fillRun } from "./fill-run.ts";
import { HistoryReader, type NamedRuns, type Recorded, withLabel } from "./history/history-reader.ts";
import { IndexFiller } from "./index-filler.ts";
import { type ListedRun, listRuns } from "./list-runs.ts";

export const MOST_RUNS = 30;
/** For more runs than this, listing the whole namespace takes fewer calls. */
const MOST_READ_SINGLY = 8;

/** An engine's last write to a run comes this soon after the end that it gives. */
const LAST_WRITE_MS = 2 * SECOND;

export interface RunQuery {
  template?: string;
  sinceMs?: number;
  failedOnly: boolean;
  /** Records have none of their runs' labels, so this finds only runs that still exist. */
  labelSelector?: string;
}

/** The recorded runs, and those that still exist and have no record. */
export async function listRecentRuns(cluster: ClusterReader, config: Config, query: RunQuery): Promise<RunList> {
  const { template, sinceMs, failedOnly, labelSelector } = query;
  const history = new HistoryReader(cluster);
  const named = template ? await history.resolveName(template) : undefined;
  const fill = new IndexFiller(cluster, undefined, keepPacked);
  const listing = listRuns(cluster, RUN_KINDS, labelSelector, fill);
  const recording = labelSelector
    ? listing.then((listed) => findRecordsOfListed(history, named, query, listed))
    : findRecorded(history, named, query);
  const [recorded, reach, listed] = await Promise.all([
    recording,
    history.reach(
      named && recording.then((all) => [...named.templates, ...all.map(({ summary }) => summary.template)]),
    ),
    listing,
    labelSelector && fill.allPods(() => undefined),
  ]);
  const nowMs = cluster.api.serverTime;
  const recordedUntil = new Map(
    recorded
      .map((each) => [keyOf(toRow(each)), msOf(each.summary.finishedAt) ?? 0] as const)
      .sort(([, a], [, b]) => a - b),
  );
  const leastMs = Math.max(sinceMs ?? 0, labelSelector ? 0 : (msOf(reach?.checkedAt) ?? 0) - MINUTE);
  // A manual retry writes to the run again, long after its record.
  const isUnrecorded = (run: ListedRun): boolean =>
    run.changedMs >= leastMs &&
    (recordedUntil.get(keyOfRun(run)) ?? 0) < Math.max(run.createdMs, run.changedMs - LAST_WRITE_MS);
  const most = sinceMs === undefined && !failedOnly && !template ? MOST_RUNS + 1 : Infinity;
  const judged = await judgeUnrecorded(fill, config, listed, isUnrecorded, most, template);
  const live = judged.filter((row) => (msOf(row.finishedAt) ?? Infinity) > (recordedUntil.get(keyOf(row)) ?? 0));
  // A run with no object is recorded between its pods, too.
  const liveKeys = new Set(live.map(keyOf));
  const isDraft = (each: Recorded): boolean =>
    each.record.metadata.labels?.[OPEN_LABEL] === "true" && liveKeys.has(keyOf(toRow(each)));
  const rows = [...live, ...recorded.filter((each) => !isDraft(each)).map(toRow)]
    .filter(({ verdict }) => !failedOnly || verdict === "failed")
    .filter(({ finishedAt }) => (msOf(finishedAt) ?? nowMs) >= Math.min(sinceMs ?? 0, nowMs))
    .sort((a, b) => (msOf(b.finishedAt) ?? nowMs) - (msOf(a.finishedAt) ?? nowMs) || startOf(b) - startOf(a));
  if (rows.length === 0) await checkBlind(cluster, history);
  if (template && named && !labelSelector && rows.length + judged.length === 0 && !(await isKnown(history, named)))
    throw new NotFoundError(
      [`no run of a template or schedule "${clean(template)}" is known; check -n`, ...history.warnings].join("; "),
    );

  const runs = rows.slice(0, sinceMs === undefined ? MOST_RUNS : undefined);
  const more = runs.length < rows.length;
  const fromMs = sinceMs ?? (more ? (msOf(runs.at(-1)?.finishedAt) ?? 0) : 0);
  // Gaps are kept as long as totals are, which can be longer than any record.
  const gaps = reach && !labelSelector ? findGaps(reach, Math.max(fromMs, msOf(reach.failuresSince) ?? 0), nowMs) : [];
  return {
    ...{ namespace: cluster.namespace, labelSelector, runs, more },
    history: labelSelector
      ? undefined
      : reach && { since: failedOnly ? reach.failuresSince : reach.completeSince, gaps },
    warnings: [
      ...[...cluster.refusals.values()].map(({ message }) => `runs may be missing: ${message}`),
      ...history.warnings,
      ...gaps.slice(-3).map(describeGap),
    ],
  };
}

const RUN_KINDS = KINDS.filter(({ starts }) => !starts);

function toRow({ summary: { version: _, uid: __, aliases: ___, ...summary }, record }: Recorded): RunRow {
  return { namespace: record.metadata.namespace, ...summary };
}

function keyOf({ namespace, kind, name }: RunRow): string {
  return keyOfName(namespace, { kind, name });
}

function startOf({ startedAt }: RunRow): number {
  return msOf(startedAt) ?? 0;
}

async function findRecorded(
  history: HistoryReader,
  named: NamedRuns | undefined,
  { sinceMs, failedOnly }: RunQuery,
): Promise<Recorded[]> {
  const { selectors = [[]], isMeant = () => true } = named ?? {};
  const lists = selectors.map(async (selector) => {
    const terms = [...selector, ...(failedOnly ? [withLabel(VERDICT_LABEL, "failed")] : [])];
    if (sinceMs === undefined) return history.findLatest(terms, (found) => found.length > MOST_RUNS, isMeant);
    const found = await history.find(...terms, `${FINISHED_LABEL}>${Math.max(1, Math.floor(sinceMs / SECOND)) - 1}`);
    return found.filter(({ summary }) => isMeant(summary));
  });
  return [...new Map((await Promise.all(lists)).flat().map((each) => [each.record.metadata.uid, each])).values()];
}

/** A record may know more than what is left of its run's pods. An earlier run of the same name had labels of its own. */
async function findRecordsOfListed(
  history: HistoryReader,
  named: NamedRuns | undefined,
  query: RunQuery,
  listed: ListedRun[],
): Promise<Recorded[]> {
  if (listed.length === 0) return [];
  const uids = new Map(listed.map((run) => [keyOfRun(run), run.kind.isDeclared ? "" : run.uid]));
  const sinceMs = Math.max(query.sinceMs ?? 0, listed.at(-1)?.createdMs ?? 0);
  const found = await findRecorded(history, named, { ...query, sinceMs });
  return found.filter((each) => uids.get(keyOf(toRow(each))) === each.summary.uid);
}

/** The runs that have not ended, and those that ended since the recorder was last known to be at work. */
async function judgeUnrecorded(
  fill: IndexFiller,
  config: Config,
  listed: ListedRun[],
  isWanted: (finished: ListedRun) => boolean,
  most: number,
  template: string | undefined,
): Promise<RunRow[]> {
  if (listed.length === 0) return [];
  const { cluster } = fill;
  const active = new Set((await fillAllRuns(fill)).map(keyOfRun));
  const finished = listed
    .filter((run) => !active.has(keyOfRun(run)) && isWanted(run))
    .sort((a, b) => b.changedMs - a.changedMs)
    .slice(0, most);
  if (finished.length > MOST_READ_SINGLY || (finished.length > 0 && !cluster.namespace))
    await fillAllRuns(fill, new Set(finished.map(({ uid }) => uid)));
  else
    await Promise.all(finished.map(async (id) => id.kind.isDeclared || ((await fill.object(id)) && fillRun(fill, id))));
  const nowMs = cluster.api.serverTime;
  const templates = new Templates();
  for (const areSchedules of [true, false])
    for (const { kind, object } of fill.index.eachObject(({ starts }) => !!starts === areSchedules))
      templates.add(kind, object);
  const describe = (id: ListedRun): RunRow | undefined => {
    const { template: own = id.template ?? id.name, aliases = [] } = templates.originOf(id) ?? {};
    if (template && ![own, ...aliases].includes(template)) return undefined;
    const judgement = judge(fill.index, id, config, nowMs);
    const answer = toExplanation(fill.index, id, judgement, nowMs);
    const { verdict, since } = answer;
    return answer.deleted
      ? undefined
      : {
          ...{ namespace: id.namespace, kind: id.kind.name, name: id.name, template: own },
          ...summarize(answer),
          startedAt: formatTime(judgement.evidence.run.startedMs ?? id.createdMs),
          finishedAt: hasEnded({ verdict }) ? (since ?? formatTime(id.changedMs)) : undefined,
        };
  };
  const running = listed.filter((run) => active.has(keyOfRun(run)));
  const latest =
    running.length > most
      ? describeLatest(running, most, (run) => gatherEvidence(fill.index, run, nowMs).run.startedMs, describe)
      : mapByName(running, describe);
  return [...latest, ...mapByName(finished, describe)].flatMap((row) => row ?? []);
}

/** Runs that have not ended head the list, latest first. Once there are enough of them, no other needs a verdict. */
function describeLatest(
  runs: ListedRun[],
  most: number,
  findStartMs: (run: ListedRun) => number | undefined,
  describe: (run: ListedRun) => RunRow | undefined,
): RunRow[] {
  const starts = mapByName(runs, (run) => ({ run, startedMs: findStartMs(run) ?? run.createdMs }));
  const rows: RunRow[] = [];
  let unended = 0;
  for (const { run } of starts.sort((a, b) => b.startedMs - a.startedMs)) {
    const row = describe(run);
    if (row) rows.push(row);
    if (row && !row.finishedAt && ++unended === most) break;
  }
  return rows;
}

/** As `map`, but it visits the runs in the order of the server's lists. In any other, each would unpack a block of the index. */
function mapByName<T>(runs: ListedRun[], read: (run: ListedRun) => T): T[] {
  const results = new Array<T>(runs.length);
  const keyed = runs.map((run, place) => ({ run, place, key: keyOfRun(run) }));
  for (const { run, place } of keyed.sort((a, b) => (a.key < b.key ? -1 : 1))) results[place] = read(run);
  return results;
}

/** An empty list is no answer where nothing could be read. */
async function checkBlind(cluster: ClusterReader, history: HistoryReader): Promise<void> {
  await cluster.checkNamespace();
  const blind = cluster.refusals.get(PODS.plural);
  if (blind && history.warnings.length > 0)
    throw new NoAnswerError(`neither runs nor their history can be listed: ${blind.message}; check -n`);
}

async function isKnown(history: HistoryReader, named: NamedRuns): Promise<boolean> {
  if (named.lastRunAt || named.templates.length > 1) return true;
  return (await findRecorded(history, named, { failedOnly: false })).length > 0;
}
