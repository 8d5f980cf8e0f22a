import type { NodeStatus } from "../../proto/status.ts";
import { SECOND } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { plural } from "../base/text.ts";
import { askAgent } from "../node/ask-agent.ts";
import { command } from "./command.ts";
import { TROUBLE } from "./exit-codes.ts";
import { JSON_OUTPUT, STATE_DIR } from "./flags.ts";
import { NODE_FLAGS, runHere } from "./remote/flags.ts";
import { statusLines } from "./view/status.ts";
import { drained, finishWithoutReader, print, Terminal, toJson, warn, write } from "./view/terminal.ts";

const ENTER_SCREEN = "\x1b[?1049h\x1b[?25l";
const LEAVE_SCREEN = "\x1b[?25h\x1b[?1049l";

export default command({
  flags: {
    watch: { short: "w", help: "refresh every second, until interrupted" },
    "exit-code": { help: "exit 1 if there is a finding, or the agent is degraded" },
    "state-dir": STATE_DIR,
    json: JSON_OUTPUT,
    ...NODE_FLAGS,
  },
  notes: "Exits 4 if no agent answers.",
  async run(flags): Promise<number> {
    if (!flags.node) runHere(flags);
    const ask = flags.node
      ? await (await import("./remote/status.ts")).askerOf(flags.node, flags)
      : (): Promise<NodeStatus> => askAgent(flags["state-dir"]);
    const status = await ask();
    if (flags.watch) {
      const isScreen = process.stdout.isTTY && process.env.TERM !== "dumb" && !flags.json;
      return watch(status, ask, isScreen ? screen() : stream(flags.json));
    }
    if (flags["exit-code"]) finishWithoutReader();
    print(flags.json ? [toJson(status, 2)] : statusLines(status, Terminal.of()));
    return flags["exit-code"] && isTroubled(status) ? TROUBLE : 0;
  },
});

/** Given the status, or why there is none. */
type Show = (answer: NodeStatus | string) => void;

function isTroubled({ steps, finding, degraded, watching }: NodeStatus): boolean {
  return !watching || !!finding || degraded.length > 0 || steps.some((step) => step.findings.length > 0);
}

/** An agent that restarts is waited for. */
async function watch(first: NodeStatus, ask: () => Promise<NodeStatus>, show: Show): Promise<never> {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(0));
  show(first);
  for (;;) {
    await Promise.all([Bun.sleep(SECOND), drained()]);
    show(await ask().catch(messageOf));
  }
}

function screen(): Show {
  write(ENTER_SCREEN);
  process.on("exit", () => write(LEAVE_SCREEN));
  return (answer) => {
    const terminal = Terminal.of();
    const lines = typeof answer === "string" ? terminal.hang([], answer, "yellow") : statusLines(answer, terminal);
    const room = Math.max(2, process.stdout.rows || 24);
    const more = terminal.line(["dim", `and ${plural(lines.length - room + 1, "more line")}`]);
    const shown = lines.length > room ? [...lines.slice(0, room - 1), more] : lines;
    // Erasing after a full line would take its last character.
    write(`\x1b[H${shown.map((line) => `\x1b[2K${line}`).join("\n")}${shown.length < room ? "\n\x1b[J" : ""}`);
  };
}

function stream(json: boolean): Show {
  let last = "";
  return (answer) => {
    const isError = typeof answer === "string";
    const text = isError ? answer : json ? toJson(answer) : `${statusLines(answer, Terminal.of()).join("\n")}\n`;
    if (text !== last) (isError ? warn : print)([text]);
    last = text;
  };
}
