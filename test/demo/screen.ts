import { write } from "../../agent/cli/output.ts";
import { type Part, type Style, Terminal } from "../../agent/cli/view/terminal.ts";
import { type Block, COLUMNS } from "./recording.ts";
import type { Row } from "./runs.ts";

const barWidth = 20;
const nameWidth = 10;
const styles: Record<string, Style> = { found: "red", cleared: "green", acted: "yellow", refused: "cyan" };
const clock = (elapsedMs: number): Part => ["dim", `${Math.round(elapsedMs / 1000)}s`.padStart(5).padEnd(7)];
const isTerminal = process.stdout.isTTY && process.env.TERM !== "dumb";

/** Prints the demo, and keeps a transcript. On a terminal the progress bars are redrawn in place. */
export class Screen {
  readonly transcript: Block[] = [];
  private readonly terminal = new Terminal(COLUMNS, true);
  private readonly shownStates = new Map<string, string>();
  private boardHeight = 0;

  gap(): void {
    this.add([""]);
  }

  heading(text: string): void {
    this.add(["", this.terminal.line(["bold", text])]);
  }

  say(text: string): void {
    this.add(this.terminal.hang(["   "], text));
  }

  item(name: string, text: string): void {
    this.add(this.terminal.hang(["   ", ["bold", name.padEnd(nameWidth)]], text));
  }

  command(command: string, output = ""): void {
    const prompt = this.terminal.hang([["dim", "$ "]], command, "cyan");
    this.add(["", ...prompt, ...(output ? [output.trimEnd()] : [])], command);
  }

  event(elapsedMs: number, name: string, kind: string, message: string): void {
    const head: Part[] = [clock(elapsedMs), ["bold", name.padEnd(nameWidth)], [styles[kind], kind.padEnd(8)]];
    this.add(this.terminal.hang(head, message));
  }

  /** In a pipe, a row is printed whenever its state changes. */
  board(elapsedMs: number, rows: Row[]): void {
    if (isTerminal && process.stdout.columns >= COLUMNS) {
      this.print(this.boardLines(rows).join("\n"));
      this.boardHeight = rows.length + 2;
      return;
    }
    for (const row of rows.filter(({ name, state }) => this.shownStates.get(name) !== state)) {
      this.print(this.terminal.line(clock(elapsedMs), ...partsOf(row)));
      this.shownStates.set(row.name, row.state);
    }
  }

  lastBoard(rows: Row[]): void {
    this.add(this.boardLines(rows), "board");
  }

  /** Gives the reader time for a command's output. */
  async pause(): Promise<void> {
    if (isTerminal) await Bun.sleep(4000);
  }

  /** Leaves the transcript as it is. */
  print(text: string): void {
    if (this.boardHeight > 0) write(`\x1b[${this.boardHeight}A\x1b[J`);
    this.boardHeight = 0;
    write(`${isTerminal && !process.env.NO_COLOR ? text : Bun.stripANSI(text)}\n`);
  }

  private boardLines(rows: Row[]): string[] {
    const title = this.terminal.line(["dim", "# Progress, as the agent reports it on each step's pod"]);
    return ["", title, ...rows.map((row) => this.terminal.line("   ", ...partsOf(row)))];
  }

  private add(lines: string[], name?: string): void {
    const text = lines.join("\n");
    this.transcript.push({ name, text });
    this.print(text);
  }
}

function partsOf({ name, state, progress = "" }: Row): Part[] {
  const [done = 0, total = 1] = progress.split("/").map(Number);
  const filled = Math.floor((done / total) * barWidth);
  return [
    ["bold", name.padEnd(nameWidth)],
    ["green", "█".repeat(filled)],
    ["dim", "░".repeat(barWidth - filled)],
    ` ${progress.padStart(5)}  ${state}`,
  ];
}
