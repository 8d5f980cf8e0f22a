import { parseArgs } from "node:util";
import { SECOND } from "../base/clock.ts";
import { UserError } from "../base/errors.ts";
import { OBJECT_NAME } from "../base/names.ts";
import { NAMESPACES, NODES } from "../base/resources.ts";
import { clean } from "../base/text.ts";
import { type ConnectOptions, connect } from "../cluster/connect.ts";
import { listRuns } from "../cluster/list-runs.ts";
import { KINDS } from "../engines/catalog.ts";
import { POD } from "../model/kinds.ts";
import { findKind, parseReference } from "../runs/target.ts";
import { type Commands, command, type Definition, type Flags } from "./command.ts";
import { TROUBLE } from "./exit-codes.ts";
import { GLOBAL_FLAGS, withOutputFormat } from "./flags.ts";
import { print } from "./output.ts";

/** Each passes the words so far as arguments, and takes the reply as lines, so nothing is ever evaluated. */
const SCRIPTS: Record<string, string> = {
  bash: `_stepwarden() {
  local IFS=$'\\n' words
  read -r -d '' -a words < <(printf '%s\\n' "\${COMP_WORDS[@]:1:COMP_CWORD-1}")
  read -r -d '' -a COMPREPLY < <(stepwarden completion bash --complete -- "\${words[@]}" "\${COMP_WORDS[COMP_CWORD]}" 2>/dev/null)
}
complete -o default -F _stepwarden stepwarden`,
  zsh: `#compdef stepwarden
_stepwarden() {
  local -a found=(\${(f)"$(stepwarden completion zsh --complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _stepwarden ]]; then _stepwarden; else compdef _stepwarden stepwarden; fi`,
  fish: `function __stepwarden_complete
  set -l current (commandline -ct)
  stepwarden completion fish --complete -- (commandline -opc)[2..] "$current" 2>/dev/null; or __fish_complete_path "$current"
end
complete -c stepwarden -f -a '(__stepwarden_complete)'`,
};

/** A shell that waits longer than this seems to hang. */
const PATIENCE_MS = 5 * SECOND;

export function completionFor(commands: Commands): Definition<Flags> {
  return command({
    args: ["<bash | zsh | fish>", "[word]..."],
    flags: { complete: { help: "print what can follow these words; the scripts call this" } },
    notes: "Load it with: source <(stepwarden completion bash)\nIn fish: stepwarden completion fish | source",
    async run({ complete }, [shell = "", ...words]): Promise<number> {
      if (!Object.hasOwn(SCRIPTS, shell))
        throw new UserError(`completion serves bash, zsh and fish, not "${clean(shell, 60)}"`);
      const lines = complete
        ? await Promise.race([completions(commands, words), Bun.sleep(PATIENCE_MS)])
        : [SCRIPTS[shell] ?? ""];
      print(lines ?? []);
      return lines?.length ? 0 : TROUBLE;
    },
  });
}

/** Bash splits `--flag=value` into three words. */
async function completions(commands: Commands, words: string[]): Promise<string[]> {
  const current = words.at(-1) === "=" ? "" : (words.at(-1) ?? "");
  const before = words.slice(0, -1).filter((word) => word !== "=");
  const [name] = readWords(GLOBAL_FLAGS, before).positionals;
  const definition = name && Object.hasOwn(commands, name) ? (await commands[name]?.load())?.default : undefined;
  const flags = definition ? withOutputFormat(definition.flags) : GLOBAL_FLAGS;
  const { values, positionals } = readWords(flags, before);
  const awaited = Object.entries(flags).find(
    ([key, { short, value }]) => value && [`--${key}`, `-${short}`].includes(before.at(-1) ?? ""),
  );
  const candidates = async (): Promise<readonly string[]> => {
    if (awaited) return awaited[1].choices ?? namesFor(awaited[0], values);
    if (current.startsWith("-")) return [...Object.keys(flags), "help"].map((key) => `--${key}`);
    if (!definition) return name ? [] : Object.keys(commands);
    if (name === "completion") return Object.keys(SCRIPTS);
    return definition.takesRuns ? runNames(values, positionals[1], current) : [];
  };
  return (await candidates()).filter((word) => word.startsWith(current));
}

function readWords(flags: Flags, args: string[]): { values: ConnectOptions; positionals: string[] } {
  const options = Object.entries(flags).map(([key, { value, short, repeats }]) => [
    key,
    { type: value ? "string" : "boolean", ...(short && { short }), ...(repeats && { multiple: true }) },
  ]);
  const { values, positionals } = parseArgs({ args, options: Object.fromEntries(options), strict: false });
  // A flag that still awaits its value is read as `true`.
  return { values: Object.fromEntries(Object.entries(values).filter(([, value]) => value !== true)), positionals };
}

async function namesFor(flag: string, options: ConnectOptions): Promise<string[]> {
  const resource = flag.endsWith("namespace") ? NAMESPACES : flag === "node" ? NODES : undefined;
  return resource ? (await connect(options, true)).names(resource) : [];
}

async function runNames(options: ConnectOptions, first: string | undefined, current: string): Promise<string[]> {
  const { prefix, kind = findKind(first) } = parseReference(current);
  const runs = await listRuns(await connect(options), kind ? [kind] : KINDS.filter((each) => each !== POD));
  return runs.flatMap(({ name }) => (OBJECT_NAME.test(name) ? (prefix ? `${prefix}/${name}` : name) : []));
}
