import type { FileTail } from "../../core/engine.ts";

export interface Line {
  text: string;
  /** Something follows it, so its writer has finished it. */
  ended: boolean;
  /** Its start lies before the tail. */
  cut: boolean;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: progress bars move the cursor and set colours
const TERMINAL_CODES = /\x1b\[[\d;?]*[A-Za-z]/g;
// A writer that keeps its offset after a truncation leaves NULs before its line.
const BREAKS = /[\r\n\0]+/;

/** The lines that hold anything, trimmed, the last one first. */
export function lastLines({ bytes, cut }: FileTail): Line[] {
  // Decoding as a stream leaves out a character that is only half written.
  const text = new TextDecoder(encodingOf(bytes)).decode(bytes, { stream: true });
  const parts = text.replace(TERMINAL_CODES, "").split(BREAKS);
  return parts
    .map((part, index) => ({ text: part.trim(), ended: index < parts.length - 1, cut: cut && index === 0 }))
    .filter((line) => line.text)
    .reverse();
}

/** A tail may lack the byte order mark, but ASCII in UTF-16 has a zero in every other byte. */
function encodingOf(bytes: Uint8Array): Bun.Encoding {
  const bigEndian = "utf-16be" as Bun.Encoding;
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return bigEndian;
  let little = 0;
  let big = 0;
  for (let index = 0; index + 1 < bytes.length; index += 2) {
    if (bytes[index] && !bytes[index + 1]) little += 1;
    if (!bytes[index] && bytes[index + 1]) big += 1;
  }
  if (Math.max(little, big) < Math.max(2, bytes.length / 8)) return "utf-8";
  return little > big ? "utf-16" : bigEndian;
}
