import { RUN_LABEL } from "../../../proto/history.ts";
import type { RunSample, Settings } from "../../../proto/run-samples.ts";
import { SECOND } from "../../base/clock.ts";
import { NoAnswerError } from "../../base/errors.ts";
import { hashText } from "../../base/label-value.ts";
import { msOf } from "../../base/time.ts";
import { KINDS } from "../../engines/catalog.ts";
import type { RunId } from "../../model/kinds.ts";
import { hasEnded } from "../../model/run.ts";
import { findOrigin } from "../../model/step-key.ts";
import type { Answer } from "../../runs/answer.ts";
import { type Compared, compareRun } from "../../runs/compare/compare.ts";
import { FINGERPRINTED } from "../../runs/compare/fingerprints.ts";
import { type Hasher, type Profile, profileRun } from "../../runs/compare/profile.ts";
import { endOfRun, MOST_RUNS, selectEarlier, toRecentRun } from "../../runs/compare/recent.ts";
import { toSubject } from "../../runs/compare/sample.ts";
import type { Evidence } from "../../runs/evidence.ts";
import type { RunIndex } from "../../runs/run-index.ts";
import { findScheduleId, readReference } from "../../runs/templates.ts";
import { ClusterReader, selectByLabel } from "../cluster-reader.ts";
import { IndexFiller } from "../index-filler.ts";
import { HistoryReader, type Recent, type Recorded, withLabel } from "./history-reader.ts";

/** Its fingerprints never leave this process, so they need no key. */
const LOCAL: Hasher = { keyId: "local", hash: hashText };

interface LiveRun {
  evidence: Evidence;
  recent: Promise<Recent | undefined>;
  records: Promise<Recorded[] | undefined>;
}

/** Sets an answer beside its template's earlier runs. If history cannot be read, the answer only lacks that. */
export class EarlierRuns {
  private readonly history: HistoryReader;
  private live: LiveRun | undefined;

  constructor(private readonly fill: IndexFiller) {
    this.history = new HistoryReader(fill.cluster);
  }

  /** Begins to read, beside whatever else is read of a run that exists. */
  prefetch(evidence: Evidence, isOver: boolean): void {
    const { id } = evidence;
    const object = this.fill.index.object(id);
    if (!object?.metadata || id.kind.starts) return;
    const { metadata } = object;
    const scheduleName = findScheduleId(id.kind, metadata)?.name;
    const schedule = scheduleName ? { template: scheduleName, source: "name" as const, aliases: [] } : undefined;
    const { template } = findOrigin({ metadata, reference: readReference(id.kind, object), schedule });
    const recent = tolerate(this.history.readRecent(template, scheduleName));
    const records = tolerate(isOver ? this.history.find(withLabel(RUN_LABEL, id.name)) : Promise.resolve([]));
    // They are never awaited if the answer turns out to be another run's.
    for (const read of [recent, records]) read.catch(() => {});
    this.live = { evidence, recent, records };
  }

  async compare(answer: Answer): Promise<Partial<Answer>> {
    const { kind: kindName, name } = answer.latestRun ?? answer;
    const kind = KINDS.find((each) => each.name === kindName);
    const live = this.live?.evidence.id.kind === kind && this.live?.evidence.id.name === name ? this.live : undefined;
    const recent = await (live?.recent ??
      (answer.template ? tolerate(this.history.readRecent(answer.template)) : undefined));
    if (!kind || !recent || !answer.timing) return {};
    const id = { kind, namespace: answer.namespace, name };
    const profile = profileRun(toSubject(answer, recent.template), this.fill.index, id, LOCAL);
    const runs = [...selectEarlier(recent.samples, profile.sample), ...(hasEnded(answer) ? [profile.sample] : [])];
    const known = { template: recent.template, recentRuns: runs.slice(-MOST_RUNS).map(toRecentRun) };
    if (answer.recorded || !live) return known;
    return { ...known, ...((await this.readRecorded(answer, live)) ?? (await this.compareLive(profile, id, recent))) };
  }

  /** The recorder had the key, the pods, and the runs before this one that the template has forgotten since. */
  private async readRecorded({ timing, since }: Answer, { evidence, records }: LiveRun): Promise<Compared | undefined> {
    const found = (await records)?.find(
      ({ summary }) =>
        summary.uid === evidence.uid && Math.abs((msOf(summary.finishedAt) ?? 0) - (msOf(since) ?? 0)) <= SECOND,
    );
    const recorded = found && this.history.readAnswer(found.record);
    if (!recorded?.comparison || !timing) return undefined;
    const { changes, comparison } = recorded;
    return { timing: { ...timing, usualSeconds: recorded.timing?.usualSeconds }, changes, comparison };
  }

  /** Without the recorder's key, values can be compared only while the last good run's own object exists. */
  private async compareLive(profile: Profile, id: RunId, { samples }: Recent): Promise<Compared> {
    const first = compareRun(profile, samples, () => undefined);
    const name = first.comparison?.lastGood?.name;
    if (!name || name === id.name) return first;
    const { api, namespace, engines } = this.fill.cluster;
    const fill = new IndexFiller(new ClusterReader(api, namespace, engines));
    const goodId = { ...id, name };
    const { child, podLabel } = id.kind;
    await tolerate(Promise.all([fill.object(goodId), child && fill.objects(child, selectByLabel(podLabel, name))]));
    return compareRun(profile, samples, (good) => refresh(profile, good, fill.index, goodId));
  }
}

function refresh({ subject }: Profile, good: RunSample, index: RunIndex, id: RunId): Settings | undefined {
  const createdMs = msOf(index.object(id)?.metadata?.creationTimestamp) ?? Infinity;
  if (createdMs > (endOfRun(good) + 1) * SECOND) return undefined;
  const { settings } = profileRun({ ...subject, startedMs: good.started * SECOND }, index, id, LOCAL).sample;
  const isValue = ({ kind }: Settings["groups"][number]): boolean => FINGERPRINTED.includes(kind);
  const stored = good.settings?.groups.filter((group) => !isValue(group)) ?? [];
  return { keyId: LOCAL.keyId, groups: [...stored, ...settings.groups.filter(isValue)] };
}

function tolerate<T>(read: Promise<T>): Promise<T | undefined> {
  return read.catch((error) => (error instanceof NoAnswerError ? undefined : Promise.reject(error)));
}
