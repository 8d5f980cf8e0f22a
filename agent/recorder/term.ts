import { COVERAGE_ANNOTATION } from "../../proto/history.ts";
import { CoverageKeeper } from "./coverage.ts";
import type { Annotations, Lease } from "./lease.ts";
import type { RecorderMetrics } from "./metrics.ts";
import { HistoryStore, type StoreOptions } from "./store/history-store.ts";

export type RecorderParts = Pick<StoreOptions, "api" | "clock" | "log" | "config"> & { metrics: RecorderMetrics };

/** The work of one copy, from when it takes the Lease until it stops or loses it. */
export class Term {
  isReady = false;
  private readonly abort = new AbortController();
  private readonly coverage: CoverageKeeper;
  private readonly store: HistoryStore;

  constructor(parts: RecorderParts, lease: Pick<Lease, "annotations" | "isHeld">) {
    this.coverage = new CoverageKeeper(lease.annotations[COVERAGE_ANNOTATION], parts.config, parts.api.serverTime);
    const mayWrite = (): boolean => lease.isHeld && !this.abort.signal.aborted;
    this.store = new HistoryStore({ ...parts, mayWrite, coverage: () => this.coverage.current });
  }

  /** Rejects only on a bug. */
  async run(): Promise<void> {
    await this.store.start(this.abort.signal);
    this.isReady = true;
  }

  annotateLease(current: Annotations): Record<string, string | null> {
    return { ...this.store.annotateLease(current), [COVERAGE_ANNOTATION]: JSON.stringify(this.coverage.current) };
  }

  drain(): Promise<void> {
    return this.store.flush();
  }

  stop(): void {
    this.abort.abort();
  }
}
