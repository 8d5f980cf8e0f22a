import { closeSync, fstatSync, readSync, statSync } from "node:fs";
import { orUndefined } from "../../../base/errors.ts";
import { openLog } from "../logs/log-file.ts";
import type { LogPosition } from "../logs/log-tail.ts";
import { tellsOfWait, toGist } from "./gist.ts";

const WINDOW_BYTES = 64 * 1024;
/** Read again each time, since a line is compared with those before it. */
const CONTEXT_BYTES = 8 * 1024;
/** One round of a waiting loop may print several lines, such as its client's error and then its own message. */
const LONGEST_ROUND = 8;
/** A line that is printed twice is not yet a loop. */
const LEAST_REPEATS = 2;
const RECORD = /^(\S{1,40}) std(?:out|err) [PF]\S{0,40} ?(.*)$/s;

/** What a container's log shows of its life. Times are by the node's wall clock. */
export interface Output {
  position: LogPosition;
  /** When it last logged a line that differs from those just before, and when it last logged any. */
  newAtMs?: number;
  lastAtMs?: number;
  /** Its latest lines only repeat earlier ones. */
  repeats: boolean;
  /** One of those tells of waiting or of trying again. */
  retries: boolean;
}

/** Returns nothing if the log cannot be read. A log that has not grown costs one `stat`, and any other one bounded read. */
export function readOutput(path: string, before: Output | undefined): Output | undefined {
  const stats = orUndefined(() => statSync(path, { throwIfNoEntry: false }));
  if (before && before.position.inode === stats?.ino && before.position.offset === stats.size) return before;
  const fd = stats && orUndefined(() => openLog(path));
  if (fd === undefined) return undefined;
  try {
    const { ino: inode, size } = fstatSync(fd);
    const unread = before?.position.inode === inode && before.position.offset <= size ? before.position.offset : 0;
    const start = Math.max(0, size - WINDOW_BYTES, unread - CONTEXT_BYTES);
    const buffer = Buffer.allocUnsafe(size - start);
    const text = buffer.toString("latin1", 0, readSync(fd, buffer, 0, buffer.length, start));
    // The runtime may be in the middle of a record.
    const end = text.lastIndexOf("\n") + 1;
    const unreadCount = text.slice(Math.max(0, unread - start), end).split("\n").length - 1;
    const records = text
      .slice(0, end)
      .split("\n")
      .slice(start > 0 ? 1 : 0, -1);
    const found = judgeRecords(records, unreadCount);
    return {
      position: { inode, offset: start + end },
      newAtMs: found.newAtMs ?? before?.newAtMs,
      lastAtMs: found.lastAtMs ?? before?.lastAtMs,
      repeats: found.newAtMs === undefined ? found.repeats > 0 || !!before?.repeats : found.repeats >= LEAST_REPEATS,
      retries: found.retries || (found.newAtMs === undefined && !!before?.retries),
    };
  } finally {
    closeSync(fd);
  }
}

/** Goes back through the last `count` records to the latest new line. One with nothing before it to compare is new. */
function judgeRecords(records: string[], count: number): Omit<Output, "position" | "repeats"> & { repeats: number } {
  const lines: (Line | undefined)[] = [];
  const lineAt = (index: number): Line => {
    lines[index] ??= parseLine(records[index] ?? "");
    return lines[index];
  };
  let lastAtMs: number | undefined;
  let repeats = 0;
  let retries = false;
  for (let index = records.length - 1; index >= Math.max(0, records.length - count); index--) {
    const { atMs, gist } = lineAt(index);
    if (Number.isNaN(atMs)) continue;
    lastAtMs ??= atMs;
    const earlier = Array.from({ length: Math.min(index, LONGEST_ROUND) }, (_, back) => index - 1 - back);
    if (!earlier.some((other) => lineAt(other).gist === gist)) return { newAtMs: atMs, lastAtMs, repeats, retries };
    repeats += 1;
    retries ||= repeats <= LONGEST_ROUND && tellsOfWait(gist);
  }
  return { lastAtMs, repeats, retries };
}

interface Line {
  atMs: number;
  gist: string;
}

function parseLine(record: string): Line {
  const [, time = "", text = ""] = RECORD.exec(record) ?? [];
  const atMs = Date.parse(time);
  return { atMs, gist: toGist(text, atMs) };
}
