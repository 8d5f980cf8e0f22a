import { expect, test } from "bun:test";
import { podFields } from "../../../agent/base/log.ts";
import { readableLine } from "../../../agent/base/readable-line.ts";
import { ConclusionLogger } from "../../../agent/node/sinks/conclusion-logger.ts";
import { DegradedParts } from "../../../agent/node/sinks/log/degraded-parts.ts";
import { ARGO, fakeSinks, stateOf } from "./fake-sinks.ts";

test("a repeated line is held back for five minutes, and then counted", () => {
  const { log, clock, lines } = fakeSinks();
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
  const { log, lines } = fakeSinks();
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

test.each([
  [41, "degraded"],
  [40, "recovered"],
])("of %d changes few are printed, and the last word is %s", (changes, last) => {
  const { log, clock, lines } = fakeSinks();
  const degraded = new DegradedParts(log);
  for (let n = 0; n < changes; n++) {
    degraded.set("journal", n % 2 === 0 ? "the disk is full" : undefined);
    clock.advance(1000);
  }
  clock.advance(3_600_000);
  expect(lines.map(({ msg }) => msg)).toEqual(["degraded", "recovered", last]);
  expect(lines[2].repeats).toBe(Math.floor((changes - 1) / 2));
});

test("a finding that comes back is logged again in the end, and one that has healed is not", () => {
  const story = (...kinds) => {
    const { log, metrics, clock, lines } = fakeSinks();
    const narrator = new ConclusionLogger(log, metrics);
    const finding = { reason: "ProgressStalled", message: "it stands" };
    for (const kind of kinds) narrator.concluded({ kind, uid: "uid-a", finding }, stateOf("a").pod);
    clock.advance(3_600_000);
    return lines.map(({ msg }) => msg);
  };
  expect(story("found", "cleared", "found")).toEqual(["found", "cleared", "found"]);
  expect(story("found", "found", "cleared")).toEqual(["found", "cleared"]);
});
