import { closeSync, fstatSync, readSync, type Stats, statSync } from "node:fs";
import { briefOf } from "../../../base/errors.ts";
import { openLog, parseRecords } from "./log-file.ts";

/** How far a log has been read. The kubelet rotates a log by renaming it, so the next file has another inode. */
export interface LogPosition {
  inode: number;
  offset: number;
}

export interface LogTail {
  position: LogPosition;
  /** When the runtime last wrote to the file, by the node's wall clock. */
  writtenAtMs: number;
  /** Oldest first, with their colours and carriage returns. None if nothing has been written since. */
  lines: string[];
}

/**
 * The lines that a container has logged after `since`, within the last `bytes` of its log. However fast it writes, this
 * is one read, and for a quiet log one `stat`. Returns nothing if there is no such log, and `problem` if it cannot be read.
 */
export function readNewLines(
  path: string,
  bytes: number,
  since?: LogPosition,
): LogTail | { problem: string } | undefined {
  let fd: number | undefined;
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return undefined;
    if (since && isAt(stats, since)) return { position: since, writtenAtMs: stats.mtimeMs, lines: [] };
    fd = openLog(path);
    const { ino: inode, size, mtimeMs } = fstatSync(fd);
    const unread = since?.inode === inode && since.offset <= size ? since.offset : 0;
    const start = Math.max(unread, size - bytes);
    const buffer = Buffer.allocUnsafe(size - start);
    const length = readSync(fd, buffer, 0, buffer.length, start);
    // The runtime may be in the middle of a record.
    const end = buffer.subarray(0, length).lastIndexOf(0x0a) + 1;
    const lines = parseWindow(buffer.toString("utf8", 0, end), start > unread);
    return { position: { inode, offset: end > 0 ? start + end : unread }, writtenAtMs: mtimeMs, lines };
  } catch (error) {
    const code = briefOf(error);
    return code === "ENOENT" ? undefined : { problem: `${path} cannot be read (${code})` };
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

/** Whether `readNewLines` has something to read or a problem to tell. */
export function hasNewLines(path: string, since: LogPosition | undefined): boolean {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return !!stats && !isAt(stats, since);
  } catch {
    return true;
  }
}

function isAt({ ino, size }: Stats, position: LogPosition | undefined): boolean {
  return position?.inode === ino && position.offset === size;
}

/** A bar's record can be longer than the window. What follows a carriage return in it is whole without its start. */
function parseWindow(text: string, isCut: boolean): string[] {
  const lines = parseRecords(text, isCut).filter(Boolean);
  const first = isCut ? text.slice(0, text.indexOf("\n")) : "";
  const redrawnAt = first.indexOf("\r");
  return redrawnAt < 0 ? lines : [first.slice(redrawnAt), ...lines];
}
