import { parseArgs } from "node:util";
import { UserError } from "../base/errors.ts";
import { suggest } from "../base/suggest.ts";
import { clean } from "../base/text.ts";

export interface Flag {
  help: string;
  short?: string;
  /** What the flag takes, such as `DIR`. A flag without it is a switch. */
  value?: string;
  default?: string;
}

export type Flags = Record<string, Flag>;

export type Values<F extends Flags> = {
  [Name in keyof F]: F[Name] extends { default: string }
    ? string
    : F[Name] extends { value: string }
      ? string | undefined
      : boolean;
};

export interface Definition<F extends Flags> {
  /** The arguments in the usage line: `<required>` or `[optional]`, one entry each. */
  args?: string[];
  /** What `--help` prints below the flags, such as the exit codes. */
  notes?: string;
  flags: F;
  /** Resolves to the exit code. */
  run(flags: Values<F>, args: string[]): Promise<number>;
}

export type Command = (name: string, summary: string, argv: string[]) => Promise<number>;

const HELP: Flag = { short: "h", help: "print this help" };

export function command<const F extends Flags>(definition: Definition<F>): Command {
  const { args = [], notes } = definition;
  const flags: Flags = { ...definition.flags, help: HELP };
  return async (name, summary, argv) => {
    const usage = ["usage: stepwarden", name, ...args, "[flags]"].join(" ");
    const { values, positionals } = parse(argv, flags, name);
    if (values.help) {
      console.log([summary, usage, describeFlags(flags), notes].filter(Boolean).join("\n\n"));
      return 0;
    }
    const missing = args[positionals.length];
    if (missing?.startsWith("<")) throw new UserError(`${name} needs ${missing}; ${usage}`);
    const extra = positionals[args.length];
    if (extra !== undefined) throw new UserError(`unexpected argument "${clean(extra, 60)}"; ${usage}`);
    return definition.run(values as Values<F>, positionals);
  };
}

type Parsed = { values: Record<string, string | boolean | undefined>; positionals: string[] };

/** Commander and cleye would each add to the agent's memory, and Commander refuses kubectl's `--flag=false`. */
function parse(args: string[], flags: Flags, name: string): Parsed {
  const entries = Object.entries(flags);
  const options = Object.fromEntries(
    entries.map(([key, { value, short }]) => [key, { type: value ? "string" : "boolean", ...(short && { short }) }]),
  ) as Record<string, { type: "string" | "boolean" }>;
  const { tokens, positionals } = parseArgs({ args, options, strict: false, allowPositionals: true, tokens: true });
  const values: Parsed["values"] = Object.fromEntries(entries.map(([key, f]) => [key, f.value ? f.default : false]));
  for (const token of tokens) {
    if (token.kind !== "option") continue;
    const flag = Object.hasOwn(flags, token.name) ? flags[token.name] : undefined;
    if (!flag) {
      const guess = suggest(token.name, Object.keys(flags));
      const hint = guess ? `did you mean --${guess}?` : `see stepwarden ${name} --help`;
      throw new UserError(`unknown flag ${clean(token.rawName, 60)}; ${hint}`);
    }
    values[token.name] = flagValue(token, flag);
  }
  return { values, positionals };
}

function flagValue(token: { rawName: string; value?: string; inlineValue?: boolean }, flag: Flag): string | boolean {
  const { rawName, value, inlineValue } = token;
  if (!flag.value) {
    if (value === undefined || value === "true" || value === "false") return value !== "false";
    throw new UserError(`${rawName} takes true or false, not "${clean(value, 60)}"`);
  }
  if (!value || (!inlineValue && /^-./.test(value))) throw new UserError(`${rawName} needs a value: ${flag.value}`);
  // kubectl's users write `-n=ci`.
  return inlineValue && !rawName.startsWith("--") ? value.replace(/^=/, "") : value;
}

function describeFlags(flags: Flags): string {
  const rows = Object.entries(flags).map(([key, flag]) => ({
    left: `${flag.short ? `-${flag.short}, ` : ""}--${key}${flag.value ? ` ${flag.value}` : ""}`,
    right: `${flag.help}${flag.default ? ` (${flag.default})` : ""}`,
  }));
  const width = Math.max(...rows.map(({ left }) => left.length));
  return rows.map(({ left, right }) => `  ${left.padEnd(width)}  ${right}`).join("\n");
}
