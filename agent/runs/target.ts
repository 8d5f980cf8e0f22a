import type { EngineDeclaration } from "../../proto/engines.ts";
import { UserError } from "../base/errors.ts";
import { OBJECT_NAME } from "../base/names.ts";
import { suggest } from "../base/suggest.ts";
import { KINDS } from "../engines/catalog.ts";
import { withBuiltIn } from "../engines/index.ts";
import type { Kind, RunId } from "../model/kinds.ts";

export interface Target {
  kinds: readonly Kind[];
  /** The declared engines, one of whose runs it may name. */
  engines: readonly EngineDeclaration[];
  name: string;
}

/** A run that is named by a label or an annotation, and not by an object. */
const RUN_NAME = /^[\w.:+@-]{1,253}$/;
const LONGEST_RUN_NAME = 1024;

/** In place of a name: the run that was created last. */
export const LATEST = "@latest";

/** As in kubectl, a kind may stand once before several names. */
export function parseTargets(args: string[], engines: readonly EngineDeclaration[]): Target[] {
  const [first = "", ...names] = args;
  const isPrefix =
    !first.includes("/") && (findKind(first) || engines.some(({ name }) => name === first.toLowerCase()));
  return (isPrefix && names.length > 0 ? names.map((name) => [first, name]) : args.map((arg) => [arg])).map((words) =>
    parseTarget(words, engines),
  );
}

export function targetFor({ kind, name }: RunId, engines: readonly EngineDeclaration[]): Target {
  return kind.isDeclared
    ? { kinds: [], engines: engines.filter((engine) => engine.name === kind.name), name }
    : { kinds: [kind], engines: [], name };
}

/** Reads what kubectl takes and prints: `NAME`, `KIND/NAME`, `KIND.GROUP/NAME` or `KIND NAME`. Also `ENGINE/RUN`. */
export function parseTarget(args: string[], engines: readonly EngineDeclaration[] = withBuiltIn([])): Target {
  const text = args.map((arg) => arg.trim()).join("/");
  const { prefix, kind, name } = parseReference(text);
  const engine = engines.find((each) => each.name === prefix?.toLowerCase());
  if (engine) return { kinds: [], engines: [engine], name: runNameOf(name) };
  if (name.includes("/")) throw new UserError(`"${text}" is neither NAME nor KIND/NAME; a namespace goes after -n`);
  if (name === LATEST && (kind || !prefix)) return { kinds: kind ? [kind] : KINDS, engines: [], name };
  if (!prefix && RUN_NAME.test(name)) return { kinds: OBJECT_NAME.test(name) ? KINDS : [], engines, name };
  if (prefix && !kind) throw unknownKind(prefix, name, engines);
  if (!kind || !OBJECT_NAME.test(name)) throw new UserError(`"${name}" is not the name of a Kubernetes object`);
  return { kinds: [kind], engines: [], name };
}

function runNameOf(text: string): string {
  if (text && text.length <= LONGEST_RUN_NAME) return text;
  throw new UserError(`a run's name has 1 to ${LONGEST_RUN_NAME} characters`);
}

/** A name as kubectl and our own commands print it. The word before a slash may be a kind, an engine or a namespace. */
export interface Reference {
  prefix?: string;
  /** The kind that the prefix names, in any of kubectl's spellings. */
  kind?: Kind;
  name: string;
}

export function parseReference(text: string): Reference {
  const [, prefix, name = ""] = /^(?:([^/]+)\/)?(.*)$/s.exec(text.trim()) ?? [];
  return { prefix, name, kind: findKind(prefix) };
}

export function findKind(word: string = ""): Kind | undefined {
  return KINDS.find(({ aliases }) => aliases.includes(stemOf(word.trim())));
}

function stemOf(text: string): string {
  return text.toLowerCase().replace(/s?(\..*)?$/, "");
}

function unknownKind(text: string, name: string, engines: readonly EngineDeclaration[]): UserError {
  const words = [...KINDS, ...engines].map((known) => known.name.toLowerCase());
  const guess = suggest(stemOf(text), words);
  const hint = guess
    ? `did you mean ${guess}?`
    : `a namespace goes after -n, as in ${name} -n ${text}, and a template is asked for by its name alone`;
  return new UserError(`explain knows ${words.join(", ")}, and not "${text}"; ${hint}`);
}
