import { closeSync, constants, openSync } from "node:fs";
import { type Clock, MINUTE, sleep } from "../../../base/clock.ts";
import { codeOf, messageOf } from "../../../base/errors.ts";
import { lineSplitter } from "../../../base/lines.ts";

const RECORD = /^(\d+),(\d+),[^;]*;(.*)$/;
/** Higher priorities carry another facility than the kernel's: a program wrote those records. */
const LAST_KERNEL_PRIORITY = 7;
const REOPEN_MS = 10;

export interface KernelLogOptions {
  file: string;
  clock: Clock;
  onLine(line: string): void;
  /** Records were overwritten before they could be read. */
  onGap(): void;
  onProblem(problem: string | undefined): void;
}

/** Gives each of the kernel's own lines in /dev/kmsg once, from the oldest that it still holds. */
export class KernelLog {
  private readonly stopped = new AbortController();
  private cancelRead: (() => void) | undefined;
  private sequence = -1;

  constructor(private readonly options: KernelLogOptions) {
    void this.run();
  }

  stop(): void {
    this.stopped.abort();
    this.cancelRead?.();
  }

  private async run(): Promise<void> {
    const { file, clock, onProblem } = this.options;
    const { signal } = this.stopped;
    while (!signal.aborted) {
      const sequenceBefore = this.sequence;
      const error = await this.read().then(
        () => new Error("it ended"),
        (thrown: unknown) => thrown,
      );
      if (signal.aborted) return;
      const code = codeOf(error);
      // EPIPE says that the ring has overtaken the reader. Any read that had worked is worth a retry.
      const isPassing = code === "EPIPE" || this.sequence > sequenceBefore;
      if (!isPassing) {
        const advice = code === "EPERM" || code === "EACCES" ? "; kernelLog needs a privileged container" : "";
        onProblem(`cannot read ${file} (${code ?? messageOf(error)}), so OOM victims are not named${advice}`);
      }
      await sleep(clock, isPassing ? REOPEN_MS : MINUTE, signal);
    }
  }

  private async read(): Promise<void> {
    const fd = openSync(this.options.file, constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      const reader = Bun.file(fd).stream().getReader();
      this.cancelRead = () => void reader.cancel().catch(() => {});
      const split = lineSplitter();
      for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
        this.options.onProblem(undefined);
        for (const record of split(chunk.value)) this.take(record);
      }
    } finally {
      this.cancelRead = undefined;
      closeSync(fd);
    }
  }

  private take(record: string): void {
    const [, priority, sequence, line] = RECORD.exec(record) ?? [];
    if (line === undefined || Number(sequence) <= this.sequence) return;
    if (Number(sequence) !== this.sequence + 1) this.options.onGap();
    this.sequence = Number(sequence);
    if (Number(priority) <= LAST_KERNEL_PRIORITY) this.options.onLine(line);
  }
}
