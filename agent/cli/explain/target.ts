import { UserError } from "../../base/errors.ts";
import { OBJECT_NAME } from "../../base/names.ts";
import { suggest } from "../../base/suggest.ts";
import { KINDS } from "../../catalog.ts";
import type { Kind } from "../../kube/kinds.ts";

export interface Target {
  kinds: readonly Kind[];
  name: string;
}

/** Reads what kubectl takes and prints: `NAME`, `KIND/NAME`, `KIND.GROUP/NAME` or `KIND NAME`. */
export function parseTarget(args: string[]): Target {
  const text = args.map((arg) => arg.trim()).join("/");
  const parts = text.split("/");
  const name = parts.pop() ?? "";
  const [kind, ...more] = parts;
  if (more.length > 0) throw new UserError(`"${text}" is neither NAME nor KIND/NAME; a namespace goes after -n`);
  const kinds = kind === undefined ? KINDS : [kindOf(kind, name)];
  if (!OBJECT_NAME.test(name)) throw new UserError(`"${name}" is not the name of a Kubernetes object`);
  return { kinds, name };
}

/** The kind that a word names, in any of kubectl's spellings. */
export function findKind(text: string): Kind | undefined {
  return KINDS.find(({ aliases }) => aliases.includes(stemOf(text)));
}

function stemOf(text: string): string {
  return text.toLowerCase().replace(/s?(\..*)?$/, "");
}

function kindOf(text: string, name: string): Kind {
  const kind = findKind(text);
  if (kind) return kind;
  const words = KINDS.map((known) => known.name.toLowerCase());
  const guess = suggest(stemOf(text), words);
  const hint = guess ? `did you mean ${guess}?` : `a namespace goes after -n, as in ${name} -n ${text}`;
  throw new UserError(`explain knows ${words.join(", ")}, and not "${text}"; ${hint}`);
}
