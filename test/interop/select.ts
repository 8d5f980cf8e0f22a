import { UserError } from "../../agent/base/errors.ts";

/** Those whose name starts with one of `prefixes`; with no prefixes, all. */
export function select<T>(flag: string, all: T[], nameOf: (item: T) => string, prefixes?: string[]): T[] {
  const matches = (item: T, prefix: string) => nameOf(item).startsWith(prefix);
  const stray = prefixes?.find((prefix) => !all.some((item) => matches(item, prefix)));
  const names = [...new Set(all.map(nameOf))].join(", ");
  if (stray !== undefined) throw new UserError(`--${flag} ${stray} matches none of ${names}`);
  return all.filter((item) => prefixes?.some((prefix) => matches(item, prefix)) ?? true);
}
