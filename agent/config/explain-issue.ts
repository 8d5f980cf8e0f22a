import type { BaseIssue } from "valibot";
import { suggest } from "../base/suggest.ts";
import { clean, hideUrls } from "../base/text.ts";
import { isAlwaysWatched } from "./engines.ts";
import { fixFor, type SchemaNode } from "./fix-for.ts";
import { configSchema } from "./schema.ts";

/** A union is of a name and a mapping, and only the mapping has keys. */
function schemaAt(path: string[]): SchemaNode | undefined {
  let node: SchemaNode | undefined = configSchema as unknown as SchemaNode;
  for (const key of path) {
    if (node?.type === "union") node = node.options?.at(-1) as SchemaNode;
    node = node?.item ?? node?.entries?.[key];
    node = node?.wrapped ?? node;
  }
  return node?.type === "union" ? Object.assign({}, ...(node.options ?? [])) : node;
}

const keysAt = (path: string[]): string[] => Object.keys(schemaAt(path)?.entries ?? {});
const subjectOf = (path: string[]): string => (path.length > 0 ? `"${path.join(".")}"` : "the file");

/** Turns what the schema found into a sentence that names the key and suggests the fix. */
export function explainIssue(issue: BaseIssue<unknown>): string {
  // A union reports for each of its forms. One that got as far as a key was the form that was meant.
  const inner = issue.issues?.find((each) => each.path) ?? issue.issues?.[0];
  if (inner)
    return explainIssue({ ...inner, path: [...(issue.path ?? []), ...(inner.path ?? [])] as typeof issue.path });
  const path = (issue.path ?? []).map((item) => clean(hideUrls(String(item.key)), 60));
  if (issue.type === "strict_object" && issue.expected === "never") {
    // The schema takes a list for a mapping whose keys are numbers.
    if (!Array.isArray(issue.path?.at(-1)?.input))
      return `unknown key "${path.join(".")}"; ${hintFor(path.slice(0, -1), path.at(-1) ?? "")}`;
    return `${subjectOf(path.slice(0, -1))} must be a mapping of keys to values, not a list; remove the dashes`;
  }
  if (issue.type === "strict_object" && issue.path?.at(-1)?.origin === "key")
    return `${subjectOf(path.slice(0, -1))} needs the key "${path.at(-1)}"`;
  const given = issue.path?.at(-1)?.origin === "key" ? issue.input : (issue.path?.at(-1)?.value ?? issue.input);
  if (path.length === 2 && path[0] === "engines" && isAlwaysWatched(given))
    return `${subjectOf(path)} lists ${shown(given)}, whose pods are always watched; remove it`;
  // A receiver's URL may stand anywhere in a route, and in any spelling.
  if (path[0] === "notify" && typeof given === "string" && !/^[\w*, -]*$/.test(given))
    return `${subjectOf(path)} must be ${issue.message}`;
  // A `check` is of a value's range, so its form was right.
  const fix = issue.type === "check" ? undefined : fixFor(given, schemaAt(path));
  return `${subjectOf(path)} must be ${issue.message}, not ${shown(given)}${fix ? `; did you mean ${fix}?` : ""}`;
}

/** A collection is not printed: YAML's aliases can make one that holds itself. */
function shown(value: unknown): string {
  if (value === null || value === undefined) return "empty";
  if (Array.isArray(value)) return `a list of ${value.length}`;
  if (typeof value === "object") return "a mapping";
  return clean(typeof value === "string" ? JSON.stringify(hideUrls(value)) : String(value), 60);
}

function hintFor(parent: string[], key: string): string {
  const known = keysAt(parent);
  const [, head = "", mark, rest] = /^(\w+)([.:])(.+)$/.exec(key) ?? [];
  if (known.includes(head))
    return mark === ":" ? `did you mean "${head}: ${rest}"?` : `write "${rest}" below "${head}:"`;
  if (parent.length === 0 && key === "config") return `give only what is below "config:" in the chart's values`;
  if (parent[0] === "policies" && keysAt(parent.slice(2)).includes(key))
    return "it applies to the whole node, so it cannot be set in a policy";
  if (parent[0] === "notify" && key === "true") return 'write "on" in quotes, since YAML 1.1 tools read it as true';
  if (parent.at(-1) === "slack" && key === "url") return "put the URL in a Secret, and give its name as secret";
  const guess = suggest(key, known);
  if (guess) return `did you mean "${guess}"?`;
  const homes = known.filter((section) => keysAt([...parent, section]).includes(key));
  if (homes.length > 1) return "indent it below the key that it belongs to";
  if (parent.length > 0 && keysAt([]).includes(key)) return "it belongs at the top level, with no indent";
  const home = keysAt([]).find((section) => keysAt([section]).includes(key));
  return home ? `did you mean "${home}.${key}"?` : `the keys here are ${known.join(", ")}`;
}
