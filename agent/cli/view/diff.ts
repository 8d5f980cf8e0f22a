import { diffArrays, FILE_HEADERS_ONLY, formatPatch, type StructuredPatchHunk } from "diff";
import { applySplices, type Splice } from "../../manifests/splices.ts";
import type { Style, Terminal } from "./terminal.ts";

const STYLES: [RegExp, Style][] = [
  [/^(---|\+\+\+) /, "bold"],
  [/^@@/, "cyan"],
  [/^-/, "red"],
  [/^\+/, "green"],
];

const CONTEXT = 3;

/** For `git apply` or `patch -p1`. It has no `diff --git` line, with which git would take the path from its own root. */
export function toDiff(path: string, before: string, splices: Splice[]): string {
  // Without a tab and a label after it, `patch` ends a name at its first space.
  const [oldHeader, newHeader] = path.includes(" ") ? ["(present)", "(advised)"] : [];
  const names = { oldFileName: `a/${path}`, newFileName: `b/${path}`, oldHeader, newHeader };
  return formatPatch({ ...names, hunks: listHunks(markLines(before, splices)) }, FILE_HEADERS_ONLY);
}

/** Each line behind its mark. Only the lines that are spliced are compared, since that takes quadratic time. */
function markLines(text: string, splices: Splice[]): string[] {
  const blocks: { start: number; end: number; splices: Splice[] }[] = [];
  for (const splice of splices.toSorted((a, b) => a.start - b.start)) {
    const last = blocks.at(-1);
    const known = last?.end ?? 0;
    const end = splice.end < known ? known : text.indexOf("\n", splice.end) + 1 || text.length;
    const start = splice.start <= known ? known : text.lastIndexOf("\n", splice.start - 1) + 1;
    if (last && start <= known) Object.assign(last, { end }).splices.push(splice);
    else blocks.push({ start, end, splices: [splice] });
  }
  const split = (part: string): string[] => part.match(/[^\n]*\n|[^\n]+/g) ?? [];
  const mark = (sign: string, lines: string[]): string[] => lines.map((line) => sign + line);
  const marked = blocks.flatMap(({ start, end, splices }, index) => {
    const old = text.slice(start, end);
    const shifted = splices.map((each) => ({ ...each, start: each.start - start, end: each.end - start }));
    const parts = diffArrays(split(old), split(applySplices(old, shifted)));
    return [
      ...mark(" ", split(text.slice(blocks[index - 1]?.end ?? 0, start))),
      ...parts.flatMap(({ added, removed, value }) => mark(added ? "+" : removed ? "-" : " ", value)),
    ];
  });
  return [...marked, ...mark(" ", split(text.slice(blocks.at(-1)?.end ?? 0)))];
}

function listHunks(marked: string[]): StructuredPatchHunk[] {
  const hunks: StructuredPatchHunk[] = [];
  let [oldStart, newStart, lastShown] = [1, 1, -Infinity];
  for (const [index, line] of marked.entries()) {
    const [isOld, isNew] = [Number(line[0] !== "+"), Number(line[0] !== "-")];
    if (marked.slice(Math.max(0, index - CONTEXT), index + CONTEXT + 1).some((near) => near[0] !== " ")) {
      if (lastShown < index - 1) hunks.push({ oldStart, newStart, oldLines: 0, newLines: 0, lines: [] });
      const hunk = hunks.at(-1) as StructuredPatchHunk;
      hunk.lines.push(...(line.endsWith("\n") ? [line.slice(0, -1)] : [line, "\\ No newline at end of file"]));
      hunk.oldLines += isOld;
      hunk.newLines += isNew;
      lastShown = index;
    }
    oldStart += isOld;
    newStart += isNew;
  }
  return hunks;
}

/** For a reader: a file's own control characters must not reach a terminal. */
export function diffLines(diff: string, terminal: Terminal): string[] {
  const lines = diff.split(/\r?\n/).slice(0, -1);
  return lines.map((line) => terminal.line([STYLES.find(([start]) => start.test(line))?.[1], line]));
}
