import { Command, CommanderError, Option } from "commander";
import { UserError } from "../base/errors.ts";
import { suggest } from "../base/suggest.ts";
import { clean } from "../base/text.ts";
import { VERSION } from "../base/version.ts";
import { type Commands, type Flags, type Given, withDefaults } from "./command.ts";
import { BAD_INPUT } from "./exit-codes.ts";
import { GLOBAL_FLAGS, withOutputFormat } from "./flags.ts";

/** Commander, with kubectl's forms of a flag and our own wording of a mistake. */
class Parser extends Command {
  override createCommand(name?: string): Parser {
    return new Parser(name);
  }

  declare(flags: Flags, argv: string[], given: Given): this {
    for (const [key, { short, value, help, default: preset }] of Object.entries(flags)) {
      const option = new Option(
        `${short ? `-${short}, ` : ""}--${key}${value ? ` <${value}>` : ""}`,
        preset ? `${help} (${preset})` : help,
      );
      this.addOption(option).on(`option:${key}`, (text?: string) => {
        const taken = argv.includes(`-${short}${text}`) ? text?.replace(/^=/, "") : text;
        if (taken === "" || (text?.match(/^-./) && argv.includes(text))) this.optionMissingArgument(option);
        given.push([key, taken ?? true]);
      });
      for (const state of value ? [] : [true, false]) {
        this.addOption(new Option(`--${key}=${state}`).hideHelp());
        this.on(`option:${key}=${state}`, () => given.push([key, state]));
      }
    }
    return this;
  }

  optionMissingArgument(option: Option): never {
    throw new UserError(`${option.long} needs a value: ${option.flags}`);
  }

  unknownOption(word: string): never {
    const [flag = "", value = ""] = clean(word, 120).split("=");
    const known = this.createHelp().visibleOptions(this);
    const guess = suggest(
      flag.replace(/^-+/, ""),
      known.map((option) => option.name()),
    );
    if (flag === `--${guess}`) throw new UserError(`${flag} takes true or false, not "${value}"`);
    const help = this.parent ? `see stepwarden ${this.name()} --help` : "a command's own flags go after its name";
    throw new UserError(`unknown flag ${flag}; ${guess ? `did you mean --${guess}?` : help}`);
  }

  unknownCommand(): never {
    const name = clean(this.args[0] ?? "", 60);
    const guess = suggest(
      name,
      this.commands.map((command) => command.name()),
    );
    throw new UserError(`unknown command "${name}"; ${guess ? `did you mean "${guess}"?` : "see stepwarden --help"}`);
  }
}

function asJsonFlag([name, value]: Given[number]): Given[number] {
  if (name !== "output") return [name, value];
  if (value !== "json") throw new UserError(`--output takes json, not "${clean(String(value), 60)}"`);
  return ["json", true];
}

/** Runs the command that `argv` names, and resolves to its exit code. */
export async function execute(commands: Commands, argv: string[]): Promise<number> {
  if (argv[0] === "help" || argv[0] === "version") return execute(commands, [...argv.slice(1, 2), `--${argv[0]}`]);
  const given: Given = [];
  let exitCode = 0;
  const program = new Parser("stepwarden")
    .description("stepwarden says why a workflow step is stuck, and ends pods that can never finish.")
    .configureOutput({ writeOut: (text) => console.log(text.trimEnd()) })
    .configureHelp({ helpWidth: process.stdout.columns || Infinity })
    .exitOverride()
    .enablePositionalOptions()
    .allowExcessArguments()
    .helpCommand(false)
    .helpOption("-h, --help", "print this help; each command has its own")
    .version(`stepwarden ${VERSION}`, "-v, --version", "print the version")
    .declare(GLOBAL_FLAGS, argv, given);
  for (const [name, { summary }] of Object.entries(commands)) program.command(name).description(summary);
  program.hook("preSubcommand", async (_, chosen) => {
    const name = chosen.name();
    const { args = [], notes, flags: own, run } = (await (commands[name] as Commands[string]).load()).default;
    const flags = withOutputFormat(own);
    const usage = [...args, "[flags]"].join(" ");
    const parser = (chosen as Parser)
      .declare(flags, argv, given)
      .usage(usage)
      .helpOption("-h, --help", "print this help");
    parser.addHelpText("after", notes ? `\n${notes}` : "").action(async () => {
      const [missing, extra] = [
        args[parser.args.length],
        args.at(-1)?.includes("...") ? undefined : parser.args[args.length],
      ];
      const [stray] = given.find(([key]) => !Object.hasOwn(flags, key)) ?? [];
      if (stray) throw new UserError(`${name} does not take --${stray}; see stepwarden ${name} --help`);
      const hint = `usage: stepwarden ${name} ${usage}`;
      if (missing?.startsWith("<")) throw new UserError(`${name} needs ${missing}; ${hint}`);
      if (extra !== undefined) throw new UserError(`unexpected argument "${clean(extra, 60)}"; ${hint}`);
      exitCode = await run(withDefaults(own, own.output ? given : given.map(asJsonFlag)), parser.args);
    });
  });
  try {
    await program.parseAsync(argv, { from: "user" });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode && BAD_INPUT;
    throw error;
  }
}
