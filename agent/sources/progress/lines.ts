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
// A writer that keeps its offset after a truncation leaves a run of NULs before its line.
const BREAKS = /[\r\n]|\0{3,}/;

/** The lines that hold anything, trimmed, the last one first. */
export function lastLines({ bytes, cut }: FileTail): Line[] {
  // Decoding as a stream leaves out a character that is only half written.
  const parts = new TextDecoder().decode(bytes, { stream: true }).split(BREAKS);
  return parts
    .map((part, index) => ({ text: plain(part), ended: index < parts.length - 1, cut: cut && index === 0 }))
    .filter((line) => line.text)
    .reverse();
}

/** Progress is ASCII. Its UTF-16 form differs only by NULs and a byte order mark, which decodes as U+FFFD. */
function plain(line: string): string {
  return line.replaceAll("\0", "").replaceAll("\ufffd", " ").replace(TERMINAL_CODES, "").trim();
}
