import { execFileSync } from "node:child_process";
import { closeSync, constants, openSync, writeSync } from "node:fs";
import { join } from "node:path";

/** A FIFO that is fed records in the form of /dev/kmsg. */
export class FakeKmsg {
  readonly file: string;
  sequence = 0;
  private fd: number | undefined;

  constructor(dir: string) {
    this.file = join(dir, "kmsg");
    execFileSync("mkfifo", [this.file]);
    this.open();
  }

  open() {
    this.fd = openSync(this.file, constants.O_RDWR);
  }

  log(...lines: string[]) {
    for (const line of lines) this.raw(`3,${this.sequence++},81234567,-;${line}\n`);
  }

  raw(text: string) {
    writeSync(this.fd as number, text);
  }

  close() {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
  }
}
