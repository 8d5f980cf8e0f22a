import { type CST, LineCounter, Parser, parseAllDocuments } from "yaml";
import { UserError } from "../base/errors.ts";
import { clean } from "../base/text.ts";
import { checkDepth } from "./json.ts";

const MAX_ALIASES = 50;

export function parseYaml(text: string): unknown {
  for (const token of new Parser().parse(text)) if (token.type === "document") checkNesting(token.value, 1);
  const lineCounter = new LineCounter();
  const documents = parseAllDocuments(text, { merge: true, logLevel: "error", prettyErrors: false, lineCounter });
  const [error] = documents.flatMap((document) => document.errors);
  if (error) {
    const { line } = lineCounter.linePos(error.pos[0]);
    throw new UserError(`line ${line} (${clean(text.split("\n")[line - 1] ?? "", 60)}): ${clean(error.message)}`);
  }
  const values = documents.map((document) => document.toJS({ maxAliasCount: MAX_ALIASES })).filter((v) => v !== null);
  if (values.length > 1) throw new UserError('it holds more than one YAML document; remove the "---" between them');
  return values[0];
}

function checkNesting(token: CST.Token | null | undefined, depth: number): void {
  if (!token || !("items" in token)) return;
  checkDepth(depth);
  for (const { key, value } of token.items) for (const inner of [key, value]) checkNesting(inner, depth + 1);
}
