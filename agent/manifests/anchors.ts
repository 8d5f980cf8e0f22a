import { type Document, isAlias, isMap, isScalar, isSeq, type Node, type Pair, visit, type YAMLMap } from "yaml";
import type { Path } from "../model/manifest.ts";

/** The anchor through which a change at this path would reach another place, or from which its value comes. */
export function findSharedAnchor(document: Document, path: Path): string | undefined {
  let node: unknown = document.contents;
  for (const key of [...path, undefined]) {
    if (isAlias(node)) return node.source;
    if (!isMap(node) && !isSeq(node) && !isScalar(node)) return undefined;
    if (node.anchor && isCopied(document, node, key)) return node.anchor;
    if (key === undefined || isScalar(node)) return undefined;
    const merged = isMap(node) && findMergedAnchor(document, node, key);
    if (merged) return merged;
    node = isMap(node) ? findPair(node, key)?.value : node.items[Number(key)];
  }
  return undefined;
}

export function findPair(map: YAMLMap, key: string | number): Pair | undefined {
  return map.items.findLast((pair) => isScalar(pair.key) && pair.key.value === key);
}

/** A map that merges the node does not get a key that it has itself. */
function isCopied(document: Document, node: Node, key: string | number | undefined): boolean {
  let isFound = false;
  visit(document, {
    Alias(_, alias, parents) {
      if (alias.source !== node.anchor || alias.resolve(document) !== node) return;
      const [map, pair] = (isSeq(parents.at(-1)) ? parents.slice(0, -1) : parents).slice(-2);
      const isOverridden = key !== undefined && isMap(map) && !listEffectiveMerges(map, key).includes(pair as Pair);
      isFound ||= !(isOverridden && isMerge(pair as Pair));
    },
  });
  return isFound;
}

function findMergedAnchor(document: Document, map: YAMLMap, key: string | number): string | undefined {
  const sources = listEffectiveMerges(map, key).flatMap(({ value }) => (isSeq(value) ? value.items : [value]));
  const source = sources.find((each) => (isAlias(each) || isMap(each)) && key in Object(each.toJS(document)));
  return source ? (isAlias(source) ? source.source : "<<") : undefined;
}

/** In the parser of Kubernetes, a merge also overrides the keys that stand before it. */
function listEffectiveMerges(map: YAMLMap, key: string | number): Pair[] {
  return map.items.slice(map.items.indexOf(findPair(map, key) as Pair) + 1).filter(isMerge);
}

function isMerge({ key }: Pair): boolean {
  return isScalar(key) && key.source === "<<" && key.type === "PLAIN";
}
