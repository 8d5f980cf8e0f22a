import { CST, type Document, Lexer, parseAllDocuments } from "yaml";
import { orUndefined } from "../base/errors.ts";
import { parseYamlNatively } from "../base/yaml-value.ts";

/** Like kubectl, it lets the last of two equal keys win. */
const OPTIONS = { merge: true, uniqueKeys: false, prettyErrors: false, logLevel: "error" } as const;
const QUOTED = /"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'/sy;
/** Each takes a pass over the file. */
const MOST_REPAIRS = 500;

/** A tag, a directive, a bare CR or a leading comma, on which the two parsers may disagree. */
const NOT_PLAIN = /(?:^|[\s[{,])![^\s=]|^%|\r(?!\n)|(?:^ *|[-:?]\s+),/m;
/** What Bun makes of a key that is empty or a map, as in a template's `{{ x }}`. */
const ODD_KEY = /"(?:null|\[object Object\])":/;

/** Whether a value can stand in several places. */
export function mayShareValues(text: string): boolean {
  return (text.includes("&") && text.includes("*")) || text.includes("<<");
}

/**
 * Each document's values, from Bun's parser, which is dozens of times as fast but knows no positions. Absent for
 * whatever is invalid or unusual, which is left to `parseLeniently`.
 */
export function readPlainYaml(text: string): unknown[] | undefined {
  if (mayShareValues(text) || NOT_PLAIN.test(text)) return undefined;
  const json = orUndefined(() => JSON.stringify(parseYamlNatively(text)));
  return json && !ODD_KEY.test(json) ? JSON.parse(json) : undefined;
}

/**
 * Parses what the parser of Kubernetes takes. That one lets a line inside quotes or brackets have any indentation,
 * which the standard forbids. Such lines are joined for the parser, and every character keeps its offset.
 */
export function parseLeniently(written: string): Document[] {
  // The parser does not take a bare CR for a line ending.
  let text = written.replace(/\r(?!\n)/g, "\n");
  const documents = parseAllDocuments(text, OPTIONS);
  if (documents.every(({ errors }) => errors.length === 0)) return documents;
  for (let repairs = 0; repairs < MOST_REPAIRS; repairs++) {
    const joined = joinFirstOutdented(text);
    if (joined === undefined || joined === text) break;
    text = joined;
  }
  return parseAllDocuments(text, OPTIONS);
}

function joinFirstOutdented(text: string): string | undefined {
  const blank = (start: number, end: number, what: RegExp): string =>
    text.slice(0, start) + text.slice(start, end).replace(what, " ") + text.slice(end);
  let [at, contentEnd, isScalarNext] = [0, 0, false];
  for (const token of new Lexer().lex(text)) {
    const type: string | null = isScalarNext ? "content" : CST.tokenType(token);
    isScalarNext = type === "scalar";
    if (type === "flow-error-end")
      return /^(---|\.\.\.|$)/.test(text.slice(at, at + 3)) ? undefined : blank(contentEnd, at, /./gs);
    if (type === "scalar" || type === "doc-mode") continue;
    if (type?.endsWith("quoted-scalar")) {
      QUOTED.lastIndex = at;
      const length = QUOTED.exec(text)?.[0].length ?? 0;
      if (length > token.length) return blank(at, at + length, /[\r\n]/g);
    }
    at += token.length;
    if (!["space", "newline", "comment"].includes(type ?? "")) contentEnd = at;
  }
  return undefined;
}
