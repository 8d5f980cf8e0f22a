import { type Complaint, findComplaint } from "./complaints.ts";
import { classifyLines, findErrorLines } from "./error-lines.ts";
import { shorten, splitLines } from "./lines.ts";

export const TAIL_LINES = 10;

/** What is kept of a failed container's log. */
export interface LogExcerpt {
  tail: string[];
  /** The lines above the tail that name an error. */
  errorsAbove: string[];
  complaint?: Complaint;
}

export interface ExcerptOptions {
  tailLines?: number;
  /** Matches the lines that are not the program's. */
  noise?: RegExp;
  /** Hides credentials while the lines are whole and have their neighbours. */
  redact?: (lines: string[]) => string[];
}

export function excerptLog(text: string, { tailLines = TAIL_LINES, noise, redact }: ExcerptOptions = {}): LogExcerpt {
  const shown = splitLines(redact?.(text.split("\n")).join("\n") ?? text);
  const lines = classifyLines(shown.filter((line) => !noise?.test(line)));
  const tail = lines.slice(-tailLines);
  const above = findErrorLines(lines).filter((line) => !tail.includes(line));
  return {
    tail: tail.map(({ text }) => shorten(text)),
    errorsAbove: above.map(({ text }) => shorten(text)),
    complaint: findComplaint(lines),
  };
}
