import { stripANSI } from "bun";
import { UNPRINTABLE } from "../../base/text.ts";

/** No pattern is given more of a line than this. */
const LONGEST_READ = 1600;
const LONGEST_SHOWN = 400;

/** Each line as a terminal would have left it: without colours, and a progress bar in its last state. None is blank. */
export function splitLines(text: string): string[] {
  return text.split("\n").map(cleanLine).filter(Boolean);
}

export function cleanLine(line: string): string {
  // A shell quotes the carriage return of a script with Windows line endings, and it is the only sign of them.
  const marked = line.replace(/\r(?=[:'"’])|(?<=option -)\r/g, "^M").trimEnd();
  const start = marked.lastIndexOf("\r") + 1;
  return stripANSI(marked.slice(start, start + LONGEST_READ))
    .replaceAll("\t", "    ")
    .slice(0, LONGEST_READ)
    .replace(UNPRINTABLE, " ")
    .trimEnd();
}

export function shorten(line: string): string {
  return line.length > LONGEST_SHOWN ? `${line.slice(0, LONGEST_SHOWN).toWellFormed()}…` : line;
}
