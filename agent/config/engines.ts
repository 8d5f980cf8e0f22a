import * as v from "valibot";
import { REMEDIES } from "../../proto/decision.ts";
import type { EngineDeclaration } from "../../proto/engines.ts";
import { UserError } from "../base/errors.ts";
import { NAMESPACE_NAME } from "../base/names.ts";
import { suggest } from "../base/suggest.ts";
import { KINDS } from "../engines/catalog.ts";
import { HOSTED, SHIPPED } from "../engines/declared/shipped.ts";
import { ENGINES } from "../engines/index.ts";

/** The chart puts label keys and values into CEL, so these two patterns must never let a quote through. */
const KEY_FORM = /^([a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;
const VALUE_FORM = /^(\*|[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)$/;
const CONTAINER_FORM = /^[a-z0-9][-a-z0-9]{0,62}\*?$/;

const SHIPPED_NAMES = SHIPPED.map(({ name }) => name);
export const RESERVED_NAMES = [
  ...new Set([...ENGINES.map(({ name }) => name), ...KINDS.flatMap(({ aliases }) => aliases)]),
];
const LABELS = "a mapping of one to ten labels to their values";

export function matching(form: RegExp, kind: string): v.GenericSchema<string> {
  return v.pipe(v.string(kind), v.regex(form, kind));
}

function list<T>(item: v.GenericSchema<T>, things: string): v.GenericSchema<T[]> {
  const kind = `a list of one to ten ${things}`;
  return v.pipe(v.array(item, kind), v.minLength(1, kind), v.maxLength(10, kind));
}

const key = matching(KEY_FORM, "the key of a label or an annotation");
const keys = v.optional(list(key, "keys"));
const containers = v.optional(list(matching(CONTAINER_FORM, "a container's name, or its start and a *"), "names"));
const labels = v.pipe(
  v.record(key, matching(VALUE_FORM, `a label's value in quotes, or "*" for any`), LABELS),
  v.minEntries(1, LABELS),
  v.maxEntries(10, LABELS),
);

const declaration = v.strictObject(
  {
    name: matching(NAMESPACE_NAME, "a name of lower-case letters, digits and dashes"),
    match: v.optional(list(labels, "sets of labels, such as [{app: worker}]")),
    run: keys,
    template: keys,
    step: keys,
    index: keys,
    mainContainers: containers,
    mainContainerKey: v.optional(key),
    helperContainers: containers,
    mayIdle: v.optional(v.boolean("true or false")),
    remedy: v.optional(v.picklist(REMEDIES, "evict or fail")),
  },
  "a declaration",
);

const shipped = v.picklist(SHIPPED_NAMES, `one of ${SHIPPED_NAMES.join(", ")}, or a declaration`);

export function isAlwaysWatched(name: unknown): boolean {
  return [...ENGINES, ...HOSTED].some((engine) => engine.name === name);
}

export const enginesSchema = v.pipe(
  v.array(v.union([shipped, declaration]), "a list"),
  v.maxLength(20, "at most 20 engines"),
);

/** A declaration with a shipped engine's name is laid over that engine's. */
export function resolveEngines(entries: v.InferOutput<typeof enginesSchema>): EngineDeclaration[] {
  const given = entries.map((entry) => (typeof entry === "string" ? { name: entry } : entry));
  return given.map((own, index) => {
    const { name, match, run, ...rest } = { ...SHIPPED.find((one) => one.name === own.name), ...own };
    const fault = (words: string): UserError => new UserError(`"engines.${index}" ${words}`);
    if (RESERVED_NAMES.includes(name)) throw fault(`cannot be named "${name}", which is a built-in engine or kind`);
    if (given.findIndex((other) => other.name === name) < index) throw fault(`lists "${name}" a second time`);
    if (match && run) return { name, match, run, ...rest };
    if (!match && isAlwaysWatched(name)) throw fault(`cannot change "${name}", whose pods are always watched`);
    const guess = suggest(name, SHIPPED_NAMES);
    const hint = guess ? `; did you mean "${guess}"?` : "";
    throw fault(`needs the key "${match ? "run" : "match"}", since no engine "${name}" is shipped${hint}`);
  });
}
