import { messageOf, UserError } from "../base/errors.ts";
import { clean } from "../base/text.ts";

const MAX_DEPTH = 8;
/** A comment, a string with the colon that makes it a key, or a bare key. */
const TOKEN = /#.*|"((?:[^"\\]|\\.)*)"(\s*:)?|\b(\w+)(:)\s/g;

/** Bun's YAML parser takes no memory to load, and reads JSON. Its errors give no line, and it checks no limit. */
export function parseJson(text: string): unknown {
  let value: unknown;
  try {
    value = Bun.YAML.parse(text.replace(/\n---\s*$/, ""));
  } catch (error) {
    if (error instanceof RangeError) checkDepth(Infinity);
    throw new UserError(`it is not valid JSON (${clean(messageOf(error))}); name it .yaml to be told the line`);
  }
  const kept = keysIn(value, 1, new Set());
  for (const [, quoted, afterQuoted, key = quoted ?? "", colon = afterQuoted] of text.matchAll(TOKEN)) {
    // Of a key that appears twice, the parser silently keeps the last value.
    if (!colon || key.includes("\\")) continue;
    if (!kept.includes(key)) throw new UserError(`a key appears twice, so "${clean(key, 60)}" would be lost`);
    kept.splice(kept.indexOf(key), 1);
  }
  return value;
}

/** `seen` keeps aliases from being expanded. */
function keysIn(value: unknown, depth: number, seen: Set<unknown>): string[] {
  if (typeof value !== "object" || value === null || seen.has(value)) return [];
  checkDepth(depth);
  seen.add(value);
  return Object.entries(value).flatMap(([key, inner]) => [key, ...keysIn(inner, depth + 1, seen)]);
}

export function checkDepth(depth: number): void {
  if (depth > MAX_DEPTH) throw new UserError(`it is nested more than ${MAX_DEPTH} levels deep`);
}
