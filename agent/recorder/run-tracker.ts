import type { CoreV1Event } from "@kubernetes/client-node";
import { MINUTE, SECOND } from "../base/clock.ts";
import { msOf, timeOf } from "../base/time.ts";
import { endOfPod } from "../engines/pod-steps.ts";
import { readerFor } from "../engines/readers.ts";
import { type Kind, POD, type RunId } from "../model/kinds.ts";
import { isTerminal } from "../model/pod.ts";
import type { RunObject, RunPod } from "../model/run.ts";
import { gatherEvidence } from "../runs/evidence.ts";
import { keyOfRun, RunIndex } from "../runs/run-index.ts";
import { EvidencePool, type Piece } from "./evidence-pool.ts";
import { NamedRuns } from "./named-runs.ts";
import {
  findLooseRun,
  findNamedRun,
  findParent,
  listNameStems,
  packObject,
  stemId,
  toChildPiece,
  toEventPiece,
  toGonePiece,
  toPodPiece,
  toReportsPiece,
  toStemPiece,
} from "./pieces.ts";
import { UnfinishedRuns } from "./unfinished-runs.ts";

/** An agent's report comes a moment after a pod's end. */
const LEAST_WAIT_MS = 2 * SECOND;
/** How long a run's record waits for its pods to end and their usage to arrive. */
export const MOST_WAIT_MS = 6 * SECOND;
/** A listed run that ended longer ago than this waits behind those that end now. */
const RECENT_MS = MINUTE;

/** One attempt at a run that has ended, and is yet to be recorded. Times are the API server's. */
export interface Ending {
  id: RunId;
  /** Its UID, or the key of a run that has no object. */
  key: string;
  startedMs?: number;
  endedMs: number;
  seenMs: number;
  /** Absent if it was only listed, so that a long list costs little memory. It must then be read. */
  object?: Uint8Array;
  /** Present once the run has been started again, or was deleted before it ended. */
  pieces?: Piece[];
  wasCutShort?: boolean;
  isBacklog?: boolean;
  /** Until then its record waits for a log that an agent is to keep. */
  logDueMs?: number;
}

export function nameAttempt({ key, startedMs }: Pick<Ending, "key" | "startedMs">): string {
  return `${key} ${startedMs}`;
}

/** `ended` is absent while it runs. `ending` is absent once it has been recorded. */
interface TrackedRun {
  ended?: { startedMs?: number };
  ending?: Ending;
}

export interface TrackerOptions {
  now(): number;
  /** Whether a run that ended then needs no record, since it has been counted or is too old. */
  isPast(namespace: string, endedMs: number, attempt?: string): boolean;
  /** A run whose pods were forgotten has been started again. */
  onRetry(id: RunId): void;
}

export type Change = "listed" | "changed" | "deleted";

/** Follows every run to its end. Of one that has been recorded, it keeps little but the UID. */
export class RunTracker {
  readonly unfinished = new UnfinishedRuns();
  readonly pool = new EvidencePool((key) => this.unfinished.touch(key));
  readonly named: NamedRuns;
  readonly endings = new Set<Ending>();
  private readonly runs = new Map<string, TrackedRun>();

  constructor(private readonly options: TrackerOptions) {
    this.named = new NamedRuns(this.pool, options.isPast, (key) => this.unfinished.delete(key));
  }

