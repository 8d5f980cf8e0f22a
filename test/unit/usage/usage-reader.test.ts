import { expect, onTestFinished, test } from "bun:test";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ZERO } from "../../../agent/node/sources/usage/run-meter.ts";
import { UsageReader } from "../../../agent/node/sources/usage/usage-reader.ts";
import { fakeSinks, stateOf } from "../live/fake-sinks.ts";

test("each new container is journalled at once, so that a killed agent's successor knows of it", () => {
  const folder = mkdtempSync(join(tmpdir(), "pod-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  let onChange = () => {};
  const watchContainers = (_, callback) => {
    onChange = callback;
    return () => {};
  };
  const cgroups = { podFolder: () => folder, watchContainers, subscribeToKills() {} };
  const journalled = [];
  const observe = ({ name, value }) => name === "usageSoFar" && journalled.push(Object.keys(value).length);
  const { sinks, clock } = fakeSinks();
  const reader = new UsageReader(
    { cgroups, sinks, remembered: () => undefined, observe },
    { all: () => ({ ...ZERO, heldBytes: 2 ** 20 }), cpuMs: () => 0, nodeHugeBytes: () => 0 },
  );
  const [sandbox, main] = ["a".repeat(64), "b".repeat(64)];
  mkdirSync(join(folder, sandbox));
  reader.review(stateOf("step"));
  clock.advance(100);
  mkdirSync(join(folder, main));
  onChange();
  reader.stop();
  expect(journalled).toEqual([1, 2]);
});
