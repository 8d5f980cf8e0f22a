import { closeSync, fstatSync, fsyncSync, mkdirSync, openSync, rmSync, statSync, writeFileSync } from "node:fs";
import { type LaneName, listSegments, segmentPath } from "./segments.ts";

const SEGMENT_BYTES = 256 * 1024;
/** How much is buffered in memory while the disk fails. */
const MAX_PENDING_BYTES = 512 * 1024;

export interface LaneOptions {
  dir: string;
  name: LaneName;
  maxBytes: number;
  /** The frames that let a reader begin at this file. */
  opening(segment: number): Buffer[];
}

interface Segment {
  number: number;
  bytes: number;
  openingBytes: number;
}

/** One series of files, capped by dropping the oldest. A file is opened for each write, so a mended disk is noticed. */
export class Lane {
  readonly segmentBytes: number;
  private pending: Buffer[] = [];
  private pendingBytes = 0;
  /** Unknown until the folder has been listed, and again after a fault. */
  private segments: Segment[] | undefined;
  private hasGap = false;

  constructor(private readonly options: LaneOptions) {
    this.segmentBytes = Math.min(SEGMENT_BYTES, options.maxBytes / 8);
  }

  /** True when the buffer must be flushed to keep the segment within its size. */
  get needsFlush(): boolean {
    return this.pendingBytes >= this.segmentBytes / 4;
  }

  add(frame: Buffer): void {
    this.pending.push(frame);
    this.pendingBytes += frame.length;
    while (this.pendingBytes > MAX_PENDING_BYTES) {
      this.pendingBytes -= this.pending.shift()?.length ?? 0;
      this.hasGap = true;
    }
  }

  /** Throws the disk's error, and keeps what it could not write. */
  write(): void {
    if (this.pending.length === 0) return;
    try {
      this.appendTo(this.current());
    } catch (error) {
      this.segments = undefined;
      throw error;
    }
    this.pending = [];
    this.pendingBytes = 0;
    this.hasGap = false;
  }

  sync(): void {
    const last = this.segments?.at(-1);
    if (!last) return;
    for (const path of [this.pathOf(last), this.options.dir]) withFile(path, "r", fsyncSync);
  }

  /** Returns whether there was a file to drop. */
  dropOldest(): boolean {
    this.segments ??= this.scan();
    const [oldest] = this.segments;
    if (!oldest) return false;
    rmSync(this.pathOf(oldest), { force: true });
    this.segments.shift();
    return true;
  }

  private current(): Segment {
    this.segments ??= this.scan();
    const last = this.segments.at(-1);
    if (last && last.bytes - last.openingBytes < this.segmentBytes) return last;
    const next = { number: (last?.number ?? 0) + 1, bytes: 0, openingBytes: 0 };
    this.segments.push(next);
    return next;
  }

  private appendTo(segment: Segment): void {
    withFile(this.pathOf(segment), "a", (fd) => {
      segment.bytes = fstatSync(fd).size;
      // A full disk may have cut the file's opening frames short, so after a failed write they are written again.
      const needsOpening = segment.bytes === 0 || this.hasGap;
      const bytes = Buffer.concat([...(needsOpening ? this.options.opening(segment.number) : []), ...this.pending]);
      if (segment.bytes === 0) segment.openingBytes = bytes.length - this.pendingBytes;
      segment.bytes += bytes.length;
      this.trim();
      this.hasGap = needsOpening;
      writeFileSync(fd, bytes);
    });
  }

  private trim(): void {
    const segments = this.segments ?? [];
    let totalBytes = segments.reduce((sum, segment) => sum + segment.bytes, 0);
    while (totalBytes > this.options.maxBytes && segments.length > 1) {
      totalBytes -= segments[0]?.bytes ?? 0;
      this.dropOldest();
    }
  }

  private scan(): Segment[] {
    const { dir, name } = this.options;
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    return listSegments(dir, name).map((number) => ({
      number,
      bytes: statSync(segmentPath(dir, name, number)).size,
      openingBytes: 0,
    }));
  }

  private pathOf(segment: Segment): string {
    return segmentPath(this.options.dir, this.options.name, segment.number);
  }
}

function withFile(path: string, flags: string, use: (fd: number) => void): void {
  const fd = openSync(path, flags, 0o600);
  try {
    use(fd);
  } finally {
    closeSync(fd);
  }
}
