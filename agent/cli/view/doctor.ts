import type { Check } from "../../base/check.ts";
import { Table } from "./table.ts";
import type { Style, Terminal } from "./terminal.ts";

const STYLES: Record<Check["status"], Style> = { ok: "green", warn: "yellow", fail: "red" };
const HEAD = new Table({ status: { width: 4 }, name: { width: 9 } }, []);

export function doctorLines(checks: Check[], terminal: Terminal): string[] {
  const indent = " ".repeat(HEAD.width);
  return checks.flatMap(({ name, status, detail, lost, mend }) => [
    ...terminal.hang(HEAD.row({ status: [[STYLES[status], status]], name }), detail),
    ...(lost ? terminal.hang([indent, ["dim", "lost: "]], lost) : []),
    ...(mend ? terminal.hang([indent, ["dim", "fix:  "]], mend) : []),
  ]);
}
