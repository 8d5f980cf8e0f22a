import { legacyHookDecode as decodeByBom } from "@exodus/bytes/encoding-lite.js";
import * as v from "valibot";
import type { Config } from "../../proto/config.ts";
import type { Route } from "../../proto/notify.ts";
import { codeOf, messageOf, orUndefined, UserError } from "../base/errors.ts";
import { resolveConfig } from "./resolve.ts";
import { resolveRoutes } from "./routes.ts";
import { configSchema } from "./schema.ts";

const MAX_BYTES = 64 * 1024;
const FILE_ERRORS: Record<string, string> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a folder; name the file in it",
  EACCES: "this user may not read it",
};

/** Only the recorder takes the routes, so no agent holds or stores a receiver's URL. */
export interface RoutedConfig {
  config: Config;
  routes: Route[];
}

export async function loadConfig(path: string | undefined): Promise<Config> {
  return (await loadRoutedConfig(path)).config;
}

/** Validates a parsed file, and fills in the defaults. */
export async function parseRoutedConfig(value: unknown): Promise<RoutedConfig> {
  if (Array.isArray(value)) throw new UserError("the file must be a mapping of keys to values, not a list");
  const result = v.safeParse(configSchema, value ?? {}, { abortPipeEarly: true });
  if (result.success) return { config: resolveConfig(result.output), routes: resolveRoutes(result.output) };
  const { explainIssue } = await import("./explain-issue.ts");
  throw new UserError(result.issues.slice(0, 5).map(explainIssue).join("; "));
}

/** With no path, the defaults. */
export async function loadRoutedConfig(path: string | undefined): Promise<RoutedConfig> {
  if (path === undefined) return parseRoutedConfig({});
  try {
    const file = Bun.file(path).slice(0, MAX_BYTES + 1);
    const bytes = await file.bytes();
    if (bytes.length > MAX_BYTES) throw new UserError("the file is larger than 64 KiB");
    const text = decodeByBom(bytes);
    // The chart writes JSON, which keeps the YAML parser, and its 2 MiB, out of every node's agent.
    return await parseRoutedConfig(parsePlainJson(text) ?? (await import("./yaml.ts")).parseYaml(text));
  } catch (error) {
    throw new UserError(`config ${path}: ${FILE_ERRORS[codeOf(error) ?? ""] ?? messageOf(error)}`);
  }
}

/** Only an object that is written back as it came, since `JSON.parse` silently drops a key that appears twice. */
function parsePlainJson(text: string): unknown {
  const squeeze = (json: string): string => json.replace(/\s/g, "");
  return orUndefined(() => {
    const value = JSON.parse(text);
    return !Array.isArray(value) && squeeze(JSON.stringify(value)) === squeeze(text) ? value : undefined;
  });
}
