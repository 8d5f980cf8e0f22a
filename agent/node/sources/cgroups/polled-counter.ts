import { closeSync, openSync, readSync } from "node:fs";

const NEWLINE = 0x0a;
const buffer = Buffer.alloc(32 * 1024);

/** A number in one of the kernel's files. Opening the file costs several times as much as reading it, so it stays open. */
export class PolledCounter {
  private fd: number | undefined;

  /** The number follows `label`, and ends its line. */
  constructor(
    private readonly file: string,
    private readonly label: string = "",
  ) {}

  read(): number | undefined {
    try {
      this.fd ??= openSync(this.file, "r");
      return this.find(this.fd);
    } catch {
      this.close();
      return undefined;
    }
  }

  close(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
  }

  /** The kernel gives a page at a time, and adds up all its counters anew for each. */
  private find(fd: number): number | undefined {
    for (let length = 0; ; ) {
      const count = readSync(fd, buffer, length, buffer.length - length, length);
      if (count === 0) return undefined;
      length += count;
      const at = this.label ? buffer.indexOf(this.label, 0, "latin1") : 0;
      const end = at < 0 ? -1 : buffer.indexOf(NEWLINE, at + this.label.length);
      if (end < 0 || end >= length) continue;
      const value = Number.parseInt(buffer.toString("latin1", at + this.label.length, end), 10);
      return Number.isNaN(value) ? undefined : value;
    }
  }
}
