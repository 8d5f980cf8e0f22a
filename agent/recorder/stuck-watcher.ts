import type { Config } from "../../proto/config.ts";
import { type Clock, MINUTE, SECOND, sleep } from "../base/clock.ts";
import type { Client } from "../cluster/retrying.ts";
import { readerFor } from "../engines/readers.ts";
import { configFor } from "../model/policy.ts";
import { findPublicNames, type PublicNames } from "../runs/public-names.ts";
import type { RunIndex } from "../runs/run-index.ts";
import { type Judgement, judge } from "../runs/verdict.ts";
import { judgePieces } from "./describe-run.ts";
import type { Origins } from "./origins.ts";
import { addPiece, unpackObject } from "./pieces.ts";
import { readRelated } from "./read-unwatched.ts";
import type { RunTracker } from "./run-tracker.ts";
import { findStuckWait } from "./stuck-wait.ts";
import type { UnfinishedRun } from "./unfinished-runs.ts";
import type { Watches } from "./watches.ts";

/** A run weighs as much as it has pieces and kilobytes, and this much is judged each second. */
const WEIGHT_PER_SECOND = 1000;
const LEAST_WEIGHT = 5;
/** However often a run changes, it rests this long between verdicts, and longer if it is large or at work. */
const REST_MS = { least: 2 * SECOND, atWork: 10 * SECOND, perWeight: 10 };
/** A run that does not change is judged after the first of these, and then ever less often. */
const QUIET_MS = { first: MINUTE, longest: 16 * MINUTE };
/** A container in a crash loop runs between its crashes. */
const RESPITE_MS = 30 * SECOND;
/** The pace of the requests for what no watch brings, such as the object that a step waits for. */
const RELATED_GAP_MS = 2 * SECOND;

export interface StuckRun extends Pick<UnfinishedRun, "id" | "key"> {
  template: string;
  judgement: Judgement;
  /** Of its cause. */
  names: PublicNames;
  sinceMs: number;
}

export interface StuckOptions {
  api: Client;
  clock: Clock;
  config: Config;
  tracker: Pick<RunTracker, "unfinished" | "pool">;
  origins: Origins;
  watches: Pick<Watches, "refusals" | "currentSinceMs">;
  /** Called once a cause has lasted for its wait. */
  onStuck(run: StuckRun): Promise<void>;
  onFault(error: unknown): void;
}

interface Progress {
  /** When it is to be judged if it has changed, and if it has not. */
  restedMs: number;
  dueMs: number;
  quietMs: number;
  /** What it is or just was stuck for. `freeMs` is since when it no longer is. */
  stuck?: { reason: string; sinceMs: number; freeMs?: number; hasLasted?: boolean };
  /** Its cause shows only with the objects that must be requested. */
  needsRelated?: boolean;
}

/** Judges each unfinished run when it has changed, or when time alone may have made it stuck. */
export class StuckWatcher {
  private readonly progress = new WeakMap<UnfinishedRun, Progress>();
  private relatedAtMs = 0;

  constructor(private readonly options: StuckOptions) {}

