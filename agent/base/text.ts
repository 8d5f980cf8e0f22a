import { stripANSI } from "bun";

export const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;
const UNPRINTABLE_RUNS = new RegExp(`${UNPRINTABLE.source}+`, "gu");

const SECRETS: [RegExp, string][] = [
  [/\beyJ[\w-]{5,}(\.[\w-]*){0,2}/g, "[redacted]"],
  [/\b(bearer|basic)\s+[\w+/=.~-]{8,}/gi, "$1 [redacted]"],
  [/(:\/\/)[^\s/@]+@/g, "$1[redacted]@"],
  [
    /(token|password|passwd|secret|key|signature|credential)(\\?"?\s*=\s*|\\?":\s*|:\s+(?=\S{12}))\S+/gi,
    "$1=[redacted]",
  ],
];

/** Makes text from outside safe to print and store: one bounded line, with no control characters. */
export function clean(text: string, maxLength: number = 253): string {
  const line = text
    .slice(0, maxLength * 4)
    .replace(UNPRINTABLE_RUNS, " ")
    .trim();
  return line.length > maxLength ? `${line.slice(0, maxLength - 3).toWellFormed()}...` : line;
}

/** As `clean`, for another program's error, which may quote a credential. */
export function cleanError(text: string, maxLength: number = 300): string {
  let line = stripANSI(cutSafely(text, maxLength));
  for (const [pattern, replacement] of SECRETS) line = line.replace(pattern, replacement);
  return clean(line, maxLength);
}

/** Keeps more than will be shown. Part of a secret can pass for an ordinary word, and a URL's password for a host. */
function cutSafely(text: string, shownLength: number): string {
  const kept = text.slice(0, shownLength * 4);
  if (kept === text) return text;
  const gapAt = Math.max(kept.lastIndexOf(" "), kept.lastIndexOf("\t"));
  return gapAt > shownLength ? kept.slice(0, gapAt) : kept.replace(/:\/\/[^\s/@]+$/, "://");
}

/** A webhook's URL is its password. */
export function hideUrls(text: string): string {
  return text.replace(/\b(https?:\/*|hooks\.slack\.)[^\s"']+/gi, "[URL]");
}

/** As `clean`, for an image's name, which people sometimes prefix with `user:password@`. */
export function cleanImage(image: string): string {
  return clean(image.replace(/^.*@(?!sha\d+:)/s, ""));
}

/** `"a", "b" and 3 more` */
export function quoted(names: readonly string[], maxShown: number = 5): string {
  const shown = names.slice(0, maxShown).map((name) => `"${name}"`);
  return names.length > maxShown ? `${shown.join(", ")} and ${names.length - maxShown} more` : shown.join(", ");
}

export function plural(count: number, noun: string, nouns: string = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : nouns}`;
}
