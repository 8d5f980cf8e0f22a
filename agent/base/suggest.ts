import { distance } from "fastest-levenshtein";

/** The known word that was probably meant, if one is near enough. */
export function suggest(word: string, known: readonly string[]): string | undefined {
  const fold = (text: string): string => text.toLowerCase().replace(/[-_ ]/g, "");
  const ranked = known.map((name) => ({ name, edits: distance(fold(word), fold(name)) }));
  const [best] = ranked.sort((a, b) => a.edits - b.edits);
  if (best && best.edits <= Math.max(best.name.length > 3 ? 2 : 1, best.name.length / 3)) return best.name;
  return word.length >= 3 ? known.find((name) => fold(name).startsWith(fold(word))) : undefined;
}
