import type { Check } from "../../base/check.ts";
import type { Style, Terminal } from "./terminal.ts";

const STYLES: Record<Check["status"], Style> = { ok: "green", warn: "yellow", fail: "red" };
const STATUS_WIDTH = 6;
const NAME_WIDTH = 9;

export function doctorLines(checks: Check[], terminal: Terminal): string[] {
  const indent = " ".repeat(STATUS_WIDTH + NAME_WIDTH);
  return checks.flatMap(({ name, status, detail, lost, mend }) => [
    ...terminal.hang([[STYLES[status], status.padEnd(STATUS_WIDTH)], name.padEnd(NAME_WIDTH)], detail),
    ...(lost ? terminal.hang([indent, ["dim", "lost: "]], lost) : []),
    ...(mend ? terminal.hang([indent, ["dim", "fix:  "]], mend) : []),
  ]);
}
