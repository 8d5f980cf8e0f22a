import { closeSync, openSync, readSync } from "node:fs";
import * as v from "valibot";
import type { Config } from "../../proto/config.ts";
import { codeOf, messageOf, UserError } from "../base/errors.ts";
import { configSchema, resolveConfig } from "./schema.ts";

const MAX_BYTES = 64 * 1024;
const FILE_ERRORS: Record<string, string> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a folder; name the file in it",
  EACCES: "this user may not read it",
};

/** Checks a parsed file, and fills in the defaults. */
export async function parseConfig(value: unknown): Promise<Config> {
  if (Array.isArray(value)) throw new UserError("the file must be a mapping of keys to values, not a list");
  const result = v.safeParse(configSchema, value ?? {}, { abortPipeEarly: true });
  if (result.success) return resolveConfig(result.output);
  const { explainIssue } = await import("./explain-issue.ts");
  throw new UserError(result.issues.slice(0, 5).map(explainIssue).join("; "));
}

/** With no path, the defaults. */
export async function loadConfig(path: string | undefined): Promise<Config> {
  if (path === undefined) return parseConfig({});
  try {
    return await parseConfig(await parseText(decode(readBounded(path))));
  } catch (error) {
    throw new UserError(`config ${path}: ${FILE_ERRORS[codeOf(error) ?? ""] ?? messageOf(error)}`);
  }
}

function readBounded(path: string): Buffer {
  const buffer = Buffer.alloc(MAX_BYTES + 1);
  const fd = openSync(path, "r");
  try {
    let length = 0;
    for (let read = 1; read > 0 && length < buffer.length; length += read) {
      read = readSync(fd, buffer, length, buffer.length - length, null);
    }
    if (length > MAX_BYTES) throw new UserError("the file is larger than 64 KiB");
    return buffer.subarray(0, length);
  } finally {
    closeSync(fd);
  }
}

/** PowerShell and Notepad write UTF-16, with a byte order mark. */
function decode(bytes: Buffer): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return bytes.toString("utf16le", 2);
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return new TextDecoder("utf-16be" as "utf-8").decode(bytes);
  return new TextDecoder().decode(bytes);
}

async function parseText(text: string): Promise<unknown> {
  // The chart writes compact JSON, which spares every node the YAML parser's memory.
  try {
    const value: unknown = JSON.parse(text);
    if (JSON.stringify(value) === text.trim()) return value;
  } catch {
    // The YAML parser reads it, or says where it is wrong.
  }
  const { parseYaml } = await import("./yaml.ts");
  return parseYaml(text);
}
