import { join } from "node:path";
import { type JsonSchema, toJsonSchema } from "@valibot/to-json-schema";
import { RESERVED_NAMES } from "../agent/config/engines.ts";
import { configSchema } from "../agent/config/schema.ts";
import { DECLARATIONS } from "../agent/engines/catalog.ts";
import { SHIPPED } from "../agent/engines/declared/shipped.ts";
import { ENGINES } from "../agent/engines/index.ts";

const ROOT = join(import.meta.dir, "..");
const VALUES_SCHEMA = "deploy/chart/values.schema.json";

/** Helm reads a bare `off` as false and a bare `on` as true, and the chart turns them back. */
function allowingBareWords(schema: JsonSchema): JsonSchema {
  return JSON.parse(JSON.stringify(schema), (key, value) => {
    if (key === "action") return { enum: [...value.enum, false] };
    return key === "properties" && value.on ? { ...value, true: value.on } : value;
  });
}

/** `anyOf: [X, null]` means the same as a second type, but makes Helm report every mistake twice at each level. */
function withNullAsType(schema: JsonSchema): JsonSchema {
  return JSON.parse(JSON.stringify(schema), (_key, value) => {
    if (value?.anyOf?.[1]?.type !== "null") return value?.required?.length === 0 ? omit(value, "required") : value;
    const [inner] = value.anyOf;
    return { ...inner, type: [inner.type, "null"], ...omit(value, "anyOf") };
  });
}

function omit(object: object, key: string): object {
  return Object.fromEntries(Object.entries(object).filter(([name]) => name !== key));
}

/** The files that are generated from the configuration's schema and the engines, by their path in the repository. */
export async function derivedFiles(): Promise<Record<string, unknown>> {
  // The ranges of durations and sizes come after parsing, so only the agent can check them.
  const { $schema, ...config } = withNullAsType(toJsonSchema(configSchema, { typeMode: "input" }));
  const values = await Bun.file(join(ROOT, VALUES_SCHEMA)).json();
  values.properties.config = { ...allowingBareWords(config), type: ["object", "null"] };
  const actions = DECLARATIONS.map(({ reason, defaultAction }) => [reason, defaultAction]);
  const ownerKinds = ENGINES.flatMap(({ matches }) => ("ownerKind" in matches ? matches.ownerKind : []));
  const labels = ENGINES.flatMap(({ matches }) => ("label" in matches ? matches.label : []));
  return {
    "proto/config.schema.json": { $schema, title: "stepwarden configuration", ...config },
    [VALUES_SCHEMA]: values,
    "deploy/chart/files/default-actions.json": Object.fromEntries(actions),
    "deploy/chart/files/watched-pods.json": { ownerKinds, labels, reservedNames: RESERVED_NAMES },
    "deploy/chart/files/engines.json": Object.fromEntries(SHIPPED.map(({ name, match }) => [name, { match }])),
  };
}

if (import.meta.main) {
  const files = await derivedFiles();
  for (const [path, value] of Object.entries(files)) await Bun.write(join(ROOT, path), JSON.stringify(value));
  await Bun.$`${process.execPath} x biome format --write ${Object.keys(files)}`.cwd(ROOT);
}
