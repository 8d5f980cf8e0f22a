import { briefOf, codeOf } from "../base/errors.ts";
import { printable } from "./view/terminal.ts";

const LINES_PER_WRITE = 100;
/** Left to itself, the collector lets tens of MiB of printed text pile up. */
const WRITES_PER_COLLECTION = 20;

export function print(lines: string[]): void {
  if (lines.length > 0) write(`${lines.join("\n")}\n`);
}

/** Takes lines no faster than the reader does. */
export async function printEach(lines: Iterable<string>): Promise<void> {
  let writes = 0;
  for (const batch of inBatches(lines, LINES_PER_WRITE)) {
    print(batch);
    await drained();
    if (++writes % WRITES_PER_COLLECTION === 0) Bun.gc(true);
  }
}

export function* inBatches<T>(items: Iterable<T>, size: number): Generator<T[]> {
  const batch: T[] = [];
  for (const item of items) if (batch.push(item) === size) yield batch.splice(0);
  yield batch;
}

let lastWrite: Promise<void> = Promise.resolve();
let mustFinish = false;
let isReaderGone = false;

/** For a command whose exit code is its answer: if its reader leaves, it goes on without printing. */
export function finishWithoutReader(): void {
  mustFinish = true;
}

export function write(text: string): void {
  if (isReaderGone) return;
  if (!process.stdout.listeners("error").includes(leave)) process.stdout.on("error", leave);
  lastWrite = new Promise((resolve) =>
    process.stdout.write(text, (error) => resolve(error ? leave(error) : undefined)),
  );
}

/** Resolves once all that was printed has left the process. What a slow reader has not taken piles up in memory. */
export function drained(): Promise<void> {
  return lastWrite;
}

export function warn(warnings: string[]): void {
  for (const warning of warnings) process.stderr.write(`stepwarden: ${printable(warning)}\n`);
}

/** One line on standard error, if that is a terminal. Each call replaces the last, and an empty text erases it. */
export function showProgress(text: string): void {
  const { stderr, env } = process;
  if (stderr.isTTY && env.TERM !== "dumb")
    stderr.write(`\r\x1b[2K${printable(text).slice(0, (stderr.columns || 80) - 1)}`);
}

/** A reader such as `head` closes the pipe once it has had enough. Any other fault has lost output. */
function leave(error: unknown): void {
  isReaderGone ||= codeOf(error) === "EPIPE";
  if (isReaderGone && mustFinish) return;
  if (isReaderGone) process.exit(0);
  warn([`standard output cannot be written (${briefOf(error)})`]);
  process.exit(2);
}
