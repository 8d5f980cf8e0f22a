import { join } from "node:path";
import { cli } from "../journal/cli.ts";

/** The parts of the product's surface that need no running agent. Each is a list of names, read from outside. */

export const ROOT = join(import.meta.dir, "../../..");
const JOURNAL = join(ROOT, "test/fixtures/journal-v1");

/** Every key with the type of its value, such as `steps[].name: string`. */
export function keysOf(value, path = "") {
  if (Array.isArray(value)) return [`${path}: list`, ...value.flatMap((item) => keysOf(item, `${path}[]`))];
  if (value === null) return [];
  if (typeof value !== "object") return [`${path}: ${typeof value}`];
  return Object.entries(value).flatMap(([key, inner]) => keysOf(inner, `${path}${path && "."}${key}`));
}

export async function commandsAndFlags() {
  const commands = (await cli(["--help"])).stdout.match(/(?<=^ {2})[a-z]+/gm);
  const flagsOf = async (name) => {
    const { stdout } = await cli([name, "--help"]);
    return [...stdout.matchAll(/^ +(?:(-\w), +)?(--[\w-]+)( \S)?/gm)].flatMap(([, short, long, value]) =>
      [short, long].flatMap((flag) => (flag ? `${name} ${flag}${value ? " VALUE" : ""}` : [])),
    );
  };
  return [...commands, ...(await Promise.all(commands.map(flagsOf))).flat()];
}

/** The keys of a JSON schema, and the words that each may take. */
export async function schemaKeys(file) {
  const root = await Bun.file(join(ROOT, file)).json();
  const walk = (schema, path) => {
    const { $ref, anyOf = [], oneOf = [], properties = {} } = schema;
    const target = $ref?.split("/").reduce((node, key) => (key === "#" ? root : node[key]), root);
    return [
      ...(schema.enum ?? []).flatMap((word) => (word === null ? [] : `${path}=${word}`)),
      ...[...anyOf, ...oneOf, ...(target ? [target] : [])].flatMap((choice) => walk(choice, path)),
      ...Object.entries(properties).flatMap(([key, inner]) => {
        const name = `${path}${path && "."}${key}`;
        return [name, ...walk(inner, name)];
      }),
    ];
  };
  return walk(root, "");
}

/** What the rules conclude from the released journal. The wording is left out, since it may be improved. */
export async function replayedDecisions() {
  const { matches, conclusions } = JSON.parse((await cli(["replay", JOURNAL, "--json"])).stdout);
  const lines = conclusions.map(({ time, pod, kind, finding, decision }) => {
    const { reason, container, cause, verdict, code, remedy } = finding ?? decision;
    return [time, pod?.name, kind, reason, container, cause, verdict, code, remedy].filter(Boolean).join(" ");
  });
  return [`matches: ${matches}`, ...lines];
}
