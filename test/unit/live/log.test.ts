import { expect, test } from "bun:test";
import { podFields } from "../../../agent/report/log.ts";
import { readableLine } from "../../../agent/report/readable-line.ts";
import { ARGO, fakeOutlet, stateOf } from "./fake-outlet.ts";

test("a repeated line is held back for five minutes, and then counted", () => {
  const { log, clock, lines } = fakeOutlet();
  for (let i = 0; i <= 30; i++) {
    log.write("warn", { part: "api" }, "degraded");
    clock.advance(10_000);
  }
  log.write("warn", { part: "journal" }, "degraded");
  expect(lines.map(({ part, repeats }) => [part, repeats])).toEqual([
    ["api", undefined],
    ["api", 29],
    ["journal", undefined],
  ]);
});

test("a line has its pod as fields, and reads as a sentence on a terminal", () => {
  const { log, lines } = fakeOutlet();
  log.write("debug", {}, "below the level");
  log.write("warn", { ...podFields(stateOf("a", ARGO).pod), reason: "SandboxLost", detail: "it died" }, "found");
  expect(lines).toMatchObject([
    { level: "warn", node: "n1", namespace: "ci", pod: "a", uid: "uid-a", owner: "Workflow/flow" },
  ]);
  expect(readableLine(lines[0], false)).toBe(
    "00:00:00 WARN  ci/a: found: it died owner=Workflow/flow reason=SandboxLost",
  );
  expect(readableLine(lines[0], true)).toContain("\x1b[33m");
});
