import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { formatDuration } from "../../../agent/base/units.ts";
import { DECLARATIONS } from "../../../agent/catalog.ts";

const read = (path) => readFileSync(join(import.meta.dir, "../../..", path), "utf8");
const rows = read("docs/findings.md")
  .split("\n")
  .map((line) => line.split("|").map((cell) => cell.trim()));

test.each(DECLARATIONS.map((rule) => [rule.reason, rule]))(
  "the findings page gives the default of %s",
  (reason, defaults) => {
    const {
      defaultAction: action,
      afterMs: { report: reportAfterMs, end: endAfterMs },
    } = defaults;
    const reported = reportAfterMs > 0 ? `Report after ${formatDuration(reportAfterMs)}` : "Report at once";
    const stated = rows.find((row) => row[1] === `\`${reason}\``)[3].split(",")[0];
    expect(stated).toBe(action === "end" ? `${reported}; end after ${formatDuration(endAfterMs)}` : reported);
  },
);

test("the findings page explains every refusal, wait and sandbox cause", () => {
  const unions = (read("proto/decision.ts") + read("proto/findings.ts")).match(
    /type (WaitCode|RefusalCode|SandboxCause) =[^;]+/g,
  );
  const words = unions.flatMap((union) => union.match(/(?<=")[a-z-]+(?=")/g));
  expect(unions).toHaveLength(3);
  expect(words.filter((word) => !rows.some((row) => row[1] === `\`${word}\``))).toEqual([]);
});
