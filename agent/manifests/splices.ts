import { isMap, isNode, isScalar, isSeq, type Node, type Pair, type Scalar, type YAMLMap } from "yaml";
import { findPair } from "./anchors.ts";

/** The values to set, by the keys and indexes that lead to them. */
export interface Values {
  [key: string]: Values | string;
}

/** Replaces the text from `start` to `end`. */
export interface Splice {
  start: number;
  end: number;
  text: string;
}

/** How the text around a place is written. */
interface Layout {
  /** One level of indentation. */
  unit: string;
  /** Inside braces, and not on lines of a block. */
  isFlow: boolean;
  /** Each key of a map in braces has a line to itself. */
  isSpread: boolean;
  keyQuote: string;
  valueQuote: string;
  colon: string;
  /** Inside the braces of a map on one line. */
  padding: string;
}

const QUOTES: Record<string, string> = { QUOTE_DOUBLE: '"', QUOTE_SINGLE: "'" };
const LINE_STARTS = "\r\n\ufeff";
const BLOCK: Layout = {
  unit: "  ",
  isFlow: false,
  isSpread: false,
  keyQuote: "",
  valueQuote: "",
  colon: ": ",
  padding: "",
};

/** The smallest changes to the text of a document that give it these values, in the style of their neighbours. */
export function listSplices(text: string, root: unknown, values: Values): Splice[] {
  return new Splicer(text).descend(root, values, BLOCK);
}

/** Of two insertions at one place, the earlier in the list comes first. */
export function applySplices(text: string, splices: Splice[]): string {
  const sorted = splices.toSorted((a, b) => a.start - b.start);
  const parts = sorted.map((splice, index) => text.slice(sorted[index - 1]?.end ?? 0, splice.start) + splice.text);
  return parts.join("") + text.slice(sorted.at(-1)?.end ?? 0);
}

class Splicer {
  constructor(private readonly text: string) {}

  descend(node: unknown, values: Values, outer: Layout): Splice[] {
    const entries = Object.entries(values);
    if (isSeq(node))
      return entries.flatMap(([index, inner]) => this.descend(node.items[Number(index)], inner as Values, outer));
    if (!isMap(node)) return [];
    const layout = this.readLayout(node, outer);
    const changes = entries.flatMap(([key, value]): Splice[] => {
      const pair = findPair(node, key);
      if (!pair) return [];
      if (isEmpty(pair.value, layout)) return this.fill(pair, value, layout);
      if (typeof value !== "string") return this.descend(pair.value, value, this.indent(pair, layout));
      return isScalar(pair.value) ? [replaceScalar(pair.value, value, layout)] : [];
    });
    const added = entries.filter(([key]) => !findPair(node, key));
    if (added.length === 0) return changes;
    return [
      ...changes,
      ...this[layout.isFlow ? "appendToFlow" : "appendToBlock"](node, Object.fromEntries(added), layout),
    ];
  }

  private readLayout(map: YAMLMap, outer: Layout): Layout {
    const last = map.items.findLast(({ key, value }) => isScalar(key) && isNode(value));
    if (!last) return { ...outer, isFlow: true, isSpread: false };
    const keyQuote = QUOTES[(last.key as Scalar).type ?? ""] ?? "";
    const isJson = !!map.flow && keyQuote === '"';
    const sibling = ["memory", "cpu"].map((name) => findPair(map, name)?.value).find(isScalar);
    const isTight = isJson && start(last.value) === end(last.key) + 1;
    const isSpread = !!map.flow && this.startsLine(start(last.key));
    return {
      unit: outer.unit,
      ...{ isFlow: !!map.flow, isSpread, keyQuote, colon: isTight ? ":" : ": " },
      valueQuote: isJson ? '"' : (QUOTES[sibling?.type ?? ""] ?? ""),
      padding: map.flow && this.text[start(map) + 1] === " " ? " " : "",
    };
  }

  /** Takes the unit of indentation from a map that stands under its key. */
  private indent({ key, value }: Pair, layout: Layout): Layout {
    const inner = isMap(value) ? value.items[0]?.key : undefined;
    if (!inner || !this.startsLine(start(inner))) return layout;
    const unit = this.margin(start(inner)).slice(this.margin(start(key)).length);
    return { ...layout, unit: unit || layout.unit };
  }

  /** For a key with no value, with `null`, or with JSON's `{}`. */
  private fill({ key, value: old }: Pair, value: Values | string, layout: Layout): Splice[] {
    const isBlank = !isNode(old) || start(old) === end(old);
    const afterColon = this.text.indexOf(":", end(key)) + 1;
    const [margin, newline] = this.readLine(start(key), layout);
    if (layout.isFlow || typeof value === "string") {
      const text = writeFlow(value, layout, margin, newline);
      if (!isNode(old)) return [insert(end(key), `: ${text}`)];
      return [isBlank ? insert(afterColon, ` ${text}`) : { start: start(old), end: end(old), text }];
    }
    const lines = writeBlock(value, layout, margin + layout.unit).map((line) => newline + line);
    const added = insert(this.findLineEnd(isBlank ? afterColon : end(old)), lines.join(""));
    if (isBlank) return [added];
    return [{ start: this.text.slice(0, start(old)).replace(/ $/, "").length, end: end(old), text: "" }, added];
  }

