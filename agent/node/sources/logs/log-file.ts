import { closeSync, constants, fstatSync, openSync, readdirSync, readlinkSync, readSync, statSync } from "node:fs";
import { briefOf } from "../../../base/errors.ts";

/** How far back from its end a log is searched for the lines that name the error. */
const WINDOW_BYTES = 256 * 1024;
/** The kubelet rotates a log at 10 MiB by default, so one of this size may be next. */
const LARGE_BYTES = 2 ** 20;
const RECORD = /^\S{1,40} (stdout|stderr) ([PF])\S{0,40}(?: |$)/;

export interface Output {
  lines: string[];
  /** The log began before these lines. */
  isCut: boolean;
  endLost: boolean;
}

/**
 * The log of one run of a container. The kubelet removes the file with the pod, and an open descriptor keeps it.
 * An inotify watch would wake the agent at each line, so a rotation is found by asking.
 */
export class LogFile {
  /** Why the file cannot be opened, unless it is merely absent. */
  problem: string | undefined;
  isLarge = false;
  /** The file that was rotated last, if any, and then the current one. */
  private readonly fds: number[] = [];
  private inode: number | undefined;
  private readonly name: string;

  constructor(
    private readonly dir: string,
    readonly restarts: number,
  ) {
    this.name = `${restarts}.log`;
  }

  get isOpen(): boolean {
    return this.fds.length > 0;
  }

  /** Opens the file if it is new. Returns whether it exists. */
  refresh(): boolean {
    try {
      const stats = statSync(`${this.dir}/${this.name}`, { throwIfNoEntry: false });
      if (!stats) return false;
      this.isLarge ||= stats.size >= LARGE_BYTES;
      if (stats.ino === this.inode) return true;
      // A rotated file has the time after its name, and all but the latest are compressed.
      const rotated = readdirSync(this.dir).filter((name) => name.startsWith(this.name) && /\.\d+-\d+$/.test(name));
      const names = [...rotated.sort().slice(-1), this.name];
      const opened: number[] = [];
      try {
        for (const name of names) opened.push(openLog(`${this.dir}/${name}`));
      } catch (error) {
        for (const fd of opened) closeSync(fd);
        throw error;
      }
      this.close();
      this.fds.push(...opened);
      this.inode = fstatSync(opened.at(-1) as number).ino;
      this.isLarge ||= rotated.length > 0;
      this.problem = undefined;
      return true;
    } catch (error) {
      if (briefOf(error) !== "ENOENT") this.problem = `${this.dir}/${this.name} cannot be read (${briefOf(error)})`;
      return false;
    }
  }

  read(): Output {
    const chunks: Buffer[] = [];
    let left = WINDOW_BYTES;
    for (const fd of this.fds.toReversed()) {
      const { size } = fstatSync(fd);
      const chunk = Buffer.allocUnsafe(Math.min(size, left));
      chunks.unshift(chunk.subarray(0, readSync(fd, chunk, 0, chunk.length, size - chunk.length)));
      left -= chunk.length;
    }
    const isCut = left === 0;
    const endLost = readlinkSync(`/proc/self/fd/${this.fds.at(-1)}`).includes(`/${this.name}.`);
    return { lines: parseRecords(Buffer.concat(chunks).toString(), isCut), isCut, endLost };
  }

  close(): void {
    for (const fd of this.fds.splice(0)) closeSync(fd);
  }
}

export function openLog(path: string): number {
  return openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
}

/** Joins the parts of each line. A record is a time, the stream, `P` for a part or `F` for a line's last, and the text. */
export function parseRecords(text: string, isCut: boolean): string[] {
  const lines: string[] = [];
  const parts = new Map<string, string>();
  const begun = new Set<string>();
  const finish = (stream: string, line: string): void => {
    // After a cut, a stream's first line may begin inside a secret. What follows a carriage return begins anew.
    const isWhole = !isCut || begun.has(stream);
    lines.push(isWhole ? line : line.includes("\r") ? line.slice(line.indexOf("\r")) : "");
    begun.add(stream);
    parts.delete(stream);
  };
  const records = text.split("\n").slice(isCut ? 1 : 0);
  for (const [at, record] of records.entries()) {
    const [head, stream = "", tag] = RECORD.exec(record) ?? [];
    if (!head) continue;
    // Far from the cut, a stream's first record is a line's first too.
    if (at >= 16 && !parts.has(stream)) begun.add(stream);
    const line = (parts.get(stream) ?? "") + record.slice(head.length);
    if (tag === "F") finish(stream, line);
    else parts.set(stream, line);
  }
  for (const [stream, line] of parts) finish(stream, line);
  return lines;
}
