import { styleText } from "node:util";
import { UNPRINTABLE } from "../../base/text.ts";

const NARROWEST = 40;

export type Style = "bold" | "dim" | "red" | "green" | "yellow" | "cyan" | "blue" | "magenta";
export type Part = string | [Style | undefined, string];

/** Lays out text. Every line that a command prints is made here, so no name or message can carry an escape through. */
export class Terminal {
  /** `width` is infinite for a pipe, where a line is never broken. */
  constructor(
    readonly width: number,
    private readonly colour: boolean,
  ) {}

  static of(stream: NodeJS.WriteStream = process.stdout, env: NodeJS.ProcessEnv = process.env): Terminal {
    if (!stream.isTTY) return new Terminal(Infinity, false);
    return new Terminal(Math.max(NARROWEST, stream.columns || 80), !env.NO_COLOR && env.TERM !== "dumb");
  }

  line(...parts: Part[]): string {
    return parts.map((part) => (typeof part === "string" ? printable(part) : this.paint(...part))).join("");
  }

  /** `head`, then `text` wrapped so that it stays to the right of it. */
  hang(head: Part[], text: string, style?: Style): string[] {
    const start = this.line(...head);
    const indent = Bun.stringWidth(start);
    const room = Math.max(10, this.width - indent);
    const rows = room === Infinity ? [text] : Bun.wrapAnsi(printable(text), room, { hard: true }).split("\n");
    return rows.map((row, index) => (index === 0 ? start : " ".repeat(indent)) + this.paint(style, row));
  }

  private paint(style: Style | undefined, text: string): string {
    return style && this.colour && text
      ? styleText(style, printable(text), { validateStream: false })
      : printable(text);
  }
}

export function printable(text: string): string {
  return String(text).replace(UNPRINTABLE, " ");
}

/** Generated names differ at their ends, so it is the middle that goes. */
export function shorten(text: string, width: number): string {
  if (text.length <= width) return text;
  const tail = Math.ceil((width - 1) / 2);
  return `${text.slice(0, width - 1 - tail)}…${text.slice(-tail)}`;
}

/** `JSON.stringify` leaves C1 controls and direction marks as they are, and a terminal obeys those too. */
export function toJson(value: unknown, indent?: number): string {
  const escaped = (text: string): string =>
    text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return JSON.stringify(value, null, indent).replace(UNPRINTABLE, (mark) => (mark === "\n" ? mark : escaped(mark)));
}
