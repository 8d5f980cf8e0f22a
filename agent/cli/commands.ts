import { parseArgs } from "node:util";
import { messageOf, orUndefined, UserError } from "../base/errors.ts";
import { clean } from "../base/text.ts";
import { type Commands, type Flags, type Given, withDefaults } from "./command.ts";
import { exitCodeFor } from "./exit-codes.ts";

/** Each is loaded only when it is called, so that the agent's memory holds none of the others. */
const COMMANDS: Commands = {
  run: { summary: "Run the agent on this node", load: () => import("./run.ts") },
  recorder: { summary: "Record the cluster's finished runs", load: () => import("./recorder.ts") },
  explain: { summary: "Say what a run or a pod is doing, or why it is not", load: () => import("./explain.ts") },
  stuck: { summary: "List the runs that are waiting or stuck, by cause", load: () => import("./stuck.ts") },
  runs: { summary: "List recent runs, with their verdicts and causes", load: () => import("./runs.ts") },
  report: { summary: "Add up recent runs, by template or by namespace", load: () => import("./report.ts") },
  logs: { summary: "Print the log of a run's steps, live or kept", load: () => import("./logs.ts") },
  status: { summary: "Show this node's steps, their progress and findings", load: () => import("./status.ts") },
  usage: { summary: "Show what steps used, and what they should request", load: () => import("./usage.ts") },
  timeline: { summary: "Tell what happened to this node's pods, in order", load: () => import("./timeline.ts") },
  doctor: { summary: "Check that the agent has all it needs on this node", load: () => import("./doctor.ts") },
  bundle: { summary: "Write one archive to attach to a bug report", load: () => import("./bundle.ts") },
  replay: { summary: "Run the rules over a recording", load: () => import("./replay.ts") },
  completion: {
    summary: "Print the completion script for bash, zsh or fish",
    load: async () => ({ default: (await import("./completion.ts")).completionFor(COMMANDS) }),
  },
  sweep: { summary: "Remove the agent's finalizer from pods whose agent is gone", load: () => import("./sweep.ts") },
};

/** Runs a command line, and resolves to its exit code. */
export async function dispatch(argv: string[]): Promise<number> {
  try {
    const agent = argv[0] === "run" ? (await import("./run.ts")).default : undefined;
    const given = agent && plainFlags(agent.flags, argv.slice(1));
    if (given) return await agent.run(withDefaults(agent.flags, given), []);
    return await (await import("./parser.ts")).execute(COMMANDS, argv);
  } catch (error) {
    console.error(`stepwarden: ${clean(messageOf(error), 2000)}`);
    if (!(error instanceof UserError)) console.error((error as Error).stack);
    return exitCodeFor(error);
  }
}

/** Commander would stay in every agent's memory, so `run` loads it only for help, a mistake or an unusual form. */
function plainFlags(flags: Flags, args: string[]): Given | undefined {
  const types = Object.entries(flags).map(([name, { value }]) => [name, { type: value ? "string" : "boolean" }]);
  const parsed = orUndefined(() => parseArgs({ args, options: Object.fromEntries(types), tokens: true }));
  const options = parsed?.tokens.filter((token) => token.kind === "option");
  return options?.some(({ value }) => value === "")
    ? undefined
    : options?.map(({ name, value }) => [name, value ?? true]);
}
