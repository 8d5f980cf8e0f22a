import type { ProgressFault } from "../../../proto/observation.ts";
import { isFatalToArgo } from "./argo-executor.ts";
import { parseProgress } from "./parse.ts";
import type { Sight } from "./volume-file.ts";

const CONFIRM_MS = 200;
/** For a line with no ending, which a slow writer may still finish. */
const CONFIRM_OPEN_MS = 1000;

export interface Reading {
  progress?: string;
  fault: ProgressFault | null;
  /** The file shows a fault that has yet to be confirmed, so `fault` is no word that it is sound. */
  doubtful?: true;
}

/** Turns what is seen of one file into readings. A fault counts only when a later read finds it again. */
export class Readings {
  /** When to read again, to confirm a fault. */
  dueAt = Infinity;
  private fault: ProgressFault | null = null;
  private suspected: ProgressFault | undefined;

  take(sight: Sight, readByArgo: boolean, now: number): Reading {
    const { progress, fault, open } = judge(sight, readByArgo);
    if (fault === null || (now >= this.dueAt && Bun.deepEquals(fault, this.suspected))) this.fault = fault ?? null;
    if (!fault || Bun.deepEquals(fault, this.fault)) {
      this.suspected = undefined;
      this.dueAt = Infinity;
    } else if (!Bun.deepEquals(fault, this.suspected)) {
      this.suspected = fault;
      this.dueAt = now + (open ? CONFIRM_OPEN_MS : CONFIRM_MS);
    }
    return { ...(progress && { progress }), fault: this.fault, ...(this.suspected && { doubtful: true }) };
  }
}

/** `fault` is absent where the file says nothing either way. */
function judge(sight: Sight, readByArgo: boolean): Partial<Reading> & { open?: boolean } {
  if (sight.kind === "symlink" || sight.kind === "not-a-file") {
    return { fault: { cause: sight.kind, fatalToArgo: false } };
  }
  if (sight.kind !== "file") return {};
  const { progress, cause, open } = parseProgress(sight);
  if (!progress && !cause) return {};
  const fatalToArgo = readByArgo && isFatalToArgo(sight);
  return { progress, open, fault: cause || fatalToArgo ? { ...(cause && { cause }), fatalToArgo } : null };
}
