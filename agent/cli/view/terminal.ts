import { styleText } from "node:util";
import { briefOf, codeOf } from "../../base/errors.ts";
import { UNPRINTABLE } from "../../base/text.ts";

const NARROWEST = 40;
const LINES_PER_WRITE = 100;
/** Left to itself, the collector lets tens of MiB of printed text pile up. */
const WRITES_PER_COLLECTION = 20;

export type Style = "bold" | "dim" | "red" | "green" | "yellow" | "cyan";
export type Part = string | [Style | undefined, string];

/** Lays out text. Every line that a command prints is made here, so no name or message can carry an escape through. */
export class Terminal {
  /** `width` is infinite for a pipe, where a line is never broken. */
  constructor(
    readonly width: number,
    private readonly colour: boolean,
  ) {}

  static of(stream: NodeJS.WriteStream = process.stdout, env: NodeJS.ProcessEnv = process.env): Terminal {
    if (!stream.isTTY) return new Terminal(Infinity, false);
    return new Terminal(Math.max(NARROWEST, stream.columns || 80), !env.NO_COLOR && env.TERM !== "dumb");
  }

  line(...parts: Part[]): string {
    return parts.map((part) => (typeof part === "string" ? printable(part) : this.paint(...part))).join("");
  }

  /** `head`, then `text` wrapped so that it stays to the right of it. */
  hang(head: Part[], text: string, style?: Style): string[] {
    const start = this.line(...head);
    const indent = Bun.stringWidth(start);
    const room = Math.max(10, this.width - indent);
    const rows = room === Infinity ? [text] : Bun.wrapAnsi(printable(text), room, { hard: true }).split("\n");
    return rows.map((row, index) => (index === 0 ? start : " ".repeat(indent)) + this.paint(style, row));
  }

  private paint(style: Style | undefined, text: string): string {
    return style && this.colour && text
      ? styleText(style, printable(text), { validateStream: false })
      : printable(text);
  }
}

function printable(text: string): string {
  return String(text).replace(UNPRINTABLE, " ");
}

/** Generated names differ at their ends, so it is the middle that goes. */
export function shorten(text: string, width: number): string {
  if (text.length <= width) return text;
  const tail = Math.ceil((width - 1) / 2);
  return `${text.slice(0, width - 1 - tail)}…${text.slice(-tail)}`;
}

/** `JSON.stringify` leaves C1 controls and direction marks as they are, and a terminal obeys those too. */
export function toJson(value: unknown, indent?: number): string {
  const escaped = (text: string): string =>
    text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return JSON.stringify(value, null, indent).replace(UNPRINTABLE, (mark) => (mark === "\n" ? mark : escaped(mark)));
}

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
