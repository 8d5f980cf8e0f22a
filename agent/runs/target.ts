import type { EngineDeclaration } from "../../proto/engines.ts";
import { UserError } from "../base/errors.ts";
import { OBJECT_NAME } from "../base/names.ts";
import { suggest } from "../base/suggest.ts";
import { KINDS } from "../engines/catalog.ts";
import { withBuiltIn } from "../engines/index.ts";
import type { Kind } from "../model/kinds.ts";

export interface Target {
  kinds: readonly Kind[];
  /** The declared engines, one of whose runs it may name. */
  engines: readonly EngineDeclaration[];
  name: string;
}

/** A run that is named by a label or an annotation, and not by an object. */
const RUN_NAME = /^[\w.:+@-]{1,253}$/;
const LONGEST_RUN_NAME = 1024;

/** Reads what kubectl takes and prints: `NAME`, `KIND/NAME`, `KIND.GROUP/NAME` or `KIND NAME`. Also `ENGINE/RUN`. */
export function parseTarget(args: string[], engines: readonly EngineDeclaration[] = withBuiltIn([])): Target {
  const text = args.map((arg) => arg.trim()).join("/");
  const parts = text.split("/");
  const engine = parts.length > 1 && engines.find(({ name }) => name === parts[0]?.toLowerCase());
  if (engine) return { kinds: [], engines: [engine], name: runNameOf(parts.slice(1).join("/")) };
  const name = parts.pop() ?? "";
  const [kind, ...more] = parts;
  if (more.length > 0) throw new UserError(`"${text}" is neither NAME nor KIND/NAME; a namespace goes after -n`);
  if (kind === undefined && RUN_NAME.test(name)) return { kinds: OBJECT_NAME.test(name) ? KINDS : [], engines, name };
  const kinds = kind === undefined ? KINDS : [kindOf(kind, name, engines)];
  if (!OBJECT_NAME.test(name)) throw new UserError(`"${name}" is not the name of a Kubernetes object`);
  return { kinds, engines: [], name };
}

function runNameOf(text: string): string {
  if (text && text.length <= LONGEST_RUN_NAME) return text;
  throw new UserError(`a run's name has 1 to ${LONGEST_RUN_NAME} characters`);
}

/** The kind that a word names, in any of kubectl's spellings. */
export function findKind(text: string): Kind | undefined {
  return KINDS.find(({ aliases }) => aliases.includes(stemOf(text)));
}

function stemOf(text: string): string {
  return text.toLowerCase().replace(/s?(\..*)?$/, "");
}

function kindOf(text: string, name: string, engines: readonly EngineDeclaration[]): Kind {
  const kind = findKind(text);
  if (kind) return kind;
  const words = [...KINDS, ...engines].map((known) => known.name.toLowerCase());
  const guess = suggest(stemOf(text), words);
  const hint = guess ? `did you mean ${guess}?` : `a namespace goes after -n, as in ${name} -n ${text}`;
  throw new UserError(`explain knows ${words.join(", ")}, and not "${text}"; ${hint}`);
}
