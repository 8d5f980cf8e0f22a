import type { BaseIssue } from "valibot";
import { suggest } from "../base/suggest.ts";
import { clean } from "../base/text.ts";
import { configSchema } from "./schema.ts";

interface Node {
  entries?: Record<string, Node>;
  wrapped?: Node;
  options?: string[];
}

function schemaAt(path: string[]): Node | undefined {
  let node: Node | undefined = configSchema as Node;
  for (const key of path) {
    node = node?.entries?.[key];
    node = node?.wrapped ?? node;
  }
  return node;
}

/** Turns what the schema found into a sentence that names the key and suggests the fix. */
export function explainIssue(issue: BaseIssue<unknown>): string {
  const path = (issue.path ?? []).map((item) => clean(String(item.key), 60));
  if (issue.type === "strict_object" && issue.expected === "never") return unknownKey(path);
  const subject = path.length > 0 ? `"${path.join(".")}"` : "the file";
  const given = issue.path?.at(-1)?.value ?? issue.input;
  const shown = clean(JSON.stringify(given) ?? "nothing", 60).replace(/^null$/, "empty");
  const fix = fixFor(given, issue.message, schemaAt(path)?.options);
  return `${subject} must be ${issue.message}, not ${shown}${fix ? `; did you mean ${fix}?` : ""}`;
}

function unknownKey(path: string[]): string {
  const key = path.at(-1) ?? "";
  const known = Object.keys(schemaAt(path.slice(0, -1))?.entries ?? {});
  const sections = Object.keys(configSchema.entries);
  const home = sections.find((section) => Object.hasOwn(schemaAt([section])?.entries ?? {}, key));
  const guess = suggest(key, known) ?? (home && `${home}.${key}`);
  const hint = guess ? `did you mean "${guess}"?` : `the keys here are ${known.join(", ")}`;
  return `unknown key "${path.join(".")}"; ${hint}`;
}

function fixFor(given: unknown, wanted: string, options: string[] | undefined): string | undefined {
  const text = clean(String(given), 60);
  // Helm and other YAML 1.1 tools turn a bare `off` into false.
  if (options) return given === false && options.includes("off") ? '"off", in quotes' : suggest(text, options);
  if (wanted.startsWith("true"))
    return /^(yes|on|true)$/i.test(text) ? "true" : /^(no|off|false)$/i.test(text) ? "false" : undefined;
  if (wanted === "a list" && typeof given === "string") return `[${text}]`;
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?([a-z]*)$/i.exec(text) ?? [];
  if (amount === undefined) return undefined;
  if (wanted.startsWith("a size")) return `${amount}Mi`;
  if (!wanted.startsWith("a duration")) return undefined;
  if (unit === "") return `${amount}s or ${amount}m`;
  const short = /^(ms|s|m(?!o)|h|d)/i.exec(unit.replace(/^milli/i, "ms"))?.[0];
  return short && `${amount}${short.toLowerCase()}`;
}
