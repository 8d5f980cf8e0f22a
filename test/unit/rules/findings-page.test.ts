import { expect, test } from "bun:test";
import { formatDuration } from "../../../agent/base/units.ts";
import { DECLARATIONS } from "../../../agent/engines/catalog.ts";
import { namesIn, read, sectionOf, tableOf, unionOf } from "../docs/pages.ts";

const PAGE = "docs/findings.md";
const reasons = DECLARATIONS.map(({ reason }) => reason).sort();
const when = (ms) => (ms > 0 ? `after ${formatDuration(ms)}` : "at once");

test("the findings page has an entry and an index link for each reason, and for no other", () => {
  expect(
    read(PAGE)
      .match(/(?<=^### ).+/gm)
      .sort(),
  ).toEqual(reasons);
  expect(
    tableOf(PAGE, "The pod")
      .flatMap(([, links]) => links.match(/(?<=\[)\w+/g))
      .sort(),
  ).toEqual(reasons);
});

test.each(DECLARATIONS.map((rule) => [rule.reason, rule]))(
  "the findings page gives a fix for %s, and what the agent may do",
  (reason, { defaultAction, afterMs, raisesMemory }) => {
    const entry = sectionOf(PAGE, reason).replace(/\s+/g, " ");
    expect(entry).toContain("**Fix:**");
    expect(entry).toContain(`**The agent** reports it ${when(afterMs.report)}`);
    const ending = `${defaultAction === "end" ? "By default" : "With `end`"} it ends the pod ${when(afterMs.end)}`;
    if (afterMs.end === undefined) expect(entry).not.toContain("it ends the pod");
    else expect(entry).toContain(ending);
    expect(entry.match(/(?<=it can fail the step )after \w+/)?.[0]).toBe(afterMs.fail && when(afterMs.fail));
    expect(entry.includes("With `raise`")).toBe(Boolean(raisesMemory));
  },
);

test("the manual explains every wait, sandbox cause and refusal, and no other", () => {
  expect(namesIn(PAGE, "Wait")).toEqual(unionOf("proto/decision.ts", "WaitCode"));
  expect(namesIn(PAGE, "Cause")).toEqual(unionOf("proto/findings.ts", "SandboxCause"));
  const refusals = [...unionOf("proto/decision.ts", "RefusalCode"), ...unionOf("proto/resize.ts", "ResizeRefusal")];
  expect(new Set([...namesIn(PAGE, "Refusal"), ...namesIn("docs/raises.md", "Code")])).toEqual(new Set(refusals));
});
