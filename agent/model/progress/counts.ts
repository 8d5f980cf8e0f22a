import { COUNTER_FORMS, type Form, GAUGE, GAUGE_AFTER, PROGRAM_FORMS, TRYING } from "./forms.ts";

/** An engine may add up the totals of all its steps in an int64. */
export const MAX_TOTAL = 1e12;
export const MAX_LINE_LENGTH = 1024;

const EXPONENTS: Record<string, string> = { k: "e3", M: "e6", G: "e9", T: "e12" };
/** Every form has one of these, and most lines of a log have none. */
const MAY_COUNT = /\d(?:%|\)? ?\/ ?\d| (?:out )?of \d| {1,4}\d{1,3}(?::\d\d|[dh] ))/;
/** One search rules out all the programs at once. */
const ANY_PROGRAM = new RegExp(
  PROGRAM_FORMS.map(({ pattern }) => pattern.source.replace(/\(\?<\w+>/g, "(?:")).join("|"),
);
const NEARBY_CHARACTERS = 12;

/** What one line says of one counter. `done` may be above `total`. */
export interface Count {
  form: Form;
  /** What it counts, where its form does not say. */
  label?: string;
  /** What it has got to, without its numbers. */
  item?: string;
  done: number;
  total: number;
}

/** The counters in a line that has no terminal codes and is trimmed, the outermost first. */
export function findCounts(line: string): Count[] {
  if (line.length > MAX_LINE_LENGTH || !MAY_COUNT.test(line)) return [];
  const counts: Count[] = [];
  let caption = line;
  for (const form of ANY_PROGRAM.test(line) ? PROGRAM_FORMS : []) {
    const match = form.pattern.exec(line);
    if (!match) continue;
    counts.push(toCount(form, match));
    caption = caption.slice(0, match.index).trimEnd();
  }
  const outer = caption && findCounter(caption);
  return outer ? [outer, ...counts] : counts;
}

function findCounter(text: string): Count | undefined {
  for (const form of COUNTER_FORMS) {
    const match = form.pattern.exec(text);
    if (!match) continue;
    if (TRYING.test(text) || (match.groups?.label && isGauge(text, match)) || mayBeDate(match)) return undefined;
    return toCount(form, match);
  }
  return undefined;
}

/** Judges by the counter's own words and the one before them. */
function isGauge(text: string, { 0: words, index }: RegExpExecArray): boolean {
  const before = /[a-z]{1,12} $/i.exec(text.slice(Math.max(0, index - NEARBY_CHARACTERS), index))?.[0] ?? "";
  const after = GAUGE_AFTER.test(text.slice(index + words.length));
  return after || GAUGE.test(words) || (GAUGE.test(before) && !/^(?:running|on|at) $/i.test(before));
}

/** `03/12`, `12/03` and `3/2026`. */
function mayBeDate({ groups: { done = "", total = "" } = {} }: RegExpExecArray): boolean {
  const isMonthOfYear = Number(done) <= 12 && /^(?:199\d|20(?!00)\d\d)$/.test(total);
  return isMonthOfYear || /^0\d/.test(total) || (/^0\d$/.test(done) && ["10", "11", "12"].includes(total));
}

function toCount(form: Form, { groups = {} }: RegExpExecArray): Count {
  const { percent, done = percent, left, label, item } = groups;
  const total = percent === undefined ? toNumber(groups.total) : 100;
  const count = left ? Math.max(0, total - toNumber(left)) : toNumber(done);
  return { form, label: label?.toLowerCase(), item: item?.replace(/\d/g, ""), done: count, total };
}

function toNumber(text: string = ""): number {
  return Math.floor(Number(text.replaceAll(",", "").replace(/[kMGT]$/, (unit) => EXPONENTS[unit] ?? "")));
}
