import { OPEN_LABEL, type RunRecord } from "../../proto/history.ts";
import { MINUTE, SECOND } from "../base/clock.ts";
import { msOf } from "../base/time.ts";
import { namedRunId, type RunId } from "../model/kinds.ts";
import { keyOfRun } from "../runs/run-index.ts";
import { readRunSummary } from "../runs/run-record.ts";
import type { EvidencePool } from "./evidence-pool.ts";

/** A run's record is written this long after its last pod has ended. */
const DRAFT_MS = 4 * SECOND;
/** It is closed once no pod has followed for this long. Engines wait some minutes before they retry a step. */
export const QUIET_MS = 10 * MINUTE;
/** The Events about a pod can be this much later than its end. */
const LATE_EVENT_MS = MINUTE;
const MOST_CLOSED = 50_000;

export interface NamedRun {
  id: RunId;
  key: string;
  /** When one of its pods last ran. */
  activeMs: number;
  /** Since when its record has been out of date. */
  changedMs?: number;
  /** Its record, if one has been written. */
  draft?: RunRecord;
}

/** The runs of declared engines. Nothing says that one has ended, so its record stays open while more pods may follow. */
export class NamedRuns {
  private readonly open = new Map<string, NamedRun>();
  /** By key, when the last run of that name ended. Its pods and Events may still be there. */
  private readonly closed = new Map<string, number>();

  constructor(
    private readonly pool: EvidencePool,
    private readonly isPast: (namespace: string, endedMs: number) => boolean,
    private readonly onClose: (key: string) => void,
  ) {}

  keys(): Iterable<string> {
    return this.open.keys();
  }

  /** Takes up a record that an earlier recorder wrote. */
  restore(record: RunRecord): void {
    const summary = readRunSummary(record);
    if (!summary) return;
    const id = namedRunId(record.metadata.namespace, { engine: summary.kind, name: summary.name });
    const [key, activeMs] = [keyOfRun(id), msOf(summary.finishedAt) ?? 0];
    if (record.metadata.labels?.[OPEN_LABEL] === "true") this.open.set(key, { id, key, activeMs, draft: record });
    else this.noteClosed(key, activeMs);
  }

  /** One of its pods ran at `activeMs`. Returns false if that pod is in a closed record. */
  note(id: RunId, activeMs: number, nowMs: number): boolean {
    const key = keyOfRun(id);
    if (activeMs <= (this.closed.get(key) ?? -Infinity) + LATE_EVENT_MS) return false;
    const run = this.open.getOrInsert(key, { id, key, activeMs });
    run.activeMs = Math.max(run.activeMs, activeMs);
    run.changedMs ??= nowMs;
    return true;
  }

  /** Those whose record is to be written now, and whether for the last time. */
  due(nowMs: number, isStopping: boolean): { run: NamedRun; isFinal: boolean }[] {
    return [...this.open.values()].flatMap((run) => {
      const isFinal = nowMs - run.activeMs >= QUIET_MS;
      const isDue = isFinal || nowMs - (run.changedMs ?? Infinity) >= (isStopping ? 0 : DRAFT_MS);
      if (!isDue) return [];
      if (this.pool.ownedBy(run.key).some(({ isLive }) => isLive)) {
        Object.assign(run, { activeMs: nowMs, changedMs: undefined });
        return [];
      }
      if (!isFinal || run.draft || !this.isPast(run.id.namespace, run.activeMs + QUIET_MS)) return { run, isFinal };
      this.close(run);
      return [];
    });
  }

  /** Each counts as ended `QUIET_MS` after it was last active. */
  all(): NamedRun[] {
    return [...this.open.values()];
  }

  close({ key, activeMs }: NamedRun): void {
    this.open.delete(key);
    this.pool.take(key);
    this.onClose(key);
    this.noteClosed(key, activeMs);
  }

  private noteClosed(key: string, endedMs: number): void {
    const latestMs = Math.max(endedMs, this.closed.get(key) ?? 0);
    this.closed.delete(key);
    this.closed.set(key, latestMs);
    const [oldest = ""] = this.closed.keys();
    if (this.closed.size > MOST_CLOSED) this.closed.delete(oldest);
  }
}
