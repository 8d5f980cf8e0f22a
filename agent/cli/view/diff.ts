import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import type { Style, Terminal } from "./terminal.ts";

const STYLES: [RegExp, Style][] = [
  [/^(---|\+\+\+) /, "bold"],
  [/^@@/, "cyan"],
  [/^-/, "red"],
  [/^\+/, "green"],
];

/** For `git apply` or `patch -p1`. It has no `diff --git` line, with which git would take the path from its own root. */
export function toDiff(path: string, before: string, after: string): string {
  // Without a tab and a label after it, `patch` ends a name at its first space.
  const [old, advised] = path.includes(" ") ? ["(present)", "(advised)"] : [];
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
  return createTwoFilesPatch(`a/${path}`, `b/${path}`, before, after, old, advised, options);
}

/** For a reader: a file's own control characters must not reach a terminal. */
export function diffLines(diff: string, terminal: Terminal): string[] {
  const lines = diff.split(/\r?\n/).slice(0, -1);
  return lines.map((line) => terminal.line([STYLES.find(([start]) => start.test(line))?.[1], line]));
}