  noteObject(kind: Kind, object: RunObject, change: Change): void {
    const { uid = "", namespace = "", name = "", deletionTimestamp } = object.metadata ?? {};
    const parent = findParent(kind, object);
    if (parent) {
      const piece = toChildPiece(kind, object, parent, change === "listed" && !this.unfinished.find(parent));
      this.keep(piece, change);
      // Its pods are listed later, and are of no use if it is not.
      if (!this.pool.find(uid)) this.runs.set(uid, { ended: {} });
      else this.runs.delete(uid);
      return;
    }
    const id = { kind, namespace, name };
    const isFinished = !!readerFor(kind)?.isFinished(object);
    const isEnded = isFinished || change === "deleted" || !!deletionTimestamp;
    const hadEnded = !!this.runs.get(uid)?.ended;
    const ending = this.track(id, uid, isEnded ? this.readTimes(id, object, isFinished) : undefined, change);
    if (!isEnded) this.unfinished.set(id, uid, change === "listed", object);
    if (change === "listed") this.keep(toStemPiece(id, uid), change);
    if (!isEnded && hadEnded) this.options.onRetry(id);
    if (!ending || ending.wasCutShort) return;
    if (change !== "listed" || !ending.isBacklog || !isFinished) ending.object = packObject(object);
    if (!isFinished) Object.assign(ending, { wasCutShort: true, pieces: this.pool.take(uid) });
  }

  /** A schedule never ends, but it is stuck if it cannot start its runs. */
  noteSchedule(kind: Kind, object: RunObject, change: Change): void {
    const { uid = "", namespace = "", name = "" } = object.metadata ?? {};
    this.unfinished.set({ kind, namespace, name }, uid, change === "listed", object);
    this.runs.set(uid, {});
  }

  /** `served` is the UID of the run that it serves, if it is no step. */
  notePod(pod: RunPod, change: Change, served?: string): void {
    const { uid, deletion, disruption } = pod.snapshot;
    const before = this.pool.find(uid);
    // It was forgotten with its run's last attempt, and must not join the next.
    if (!before && change !== "listed" && (deletion || change === "deleted")) return;
    const piece = toPodPiece(pod, before);
    if (served) {
      this.keep({ ...piece, owners: [served], isLive: false, lacksUsage: false }, change);
      return;
    }
    const loose = findLooseRun(pod);
    const endedMs = endOfPod(pod);
    if (loose?.kind === POD) {
      // A pod that its owner merely replaces has not failed.
      const isEnded = piece.hasEnded || (isTerminal(pod.snapshot) && disruption);
      this.track(loose, uid, isEnded ? { startedMs: pod.createdMs, endedMs: endedMs ?? 0 } : undefined, change);
      if (!isEnded) this.unfinished.set(loose, uid, change === "listed");
    } else if (loose) {
      const nowMs = this.options.now();
      if (!this.named.note(loose, piece.hasEnded ? (endedMs ?? nowMs) : nowMs, nowMs)) return;
      this.unfinished.set(loose, keyOfRun(loose), change === "listed");
    }
    this.keep(piece, change);
  }

  /** `isComplete` says that every run and pod is known, so that an old Event about something else is of no use. */
  noteEvent(event: CoreV1Event, change: Change, isComplete: boolean): void {
    const piece = toEventPiece(event);
    if (!piece || change === "deleted") return;
    const nowMs = this.options.now();
    const pod = this.pool.find(event.involvedObject.uid ?? "");
    const isOwned = pod && !piece.owners.includes(pod.owners[0] ?? "");
    const named = isOwned ? undefined : findNamedRun(event);
    if (named && !this.named.note(named, Math.min(timeOf(event), nowMs), nowMs)) return;
    if (change === "listed" && event.involvedObject.kind === POD.name && !pod) {
      const stems = listNameStems(event).filter((stem) => this.pool.find(stemId(stem)));
      const isWanted =
        named || stems.length > 0 || piece.owners.some((owner) => this.runs.has(owner) || this.pool.find(owner));
      if (!isWanted && isComplete && nowMs - timeOf(event) > RECENT_MS) return;
      piece.owners.push(...stems);
    }
    this.keep(piece, change);
  }

  noteReports(object: RunObject, change: Change): void {
    this.keep(toReportsPiece(object), change);
  }

  /** It has been deleted, and may have been so unseen. */
  noteGone(uid: string): void {
    const piece = this.pool.find(uid);
    if (piece) this.pool.set(toGonePiece(piece));
    this.runs.delete(uid);
    this.unfinished.delete(uid);
  }

