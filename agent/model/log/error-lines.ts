import { AFTERMATH, ERROR_FORMS, type ErrorForm, HARMLESS, PREFIX, TRACEBACK, VAGUE_ERROR } from "./error-forms.ts";

const FORMS = Object.values(ERROR_FORMS);
const MOST_AFTER = 3;
/** A compiler's first error is the one that matters, and a program's last. */
const FIRST_ERRORS = 2;
const LAST_ERRORS = 3;

export interface LogLine {
  /** As it is shown, and without the prefix that a wrapper gave it. */
  text: string;
  bare: string;
  /** `message`: it belongs to the error before it. `vague`: an error of no known form. */
  kind: "error" | "message" | "vague" | "aftermath" | "harmless" | "other";
  form?: Omit<ErrorForm, "line">;
}

/** Takes lines as `cleanLine` leaves them. */
export function classifyLines(texts: string[]): LogLine[] {
  let isInTraceback = false;
  let open: { form: LogLine["form"]; left: number } | undefined;
  return texts.map((text): LogLine => {
    const bare = text.replace(PREFIX, "");
    const endsTraceback = isInTraceback && /^[\w.]{1,200}(?:: |$)/.test(bare);
    isInTraceback = TRACEBACK.test(bare) || (isInTraceback && bare.startsWith(" "));
    if (open && open.left-- > 0 && open.form?.after?.test(bare))
      return { text, bare, kind: "message", form: open.form };
    const known = endsTraceback ? { isFatal: true as const } : FORMS.find(({ line }) => line.test(bare));
    const kind = isInTraceback ? "aftermath" : classify(bare, known);
    const form = kind === "error" ? known : undefined;
    open = form && { form, left: MOST_AFTER };
    return { text, bare, kind, form };
  });
}

function classify(bare: string, form: LogLine["form"]): LogLine["kind"] {
  if ((!form || form.isLoose) && HARMLESS.test(bare)) return "harmless";
  // Test runners indent their errors, and npm gives an error and its aftermath one prefix.
  if (form && /^(?: {2}|npm )/.test(bare) && !form.isFatal) return "error";
  if (AFTERMATH.some((pattern) => pattern.test(bare))) return "aftermath";
  return form ? "error" : VAGUE_ERROR.test(bare) ? "vague" : "other";
}

/** The few lines that best name the error, in their order. */
export function findErrorLines(lines: LogLine[]): LogLine[] {
  const known = lines.flatMap(({ kind }, at) => (kind === "error" ? at : []));
  const vague = lines.flatMap(({ kind }, at) => (kind === "vague" && at > (known.at(-1) ?? -1) ? at : []));
  const distinct = (places: number[]): number[] =>
    [...new Map(places.map((at) => [lines[at]?.bare, at])).values()].sort((a, b) => a - b);
  const errors = distinct(known);
  const chosen = [
    ...errors.slice(0, FIRST_ERRORS),
    ...errors.slice(-LAST_ERRORS),
    ...distinct(vague).slice(errors.length > 0 ? -1 : -LAST_ERRORS),
  ];
  return [...new Set(chosen.flatMap((at) => withContext(lines, at)))];
}

function withContext(lines: LogLine[], at: number): LogLine[] {
  const before = lines[at - 1];
  const start = before && lines[at]?.form?.before?.test(before.bare) ? at - 1 : at;
  let end = at + 1;
  while (lines[end]?.kind === "message") end += 1;
  return lines.slice(start, end);
}
