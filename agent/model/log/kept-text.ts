import { LOG_TEXT_BYTES } from "../../../proto/history.ts";
import { classifyLines, findErrorLines } from "./error-lines.ts";
import { cleanLine, shorten } from "./lines.ts";
import { redactLines } from "./redact.ts";

const MOST_ERROR_BYTES = LOG_TEXT_BYTES / 3;
const EXCEPTION = /\b[A-Z][A-Za-z]{0,60}(?:Error|Exception)\b/;

export interface KeptText {
  text: string;
  /** As in `LogSummary`. */
  errorLines?: number;
  /** The class of the last exception that it names. Unlike a message, that is the same all over a fan-out. */
  exception?: string;
}

/** Reduces a log to its end and the lines above that name an error. `isCut`: the log began before these lines. */
export function keepText(output: string[], isCut: boolean): KeptText {
  const lines = classifyLines(redactLines(output).map(cleanLine).filter(Boolean));
  const texts = lines.map(({ text }) => text);
  const errors = findErrorLines(lines).map((line) => ({ at: lines.indexOf(line), text: shorten(line.text) }));
  const exception = errors.flatMap(({ text }) => EXCEPTION.exec(text) ?? []).at(-1);
  const fitting = lastWithin(
    errors.map(({ text }) => text),
    MOST_ERROR_BYTES,
  );
  const candidates = errors.slice(errors.length - fitting.length);
  // Each error line that is added shortens the end, which can push another one out of it.
  for (let above: string[] = []; ; ) {
    const tail = lastWithin(texts, LOG_TEXT_BYTES - countBytes(above));
    const start = texts.length - tail.length;
    const missing = candidates.filter(({ at }) => at < start).map(({ text }) => text);
    if (missing.length === above.length) {
      const errorLines = isCut || start > 0 ? above.length : undefined;
      return { text: [...above, ...tail].join("\n"), errorLines, exception };
    }
    above = missing;
  }
}

function countBytes(lines: string[]): number {
  return lines.reduce((sum, line) => sum + Buffer.byteLength(line) + 1, 0);
}

function lastWithin(lines: string[], bytes: number): string[] {
  let left = bytes;
  const firstTooMany = lines.findLastIndex((line) => {
    left -= countBytes([line]);
    return left < 0;
  });
  return lines.slice(firstTooMany + 1);
}
