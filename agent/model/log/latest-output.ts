import { msOf } from "../../base/time.ts";
import { LogProgress } from "../progress/log-progress.ts";
import { cleanLine, shorten } from "./lines.ts";

const TIMESTAMP = /^\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:\d\d) /;

/** What the end of a running container's log says. */
export interface LatestOutput {
  container: string;
  /** Absent while the log is empty. */
  line?: string;
  writtenMs?: number;
  /** The last line has no newline yet. */
  isOpen: boolean;
  /** Canonical `N/M`. */
  progress?: string;
}

/** `text` has the kubelet's timestamps. `noise` matches the lines that the engine adds. */
export function findLatestOutput(container: string, text: string, noise?: RegExp): LatestOutput {
  const isOpen = text !== "" && !text.endsWith("\n");
  const entries = text
    .split("\n")
    .map((entry) => ({ time: TIMESTAMP.exec(entry)?.[0].trim(), line: entry.replace(TIMESTAMP, "") }))
    .filter(({ line }) => !noise?.test(cleanLine(line)));
  const progress = new LogProgress();
  progress.add(entries.map(({ line }) => line));
  for (const [back, { time, line }] of entries.toReversed().entries()) {
    const updates = line.split("\r");
    // A runtime cuts an open line wherever its buffer is full.
    if (isOpen && back === 0 && updates.length > 2 && isCutShort(updates)) updates.pop();
    const last = updates.findLast((update) => cleanLine(update).trim());
    if (last === undefined) continue;
    const writtenMs = msOf(time);
    return { container, line: shorten(cleanLine(last).trim()), writtenMs, isOpen, progress: progress.unfinishedValue };
  }
  return { container, isOpen };
}

function isCutShort(updates: string[]): boolean {
  const [before = "", last = ""] = updates.slice(-2);
  return last.length < before.length;
}
