import { type CST, Parser, parseAllDocuments, type YAMLError } from "yaml";
import { UserError } from "../base/errors.ts";
import { clean } from "../base/text.ts";

const MAX_DEPTH = 8;
const MAX_ALIASES = 50;

export function parseYaml(source: string): unknown {
  const text = source.replace(/\r\n?/g, "\n").replaceAll("\u00a0", " ");
  for (const token of new Parser().parse(text)) checkDepth(token.type === "document" ? token.value : undefined, 1);
  const documents = parseAllDocuments(text, { merge: true, logLevel: "error" });
  const [error] = documents.flatMap((document) => document.errors);
  if (error) throw new UserError(explain(error, text));
  const values = documents.map((document) => document.toJS({ maxAliasCount: MAX_ALIASES })).filter((v) => v !== null);
  if (values.length > 1) throw new UserError('it holds more than one YAML document; remove the "---" between them');
  return values[0];
}

function checkDepth(token: CST.Token | null | undefined, depth: number): void {
  if (!token || !("items" in token)) return;
  if (depth > MAX_DEPTH) throw new UserError(`it is nested more than ${MAX_DEPTH} levels deep`);
  for (const item of token.items) {
    checkDepth(item.key, depth + 1);
    checkDepth(item.value, depth + 1);
  }
}

function explain(error: YAMLError, text: string): string {
  const lines = text.split("\n");
  const fence = lines.findIndex((line) => line.startsWith("```"));
  if (fence >= 0) return `line ${fence + 1}: remove the \`\`\` marks that were copied with it`;
  // JSON may be indented with tabs.
  const isJson = text.trimStart().startsWith("{");
  const tabbed = isJson ? -1 : lines.findIndex((line) => /^ *\t\s*[^\s#]/.test(line));
  const slashes = lines.findIndex((line) => /^\s*\/[/*]/.test(line));
  if (slashes >= 0) return `line ${slashes + 1}: a comment must start with #`;
  const index = tabbed >= 0 ? tabbed : (error.linePos?.[0].line ?? 1) - 1;
  const rest = tabbed < 0 && error.code === "DUPLICATE_KEY" ? text.slice(error.pos[0]) : lines[index];
  const key = /^\s*"?([\w-]+)"?\s*:/.exec(rest ?? "")?.[1];
  const place = `line ${index + 1}${key ? `, key "${clean(key, 60)}"` : ""}`;
  if (tabbed >= 0) return `${place}: it is indented with a tab, which YAML forbids; use spaces`;
  if (error.code === "DUPLICATE_KEY") return `${place}: the key appears twice; merge the two`;
  return `${place}: ${clean(error.message.replace(/ at line \d+, column \d+:[\s\S]*/, ""))}`;
}
