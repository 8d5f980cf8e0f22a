import type { FileTail } from "../../model/engine.ts";

/** What Go's `strings.TrimSpace` removes. Unlike JavaScript's `trim`, it leaves a byte order mark. */
const GO_SPACE = /\p{White_Space}/u;
const NEGATIVE = /^-0*[1-9]\d*$/;

/**
 * Argo's executor trims the file's bytes, takes what follows the last LF and splits that at a slash. With no slash it
 * indexes out of range and dies, unless it has already rejected the first half as negative.
 */
export function isFatalToArgo({ bytes, cut }: FileTail): boolean {
  const text = Buffer.from(bytes).toString("utf8");
  let end = text.length;
  while (GO_SPACE.test(text.charAt(end - 1))) end -= 1;
  let start = text.lastIndexOf("\n", end - 1) + 1;
  // The slash may be in the part of the line that was not read.
  if (end === 0 || (cut && start === 0)) return false;
  while (GO_SPACE.test(text.charAt(start))) start += 1;
  const line = text.slice(start, end);
  return !line.includes("/") && !NEGATIVE.test(line);
}
