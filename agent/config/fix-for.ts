import { NAMESPACE_NAME, NAMESPACE_PATTERN } from "../base/names.ts";
import { suggest } from "../base/suggest.ts";
import { clean, hideUrls } from "../base/text.ts";
import { DURATION, formatSize, SIZE } from "../base/units.ts";

/** The fields of a Valibot schema that say what it takes. */
export interface SchemaNode {
  type?: string;
  entries?: Record<string, SchemaNode>;
  item?: SchemaNode;
  wrapped?: SchemaNode;
  options?: string[];
  pipe?: readonly { type: string; requirement?: unknown }[];
}

/** The value that was probably meant. */
export function fixFor(given: unknown, { type, options, entries, pipe }: SchemaNode = {}): string | undefined {
  if (typeof given === "object") return undefined;
  const text = clean(hideUrls(String(given)), 60).normalize("NFKC");
  const requires = (pattern: RegExp): boolean => !!pipe?.some(({ requirement }) => requirement === pattern);
  if (options) return choice(given, text, options);
  if (entries?.action) {
    const action = choice(given, text.replace(/^action:/, ""), entries.action.wrapped?.options ?? []);
    return action && `{action: ${given === false ? '"off"' : action}}`;
  }
  if (entries?.enabled) return flag(text) && `{enabled: ${flag(text)}}`;
  if (type === "boolean") return flag(text) === text ? `${text}, without quotes` : flag(text);
  if (type === "number") return typeof given === "string" && /^\d+$/.test(text) ? `${text}, without quotes` : undefined;
  if (type === "array") return `[${text.split(/[\s,]+/).join(", ")}]`;
  if (requires(NAMESPACE_NAME) || requires(NAMESPACE_PATTERN)) return namespace(given, text);
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?([a-z]*)$/i.exec(text.replace(/,(?=\d\d?[a-z])/, ".")) ?? [];
  if (amount === undefined) return undefined;
  if (requires(SIZE)) return size(amount, unit);
  return requires(DURATION) ? duration(amount, unit) : undefined;
}

function choice(given: unknown, text: string, options: string[]): string | undefined {
  // Helm and other YAML 1.1 tools turn a bare `off` into false.
  if (given === false && options.includes("off")) return '"off", in quotes';
  return options.find((option) => text.toLowerCase().startsWith(option)) ?? suggest(text, options);
}

function flag(text: string): string | undefined {
  if (/^(yes|on|true|1)$/i.test(text)) return "true";
  return /^(no|off|false|0)$/i.test(text) ? "false" : undefined;
}

function namespace(given: unknown, text: string): string | undefined {
  if (typeof given !== "string") return `"${text}", in quotes`;
  if (text === "*") return "[], which means all";
  const lower = text.toLowerCase();
  return lower !== given && /^[a-z0-9-]+$/.test(lower) ? lower : undefined;
}

function size(amount: string, unit: string): string | undefined {
  if (unit === "") return Number(amount) >= 2 ** 20 ? formatSize(Number(amount)) : `${amount}Mi`;
  return /^[kmg]/i.test(unit) ? `${amount}${unit.charAt(0).toUpperCase()}i` : undefined;
}

function duration(amount: string, unit: string): string | undefined {
  if (unit === "") return amount === "0" ? "0s" : `${amount}s or ${amount}m`;
  const short = /^(ms|s|m(?!o)|h|d)/i.exec(unit.replace(/^milli/i, "ms"))?.[0];
  return short && `${amount}${short.toLowerCase()}`;
}
