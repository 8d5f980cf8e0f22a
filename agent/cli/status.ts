import type { NodeStatus } from "../../proto/status.ts";
import { SECOND } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { plural } from "../base/text.ts";
import { askAgent } from "../node/ask-agent.ts";
import { command } from "./command.ts";
import { TROUBLE } from "./exit-codes.ts";
import { JSON_OUTPUT, NO_HEADERS, STATE_DIR } from "./flags.ts";
import { drained, finishWithoutReader, print, warn, write } from "./output.ts";
import { NODE_FLAGS, runHere } from "./remote/flags.ts";
import { statusLines } from "./view/status.ts";
import { Terminal, toJson } from "./view/terminal.ts";

const ENTER_SCREEN = "\x1b[?1049h\x1b[?25l";
const LEAVE_SCREEN = "\x1b[?25h\x1b[?1049l";

export default command({
  flags: {
    watch: { short: "w", help: "refresh every second, until interrupted" },
    "exit-code": { help: "exit 1 if there is a finding, or the agent is degraded" },
    "state-dir": STATE_DIR,
    "no-headers": NO_HEADERS,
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
    const lines: Lines = (answer, terminal) => statusLines(answer, terminal, !flags["no-headers"]);
    if (flags.watch) {
      const isScreen = process.stdout.isTTY && process.env.TERM !== "dumb" && !flags.json;
      return watch(status, ask, isScreen ? screen(lines) : stream(lines, flags.json));
    }
    if (flags["exit-code"]) finishWithoutReader();
    print(flags.json ? [toJson(status, 2)] : lines(status, Terminal.of()));
    return flags["exit-code"] && isTroubled(status) ? TROUBLE : 0;
  },
});

type Lines = (status: NodeStatus, terminal: Terminal) => string[];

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

function screen(lines: Lines): Show {
  write(ENTER_SCREEN);
  process.on("exit", () => write(LEAVE_SCREEN));
  return (answer) => {
    const terminal = Terminal.of();
    const all = typeof answer === "string" ? terminal.hang([], answer, "yellow") : lines(answer, terminal);
    const room = Math.max(2, process.stdout.rows || 24);
    const more = terminal.line(["dim", `and ${plural(all.length - room + 1, "more line")}`]);
    const shown = all.length > room ? [...all.slice(0, room - 1), more] : all;
    // Erasing after a full line would take its last character.
    write(`\x1b[H${shown.map((line) => `\x1b[2K${line}`).join("\n")}${shown.length < room ? "\n\x1b[J" : ""}`);
  };
}

function stream(lines: Lines, json: boolean): Show {
  let last = "";
  return (answer) => {
    const isError = typeof answer === "string";
    const text = isError ? answer : json ? toJson(answer) : `${lines(answer, Terminal.of()).join("\n")}\n`;
    if (text !== last) (isError ? warn : print)([text]);
    last = text;
  };
}