  private appendToBlock(map: YAMLMap, values: Values, layout: Layout): Splice[] {
    const lines = writeBlock(values, layout, this.margin(start(map.items.at(-1)?.key)));
    // A line break after a block scalar that ends the file would become part of its value.
    for (const pair of map.items.toReversed()) {
      const last = findLastNode(pair);
      const [at, newline] = [end(last), this.findNewline(start(pair.key))];
      if (/[\r\n]/.test(this.text[at - 1] ?? "")) return [insert(at, lines.map((line) => line + newline).join(""))];
      if (isScalar(last) && last.type?.startsWith("BLOCK")) continue;
      return [insert(this.findLineEnd(at), lines.map((line) => newline + line).join(""))];
    }
    return [];
  }

  private appendToFlow(map: YAMLMap, values: Values, layout: Layout): Splice[] {
    const last = map.items.at(-1);
    const [margin, newline] = this.readLine(start(last?.key ?? map), layout);
    const pairs = writePairs(values, layout, margin, newline);
    if (!last) return [insert(start(map) + 1, pairs.join(comma(layout)))];
    const at = end(isNode(last.value) ? last.value : last.key);
    if (!layout.isSpread) return [insert(at, pairs.map((pair) => comma(layout) + pair).join(""))];
    const lines = pairs.map((pair) => newline + margin + pair).join(",");
    // A comment stays on the line that it is about.
    const lineEnd = this.findLineEnd(at);
    const [rest, hasComma] = /^\s*(,)?\s*(?:#.*)?$/.exec(this.text.slice(at, lineEnd)) ?? [];
    if (rest === undefined) return [insert(at, `,${lines}`)];
    return hasComma ? [insert(lineEnd, `${lines},`)] : [insert(at, ","), insert(lineEnd, lines)];
  }

  private findLineStart(at: number): number {
    let start = at;
    while (start > 0 && !LINE_STARTS.includes(this.text[start - 1] as string)) start--;
    return start;
  }

  private findLineEnd(at: number): number {
    let end = at;
    while (end < this.text.length && !"\r\n".includes(this.text[end] as string)) end++;
    return end;
  }

  private startsLine(at: number): boolean {
    let start = at;
    while (start > 0 && " \t".includes(this.text[start - 1] as string)) start--;
    return start === 0 || LINE_STARTS.includes(this.text[start - 1] as string);
  }

  /** The margin and line ending for new lines. What stays on one line needs none, and that line may be the whole file. */
  private readLine(at: number, { isFlow, isSpread }: Layout): [margin: string, newline: string] {
    return isFlow && !isSpread ? ["", ""] : [this.margin(at), this.findNewline(at)];
  }

  /** The blanks that reach to this column, which the dash of a list's item may stand in. */
  private margin(at: number): string {
    return this.text.slice(this.findLineStart(at), at).replace(/[^\t]/g, " ");
  }

  /** That of this line, or for a last line that has none, of the line before. */
  private findNewline(at: number): string {
    const [start, end] = [this.findLineStart(at), this.findLineEnd(at)];
    const own = /^(\r\n?|\n)/.exec(this.text.slice(end, end + 2));
    return (own ?? /(\r?\n|\r)$/.exec(this.text.slice(Math.max(0, start - 2), start)))?.[0] ?? "\n";
  }
}

function isEmpty(node: unknown, { isSpread }: Layout): boolean {
  if (isMap(node)) return isSpread && node.items.length === 0;
  return !isNode(node) || (isScalar(node) && node.value === null);
}

function replaceScalar(scalar: Scalar, value: string, { valueQuote }: Layout): Splice {
  const staysNumber = typeof scalar.value === "number" && /^\d+$/.test(value);
  const quote =
    QUOTES[scalar.type ?? ""] ?? (valueQuote === '"' && typeof scalar.value === "number" && !staysNumber ? '"' : "");
  return { start: start(scalar), end: end(scalar), text: quote + value + quote };
}

function findLastNode({ key, value }: Pair): unknown {
  let node = value ?? key;
  while (isSeq(node) && !node.flow) node = node.items.at(-1);
  return isMap(node) && !node.flow ? findLastNode(node.items.at(-1) as Pair) : node;
}

function writeBlock(values: Values, layout: Layout, margin: string): string[] {
  const { keyQuote, valueQuote, unit } = layout;
  return Object.entries(values).flatMap(([key, value]) => {
    const head = `${margin}${keyQuote}${key}${keyQuote}:`;
    return typeof value === "string"
      ? [`${head} ${valueQuote}${value}${valueQuote}`]
      : [head, ...writeBlock(value, layout, margin + unit)];
  });
}

function writePairs(values: Values, layout: Layout, margin: string, newline: string): string[] {
  const { keyQuote, colon } = layout;
  return Object.entries(values).map(
    ([key, value]) => keyQuote + key + keyQuote + colon + writeFlow(value, layout, margin, newline),
  );
}

/** `margin` is that of the line on which it starts. */
function writeFlow(value: Values | string, layout: Layout, margin: string, newline: string): string {
  const { valueQuote, padding, unit, isSpread } = layout;
  if (typeof value === "string") return valueQuote + value + valueQuote;
  const pairs = writePairs(value, layout, margin + unit, newline);
  if (!isSpread) return `{${padding}${pairs.join(comma(layout))}${padding}}`;
  return `{${pairs.map((pair) => newline + margin + unit + pair).join(",")}${newline}${margin}}`;
}

function comma({ colon }: Layout): string {
  return colon.replace(":", ",");
}

function insert(at: number, text: string): Splice {
  return { start: at, end: at, text };
}

function start(node: unknown): number {
  return (node as Node).range?.[0] ?? 0;
}

function end(node: unknown): number {
  return (node as Node).range?.[1] ?? 0;
}