  /** Whether no more evidence is worth waiting for. `notBeforeMs` is since when the watches have been up. */
  isSettled({ key, seenMs, pieces }: Ending, notBeforeMs: number): boolean {
    const waitedMs = this.options.now() - Math.max(seenMs, notBeforeMs);
    if (pieces || waitedMs >= MOST_WAIT_MS) return true;
    if (waitedMs < LEAST_WAIT_MS) return false;
    const own = this.pool.ownedBy(key);
    const measured = new Set(own.map(({ measures }) => measures));
    return own.every(({ uid, isLive, lacksUsage }) => !isLive && (!lacksUsage || measured.has(uid)));
  }

  /** The evidence moves to the ending, so that nothing of a later attempt joins it. */
  seal(ending: Ending): Piece[] {
    ending.pieces ??= this.pool.take(ending.key);
    return ending.pieces;
  }

  /** It is in history, or has been given up. */
  close(ending: Ending): void {
    this.endings.delete(ending);
    const run = this.runs.get(ending.key);
    if (run?.ending === ending) run.ending = undefined;
  }

  sweep(): void {
    const unfinished = [...this.runs].flatMap(([uid, { ended }]) => (ended ? [] : uid));
    const unsealed = [...this.endings].flatMap(({ key, pieces }) => (pieces ? [] : key));
    this.pool.sweep([...unfinished, ...unsealed, ...this.named.keys()], this.options.now());
  }

  private isRecorded(uid: string): boolean {
    const run = this.runs.get(uid);
    return !!run?.ended && (!run.ending || !!run.ending.pieces);
  }

  /** What a watch brings of a recorded run may belong to its next attempt, so that is left to the sweep. */
  private keep(piece: Piece, change: Change): void {
    const isSpent = change !== "changed" && piece.owners.some((owner) => this.isRecorded(owner));
    if (!isSpent) this.pool.set(piece);
  }

  /** Returns the run's ending, if it has one that is yet to be recorded. */
  private track(id: RunId, key: string, times: Times | undefined, change: Change): Ending | undefined {
    const before = this.runs.get(key);
    if (times) this.unfinished.delete(key);
    if (times && before?.ended && before.ended.startedMs === times.startedMs) return before.ending;
    if (before?.ending) {
      this.seal(before.ending);
      // Its object now tells of the next attempt.
      if (!before.ending.object && id.kind !== POD) this.endings.delete(before.ending);
    }
    const seenMs = this.options.now();
    const isPast =
      times && change !== "changed" && this.options.isPast(id.namespace, times.endedMs, nameAttempt({ key, ...times }));
    const isBacklog = times && change === "listed" && seenMs - times.endedMs > RECENT_MS;
    const ending = times && !isPast ? { id, key, ...times, seenMs, isBacklog } : undefined;
    if (ending) this.endings.add(ending);
    this.runs.set(key, { ended: times && { startedMs: times.startedMs }, ending });
    return ending;
  }

  /** A manual retry keeps the UID, and starts the run anew. */
  private readTimes(id: RunId, object: RunObject & WithConditions, isFinished: boolean): Times {
    const nowMs = this.options.now();
    const index = new RunIndex(new Map());
    index.addObject(id.kind, object);
    const { run, createdMs } = gatherEvidence(index, id, nowMs);
    // A run can be marked as finished long after its end, once its last pod has stopped.
    const conditions = Array.isArray(object.status?.conditions) ? object.status.conditions : [];
    const marks = conditions.map((condition) => msOf(condition?.lastTransitionTime) ?? 0);
    const endedMs = isFinished
      ? Math.max(run.endedMs ?? 0, createdMs ?? 0, ...marks)
      : msOf(object.metadata?.deletionTimestamp);
    return { startedMs: run.startedMs ?? createdMs, endedMs: Math.min(endedMs ?? nowMs, nowMs) };
  }
}

type Times = Pick<Ending, "startedMs" | "endedMs">;
type WithConditions = { status?: { conditions?: { lastTransitionTime?: string }[] } };
