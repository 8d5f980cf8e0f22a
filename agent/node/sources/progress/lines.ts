import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import type { FileTail } from "../../../model/engine.ts";

export interface TailLine {
  text: string;
  /** Something follows it, so its writer has finished it. */
  ended: boolean;
  /** Its start lies before the tail. */
  cut: boolean;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: progress bars move the cursor and set colours
const TERMINAL_CODES = /\x1b\[[\d;?]*[A-Za-z]|\x08/g;
// A NUL ends a C string, or was left by a writer that kept its offset after a truncation.
const BREAKS = /[\r\n\0]/;

/** The lines that hold anything, trimmed, the last one first. */
export function lastLines({ bytes, cut, head = bytes }: FileTail): TailLine[] {
  // Decoding as a stream leaves out a character that is only half written.
  const text = new TextDecoder(getBOMEncoding(head) ?? "utf-8").decode(bytes, { stream: true });
  const parts = text.replace(TERMINAL_CODES, "").split(BREAKS);
  return parts
    .map((part, index) => ({ text: part.trim(), ended: index < parts.length - 1, cut: cut && index === 0 }))
    .filter((line) => line.text)
    .reverse();
}
