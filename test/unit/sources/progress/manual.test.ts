import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { parseProgress } from "../../../../agent/node/sources/progress/parse.ts";

const page = readFileSync(new URL("../../../../docs/progress.md", import.meta.url), "utf8");
const parse = (line: string) => parseProgress({ bytes: Buffer.from(`${line}\n`), cut: false });

/** The code spans of each row of the table with that first heading. */
function rowsOf(heading: string) {
  const table = page.split("\n\n").find((block) => block.startsWith(`| ${heading} `)) ?? "";
  const spansOf = (row: string) => [...row.matchAll(/`([^`]+)`/g)].map(([, text]) => text.replaceAll("\\|", "|"));
  return table.split("\n").slice(2).map(spansOf);
}

test("the manual's forms are read as it says", () => {
  const rows = rowsOf("Last line");
  expect(rows.length).toBeGreaterThan(0);
  expect(rows.map(([line]) => [line, parse(line).progress])).toEqual(rows);
});

test("the manual's bad lines have the causes that it gives", () => {
  const rows = rowsOf("Cause").filter(([cause]) => cause !== "progress-file");
  const examples = rows.flatMap(([cause, ...lines]) => lines.map((line) => [line, cause]));
  expect(examples.length).toBeGreaterThan(0);
  expect(examples.map(([line]) => [line, parse(line).cause])).toEqual(examples);
});
