import { messageOf, UserError } from "../base/errors.ts";
import { suggest } from "../base/suggest.ts";
import { clean } from "../base/text.ts";
import { VERSION } from "../base/version.ts";
import type { Command } from "./command.ts";
import { exitCodeFor } from "./exit-codes.ts";

/** Each is loaded only when it is called, so that the agent's memory holds none of the others. */
const COMMANDS: Record<string, { summary: string; load(): Promise<{ default: Command }> }> = {
  run: { summary: "Run the agent on this node", load: () => import("./run.ts") },
  explain: { summary: "Say what a run or a pod is doing, or why it is not", load: () => import("./explain.ts") },
  stuck: { summary: "List the runs that are waiting or stuck, by cause", load: () => import("./stuck.ts") },
  status: { summary: "Show this node's steps, their progress and findings", load: () => import("./status.ts") },
  usage: { summary: "Show what steps used, and what they should request", load: () => import("./usage.ts") },
  timeline: { summary: "Tell what happened to this node's pods, in order", load: () => import("./timeline.ts") },
  doctor: { summary: "Check that the agent has all it needs on this node", load: () => import("./doctor.ts") },
  bundle: { summary: "Write one archive to attach to a bug report", load: () => import("./bundle.ts") },
  replay: { summary: "Run the rules over a recording", load: () => import("./replay.ts") },
  sweep: { summary: "Remove the agent's finalizer from pods whose agent is gone", load: () => import("./sweep.ts") },
};

/** Runs a command line, and resolves to its exit code. */
export async function dispatch(argv: string[]): Promise<number> {
  try {
    return await execute(argv);
  } catch (error) {
    console.error(`stepwarden: ${clean(messageOf(error), 2000)}`);
    if (!(error instanceof UserError)) console.error((error as Error).stack);
    return exitCodeFor(error);
  }
}

async function execute([name, ...rest]: string[]): Promise<number> {
  if (name === "help" && rest[0]) return execute([rest[0], "--help"]);
  if (name === undefined || ["help", "--help", "-h"].includes(name)) {
    console[name ? "log" : "error"](overview());
    return name ? 0 : 2;
  }
  if (["version", "--version", "-v"].includes(name)) {
    console.log(`stepwarden ${VERSION}`);
    return 0;
  }
  const entry = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  if (entry) return (await entry.load()).default(name, entry.summary, rest);
  if (name.startsWith("-")) throw new UserError(`a command must come before ${clean(name, 60)}; see stepwarden --help`);
  const guess = suggest(name, Object.keys(COMMANDS));
  const hint = guess ? `did you mean "${guess}"?` : "see stepwarden --help";
  throw new UserError(`unknown command "${clean(name, 60)}"; ${hint}`);
}

function overview(): string {
  return [
    "stepwarden says why a workflow step is stuck, and ends pods that can never finish.",
    "usage: stepwarden <command> [flags]",
    Object.entries(COMMANDS)
      .map(([name, { summary }]) => `  ${name.padEnd(9)} ${summary}`)
      .join("\n"),
    "Each command takes --help. stepwarden --version prints the version.",
  ].join("\n\n");
}
