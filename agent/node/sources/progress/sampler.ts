import { type ProgressFault, progressFault } from "../../../../proto/observation.ts";
import type { FileTail } from "../../../model/engine.ts";
import type { FileState } from "../volumes/volume-file.ts";
import type { ParsedProgress } from "./parse.ts";
import { parseProgress } from "./parse.ts";

const CONFIRM_MS = 200;
/** For a line with no ending, which a slow writer may still finish. */
const CONFIRM_OPEN_MS = 1000;

export interface ProgressSample extends Pick<ParsedProgress, "progress" | "lineHash"> {
  fault: ProgressFault | null;
  /** The file shows a fault that is not confirmed yet, so a `fault` of null does not mean that it is valid. */
  doubtful?: true;
}

/** Turns what is seen of one file into samples. A fault counts only when a later read finds it again. */
export class Sampler {
  /** When to read again, to confirm a fault. */
  dueAt = Infinity;
  private fault: ProgressFault | null = null;
  private suspected: ProgressFault | undefined;

  take(file: FileState, crashesExecutor: (tail: FileTail) => boolean, now: number): ProgressSample {
    const { progress, lineHash, fault, open } = judge(file, crashesExecutor);
    if (fault === null || (now >= this.dueAt && Bun.deepEquals(fault, this.suspected))) this.fault = fault ?? null;
    if (!fault || Bun.deepEquals(fault, this.fault)) {
      this.suspected = undefined;
      this.dueAt = Infinity;
    } else if (!Bun.deepEquals(fault, this.suspected)) {
      this.suspected = fault;
      this.dueAt = now + (open ? CONFIRM_OPEN_MS : CONFIRM_MS);
    }
    return {
      ...(progress && { progress }),
      ...(lineHash !== undefined && { lineHash }),
      fault: this.fault,
      ...(this.suspected && { doubtful: true }),
    };
  }
}

/** `fault` is absent where the file says nothing either way. */
function judge(
  file: FileState,
  crashesExecutor: (tail: FileTail) => boolean,
): Partial<ProgressSample> & { open?: boolean } {
  if (file.kind === "symlink" || file.kind === "not-a-file") {
    return { fault: progressFault(file.kind, false) };
  }
  if (file.kind !== "file") return {};
  const { progress, lineHash, cause, open } = parseProgress(file);
  if (!progress && !cause) return {};
  const crashes = crashesExecutor(file);
  return { progress, lineHash, open, fault: cause || crashes ? progressFault(cause, crashes) : null };
}