  /** The runs that have been stuck for their wait. */
  list(): { reason: string; namespace: string }[] {
    return this.options.tracker.unfinished.all().flatMap((run) => {
      const stuck = this.progress.get(run)?.stuck;
      return stuck?.hasLasted ? { reason: stuck.reason, namespace: run.id.namespace } : [];
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    const { api, clock, tracker, watches, onFault } = this.options;
    for (let weight = 0; !signal.aborted; weight = Math.max(0, weight - WEIGHT_PER_SECOND)) {
      await sleep(clock, SECOND, signal);
      for (const run of this.listDue(api.serverTime)) {
        // While a watch is down, a run may have moved on unseen.
        if (weight >= WEIGHT_PER_SECOND || signal.aborted || api.serverTime - watches.currentSinceMs < SECOND) break;
        if (tracker.unfinished.find(run.key) === run)
          weight += (await this.inspect(run).catch(onFault)) ?? LEAST_WEIGHT;
      }
    }
  }

  /** The one that has waited longest comes first. */
  private listDue(nowMs: number): UnfinishedRun[] {
    const due: [number, UnfinishedRun][] = [];
    for (const run of this.options.tracker.unfinished.all()) {
      const progress = this.progress.getOrInsert(run, { restedMs: nowMs + REST_MS.least, dueMs: Infinity, quietMs: 0 });
      const atMs = run.isChanged ? Math.min(progress.restedMs, progress.dueMs) : progress.dueMs;
      if (atMs <= nowMs) due.push([atMs, run]);
    }
    return due.sort(([a], [b]) => a - b).map(([, run]) => run);
  }

  /** Resolves to the run's weight. */
  private async inspect(run: UnfinishedRun): Promise<number> {
    const { api, config, tracker, origins, watches, onStuck } = this.options;
    const { id, key, wasListed } = run;
    const nowMs = api.serverTime;
    const progress = this.progress.get(run) as Progress;
    const mayRequest = nowMs >= this.relatedAtMs;
    if (progress.needsRelated && !mayRequest) return 0;
    const isQuiet = !run.isChanged;
    progress.quietMs = isQuiet ? Math.min(2 * progress.quietMs, QUIET_MS.longest) : QUIET_MS.first;
    Object.assign(progress, { restedMs: nowMs + QUIET_MS.first, dueMs: nowMs + progress.quietMs });
    Object.assign(run, { isChanged: false, wasListed: false });

    const object = run.object && unpackObject(run.object);
    const pieces = tracker.pool.about(key);
    const at = { config, nowMs, pool: tracker.pool, unreadable: watches.refusals };
    let { index, judgement } = judgePieces(id, object, pieces, at);
    const reader = readerFor(id.kind);
    const hasRelated = object && (reader?.mayRefer?.(object) || reader?.companions?.(object).length);
    if (judgement.verdict !== "stuck" && hasRelated && mayRequest && (isQuiet || progress.needsRelated)) {
      this.relatedAtMs = nowMs + RELATED_GAP_MS;
      const { companions = [], referents } = await readRelated(api, config, run);
      ({ index, judgement } = judgePieces(id, object, [...pieces, ...companions], { ...at, referents }));
      progress.needsRelated = judgement.verdict === "stuck";
    } else progress.needsRelated = false;
    if (id.kind.starts && judgement.verdict === "stuck") judgement = this.judgeWithItsRuns(run, index, nowMs);

    const weight = LEAST_WEIGHT + pieces.length + (run.object?.length ?? 0) / 1024;
    const isAtWork = judgement.verdict === "running" || progress.stuck?.hasLasted;
    progress.restedMs = nowMs + Math.max(isAtWork ? REST_MS.atWork : REST_MS.least, weight * REST_MS.perWeight);
    // A schedule's run counts for itself.
    const cause = judgement.verdict === "stuck" && judgement.evidence.id.kind === id.kind ? judgement.cause : undefined;
    if (!cause) {
      if (progress.stuck) progress.stuck.freeMs ??= nowMs;
      const forgetMs = (progress.stuck?.freeMs ?? 0) + RESPITE_MS;
      if (forgetMs <= nowMs) progress.stuck = undefined;
      const safeMs =
        judgement.verdict === "stuck" ? QUIET_MS.first : this.lookAhead(run, index, nowMs, progress.quietMs);
      progress.dueMs = Math.min(nowMs + safeMs, progress.stuck ? forgetMs : Infinity);
      return weight;
    }
    if (progress.stuck?.reason !== cause.reason)
      progress.stuck = { reason: cause.reason, sinceMs: wasListed ? findOnset(judgement, nowMs) : nowMs };
    const stuck = Object.assign(progress.stuck, { freeMs: undefined });
    const lastedMs = stuck.sinceMs + findStuckWait(cause, configFor(config, id.namespace));
    if (lastedMs > nowMs) progress.dueMs = Math.min(progress.dueMs, lastedMs);
    else if (!stuck.hasLasted) {
      stuck.hasLasted = true;
      const template = object ? origins.find(id, object).template : index.firstPod()?.snapshot.names?.template;
      const names = findPublicNames(cause, object, index.allObjects());
      await onStuck({ id, key, template: template ?? id.name, judgement, names, sinceMs: stuck.sinceMs });
    }
    return weight;
  }

  /** A schedule is not stuck itself if one of its runs is what blocks it. */
  private judgeWithItsRuns(schedule: UnfinishedRun, index: RunIndex, nowMs: number): Judgement {
    const { tracker, config } = this.options;
    for (const { id, key, object } of tracker.unfinished.startedBy(schedule)) {
      if (object) index.addObject(id.kind, unpackObject(object));
      for (const piece of tracker.pool.about(key)) addPiece(index, piece);
    }
    return judge(index, schedule.id, config, nowMs);
  }

  /** For how long time alone cannot make the run stuck. A verdict can be asked for any moment. */
  private lookAhead({ id }: UnfinishedRun, index: RunIndex, nowMs: number, mostMs: number): number {
    let aheadMs = mostMs;
    while (aheadMs > 2 * REST_MS.least && judge(index, id, this.options.config, nowMs + aheadMs).verdict === "stuck")
      aheadMs /= 4;
    return aheadMs;
  }
}

/** For a run that was already stuck when it was first seen, so that a restart does not begin its wait anew. */
function findOnset({ sinceMs, cause, steps }: Judgement, nowMs: number): number {
  const pod = steps.find((step) => step.cause === cause)?.pod;
  return Math.min(nowMs, Math.max(sinceMs ?? nowMs, pod?.changedMs ?? 0));
}
