import { type Part, print, type Style, Terminal, write } from "../../agent/cli/view/terminal.ts";
import type { FileState } from "./steps.ts";

type Row = FileState & { name: string };

const barWidth = 20;
const nameWidth = 8;
const styles: Record<string, Style> = { found: "red", cleared: "green", acted: "yellow", refused: "cyan" };
const clock = (elapsedMs: number): Part => ["dim", `${Math.round(elapsedMs / 1000)}s`.padStart(5).padEnd(7)];

/** The demo's narrative. On a terminal the board of steps is redrawn in place; in a pipe each change is a line. */
export class Screen {
  private readonly terminal = Terminal.of();
  private readonly shown = new Map<string, string>();
  private boardHeight = 0;

  heading(text: string): void {
    this.print(["", this.terminal.line(["bold", text])]);
  }

  say(text: string): void {
    this.print(this.terminal.hang(["   "], text));
  }

  item(name: string, text: string): void {
    this.print(this.terminal.hang(["   ", ["bold", name.padEnd(nameWidth)]], text));
  }

  command(text: string): void {
    this.print(["", ...this.terminal.hang([["dim", "$ "]], text, "cyan")]);
  }

  quote(output: string): void {
    this.print(output.trimEnd().split("\n"));
  }

  /** Gives the command this terminal, so that it picks its own colours and width. */
  async relay(command: string[]): Promise<void> {
    const code = await Bun.spawn(command, { stdio: ["ignore", "inherit", "inherit"] }).exited;
    // 1 says that there are findings.
    if (code > 1) throw new Error(`the command exited ${code}`);
  }

  event(elapsedMs: number, name: string, kind = "found", message = ""): void {
    const head: Part[] = [clock(elapsedMs), ["bold", name.padEnd(nameWidth)], [styles[kind], kind.padEnd(8)]];
    this.print(this.terminal.hang(head, message));
  }

  board(elapsedMs: number, rows: Row[]): void {
    if (process.stdout.isTTY && process.env.TERM !== "dumb" && this.terminal.width >= 80) {
      this.print(["", ...rows.map((row) => this.terminal.line("   ", ...partsOf(row)))]);
      this.boardHeight = rows.length + 1;
      return;
    }
    for (const row of rows) {
      const line = this.terminal.line(...partsOf(row));
      if (this.shown.get(row.name) !== line) this.print([this.terminal.line(clock(elapsedMs), ...partsOf(row))]);
      this.shown.set(row.name, line);
    }
  }

  keepBoard(): void {
    this.boardHeight = 0;
  }

  private print(lines: string[]): void {
    if (this.boardHeight > 0) write(`\x1b[${this.boardHeight}A\x1b[J`);
    this.boardHeight = 0;
    print(lines);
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
