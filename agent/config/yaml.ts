import { type CST, LineCounter, Parser, parseAllDocuments } from "yaml";
import { UserError } from "../base/errors.ts";
import { clean, hideUrls } from "../base/text.ts";

const MAX_ALIASES = 50;
const MAX_DEPTH = 8;
/** Text pasted from a web page is laid out with no-break spaces. One in quotes, or between two words, is part of a value. */
const VALUE_OR_NO_BREAK_SPACE = /("(?:[^"\\\n]|\\.)*"|'.*?'|\b\u00a0+\b)|\u00a0/g;

/** YAML includes JSON. */
export function parseYaml(written: string): unknown {
  // The parser does not take a bare CR for a line ending.
  const text = written.replace(/\r\n?/g, "\n").replace(VALUE_OR_NO_BREAK_SPACE, (_, value) => value ?? " ");
  for (const token of new Parser().parse(text)) if (token.type === "document") checkNesting(token.value, 1);
  const lineCounter = new LineCounter();
  const documents = parseAllDocuments(text, { merge: true, logLevel: "error", prettyErrors: false, lineCounter });
  const [error] = documents.flatMap((document) => document.errors);
  if (error) {
    const { line, col } = lineCounter.linePos(error.pos[0]);
    // JSON is often one long line.
    const place = hideUrls(text.split("\n")[line - 1] ?? "").slice(col > 50 ? col - 20 : 0);
    throw new UserError(`line ${line} (${clean(place, 60)}): ${clean(hideUrls(error.message))}`);
  }
  const values = documents.map((document) => document.toJS({ maxAliasCount: MAX_ALIASES })).filter((v) => v !== null);
  if (values.length > 1) throw new UserError('it holds more than one YAML document; remove the "---" between them');
  return values[0];
}

function checkNesting(token: CST.Token | null | undefined, depth: number): void {
  if (!token || !("items" in token)) return;
  if (depth > MAX_DEPTH) throw new UserError(`it is nested more than ${MAX_DEPTH} levels deep`);
  for (const { key, value } of token.items) for (const inner of [key, value]) checkNesting(inner, depth + 1);
}
