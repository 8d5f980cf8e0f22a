import type { Reason, StoredFinding } from "../../../proto/findings.ts";
import type { PodReport } from "../../../proto/report.ts";
import type { Next } from "../../base/reconciler.ts";
import type { Reply } from "../../kube/reply.ts";

export interface StoredReport {
  report: PodReport;
  /** Findings that another has taken the place of. They are not listed as healed. */
  replaced?: StoredFinding[];
  evictedFor?: Reason;
}

/** An object that keeps a pod's report after the pod has gone. */
export interface ReportStore {
  /** The API server keeps failing on this object, though it may still take annotations. */
  readonly isBroken: boolean;
  /** Resolves to `done` only once it is written. `stored` is called when the write's turn has come. */
  write(stored: () => StoredReport): Promise<Next>;
}

/** An object of the engine's that holds a step's progress. It may not exist yet, so it is looked for first. */
export interface ProgressStore {
  /** What it holds, as far as is known. */
  readonly progress: string | undefined;
  readonly isUsable: boolean;
  /** From when another look is worthwhile. */
  readonly inspectAt: number;
  /** When to look even if the progress has not changed. */
  readonly wakeAt: number;
  /** Resolves to false if the API server gave no answer. */
  inspect(): Promise<boolean>;
  /** `value` is called when the write's turn has come. An engine knows nothing of a value from the log, so it cannot undo one. */
  patch(rank: number, value: () => string | undefined, isFromLog: () => boolean): Promise<Reply | undefined>;
}
