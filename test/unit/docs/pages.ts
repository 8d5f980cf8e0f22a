import { readFileSync } from "node:fs";
import { join } from "node:path";

export const ROOT = join(import.meta.dir, "../../..");

export const read = (path) => readFileSync(join(ROOT, path), "utf8");

export const filesMatching = (...patterns) =>
  patterns.flatMap((pattern) => [...new Bun.Glob(pattern).scanSync({ cwd: ROOT })]).sort();

export const withoutCodeBlocks = (text) => text.replace(/^ *```[\s\S]*?^ *```$/gm, "");

/** The text under a heading, up to the next heading of any level. */
export function sectionOf(path, title) {
  const sections = withoutCodeBlocks(read(path)).split(/^#+ /m);
  const section = sections.find((text) => text.startsWith(`${title}\n`));
  if (!section) throw new Error(`${path} has no heading "${title}"`);
  return section.slice(title.length);
}

/** The rows of the first table with that first column heading. A row is a list of cells. */
export function tableOf(path, heading) {
  const blocks = read(path).split("\n\n");
  const table = blocks.find((block) => block.startsWith(`| ${heading} |`));
  if (!table) throw new Error(`${path} has no table that starts with "${heading}"`);
  const rows = table.trim().split("\n").slice(2);
  return rows.map((row) =>
    row
      .split(/(?<!\\)\|/)
      .slice(1, -1)
      .map((cell) => cell.trim()),
  );
}

export const codeIn = (text) => [...text.matchAll(/`([^`]+)`/g)].map(([, code]) => code);

/** Every name in code style in a table's first column, sorted. */
export const namesIn = (path, heading) =>
  tableOf(path, heading)
    .flatMap(([first]) => codeIn(first))
    .sort();

/** The strings of a TypeScript union, sorted. */
export function unionOf(path, name) {
  const [union] = read(path).match(new RegExp(`type ${name} =[^;]+`));
  return union.match(/(?<=")[\w-]+(?=")/g).sort();
}

/** The text of each code block in that language. */
export const blocksOf = (path, language) =>
  read(path).match(new RegExp(`(?<=^\`\`\`${language}\\n)[\\s\\S]*?(?=^\`\`\`$)`, "gm"));
