import { writeFile } from "node:fs/promises";
import { briefOf, UserError } from "../base/errors.ts";
import { clean } from "../base/text.ts";
import { warn, write } from "./output.ts";

export const HTML_OUTPUT = { value: "FILE", help: "write one HTML page to this file, or with - to standard output" };

export function checkOneFormat(flags: { html?: string; json?: boolean }): void {
  if (flags.html && flags.json) throw new UserError("give --html or --json, not both");
}

export async function savePage(path: string, html: string): Promise<void> {
  if (path === "-") return write(html);
  await writeFile(path, html).catch((error) => {
    throw new UserError(`${clean(path)} cannot be written (${briefOf(error)}); give --html another file`);
  });
  warn([`wrote ${path}`]);
}
