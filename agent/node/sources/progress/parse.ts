import type { ProgressFault } from "../../../../proto/observation.ts";
import type { FileTail } from "../../../model/engine.ts";
import { findCounts, MAX_LINE_LENGTH, MAX_TOTAL } from "../../../model/progress/counts.ts";
import { PROGRAM_FORMS } from "../../../model/progress/forms.ts";
import { lastLines, type TailLine } from "./lines.ts";

const MAX_LINES_BACK = 16;

// A comma before exactly three digits may mark thousands or decimals, so it is not read at all.
const NUMBER = String.raw`\+?(?:\d+(?:\.\d*|,(?!\d{3}(?!\d))\d+)?|\.\d+)(?:[eE][-+]?\d+)?`;
const FRACTION = new RegExp(String.raw`^(${NUMBER})\s*/\s*(${NUMBER})$`);
const PERCENTAGE = new RegExp(String.raw`^(${NUMBER})\s*%$`);
const UNFINISHED = new RegExp(String.raw`^${NUMBER}\s*/$`);
const BARE = new RegExp(`^${NUMBER}$`);
const TQDM_WITHOUT_TOTAL = /\d[a-zA-Z]* \[\d+:\d\d(?::\d\d)?, /;

/** Neither `progress` nor `cause` is present for a file that is empty or plainly half written. */
export interface ParsedProgress {
  /** Canonical `N/M`, from the last line that is usable. */
  progress?: string;
  /** A hash of the last line, where that says more than `progress`. */
  lineHash?: number;
  /** What is wrong with the very last line. */
  cause?: ProgressFault["cause"];
  /** The last line has no line ending, so more of it may follow. */
  open?: boolean;
}

export function parseProgress(tail: FileTail): ParsedProgress {
  const [last, ...earlier] = lastLines(tail).slice(0, MAX_LINES_BACK);
  if (!last) return {};
  const parsed = !last.ended && UNFINISHED.test(last.text) ? {} : parseLine(last);
  const progress = parsed.progress ?? earlier.map(parseLine).find((line) => line.progress)?.progress;
  const saysMore = parsed.cause !== undefined || (parsed.progress !== undefined && parsed.progress !== last.text);
  return {
    ...parsed,
    ...(progress && { progress }),
    ...(saysMore && { lineHash: Bun.hash.crc32(last.text) }),
    ...(!last.ended && { open: true }),
  };
}

function parseLine({ text, cut }: TailLine): ParsedProgress {
  if (cut || text.length > MAX_LINE_LENGTH) return { cause: "unreadable" };
  const [, done, total = "100"] = FRACTION.exec(text) ?? PERCENTAGE.exec(text) ?? [];
  if (done) return canonical(done, total);
  // A file holds one value at a time, so a bar says more than the counter in its caption.
  const count = findCounts(text).at(-1);
  const known = count && canonical(`${count.done}`, `${count.total}`);
  const parsed = count && PROGRAM_FORMS.includes(count.form) ? known : (agreedFraction(text) ?? known);
  if (parsed) return parsed;
  return { cause: BARE.test(text) || TQDM_WITHOUT_TOTAL.test(text) ? "bare-number" : "unreadable" };
}

/** A status line can hold dates, speeds and other fractions. The one that its percentage confirms is the progress. */
function agreedFraction(text: string): ParsedProgress | undefined {
  const percentages = [...text.matchAll(/(?<![\d.,-])(\d{1,3}(?:[.,]\d+)?) ?%/g)].map(([, p = ""]) =>
    Number(p.replace(",", ".")),
  );
  const fractions = [...text.matchAll(/(?<![\w.,/-])(\d{1,13}) ?\/ ?(\d{1,13})(?![\w/]|[.,]\d)/g)];
  const [, done, total] =
    fractions.find(([, n, m]) =>
      percentages.some((percentage) => Math.abs(percentage - (100 * Number(n)) / Number(m)) < 1),
    ) ?? [];
  return done && total ? canonical(done, total) : undefined;
}

function canonical(doneText: string, totalText: string): ParsedProgress {
  const done = Math.floor(Number(doneText.replace(",", ".")));
  const total = Math.floor(Number(totalText.replace(",", ".")));
  if (total === 0) return { cause: "zero-total" };
  if (total > MAX_TOTAL) return { cause: "too-large" };
  return done > total ? { cause: "over-total" } : { progress: `${done}/${total}` };
}
