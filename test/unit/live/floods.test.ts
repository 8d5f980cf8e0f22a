import { expect, test } from "bun:test";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readRecording } from "../../../agent/node/journal/read.ts";
import { OWNERS, podObject, runs, waits } from "../rules/objects.ts";
import { liveAgents } from "./live-agent.ts";

const liveAgent = liveAgents();
const writesOf = ({ calls }) => calls.filter(({ verb }) => verb === "create" || verb === "patch");
const reasonsOf = (node) =>
  [...node.agent().evaluator.node.pods.get("a").tracked.values()].flatMap(({ finding }) => finding?.reason ?? []);

async function stepWithProgress(settings, annotations = {}) {
  const node = await liveAgent(undefined, settings);
  const volume = join(node.dir, "pods/a/volumes/kubernetes.io~empty-dir/work");
  mkdirSync(volume, { recursive: true });
  const shape = {
    phase: "Running",
    containers: [runs("main", { volumeMounts: [{ name: "work", mountPath: "/work" }] })],
    annotations: { "stepwarden/progress-file": "/work/progress", ...annotations },
    spec: { volumes: [{ name: "work", emptyDir: {} }] },
  };
  await node.put(podObject(shape, OWNERS.labelled()));
  const write = async (line, thenMs) => {
    writeFileSync(join(volume, "progress"), `${line}\n`);
    node.readProgressFile("a");
    await node.clock.advanceAsync(thenMs);
  };
  return { node, write };
}

test.each([
  ["12.100%, 12.101%, ...", (n) => `12.${100 + n}%`, false],
  ["a bar whose count is rounded", (n) => ` 41%|##| 4.10M/10.0M [00:${n}<09:00]`, false],
  ["12.100% again and again", () => "12.100%", true],
])("a step that writes %s is failed as stalled: %p", async (_, lineOf, isFailed) => {
  const { node, write } = await stepWithProgress(
    { rules: { ProgressStalled: { action: "end" } } },
    { "stepwarden/stall-after": "10s" },
  );
  for (let n = 0; n < 60; n++) await write(lineOf(n), 3000);
  expect(node.calls.some(({ body }) => body?.spec?.activeDeadlineSeconds)).toBe(isFailed);
  expect(node.events("found")).toHaveLength(Number(isFailed));
});

test.each([3, 200])("after %d bad progress lines, each followed by a good one, the finding is gone", async (times) => {
  const { node, write } = await stepWithProgress();
  for (let n = 0; n < times; n++) {
    await write("oops", 2000);
    if (n === 0) expect(reasonsOf(node)).toEqual(["ProgressInvalid"]);
    await write("1/2", 2000);
    expect(reasonsOf(node)).toEqual([]);
  }
  await node.clock.advanceAsync(600_000);
  expect(writesOf(node).at(-1).body.metadata.annotations).toEqual({ "stepwarden/finding": null });
  expect(writesOf(node).length).toBeLessThan(25);
  // That the line has changed is a sign of life, which is recorded at most once in each `progress.interval`.
  const intervals = (times * 4) / 5;
  expect((await readRecording(join(node.dir, "state"))).size).toBeLessThan(80 + intervals);

  await write("oops", 600_000);
  expect(reasonsOf(node)).toEqual(["ProgressInvalid"]);
});

test("findings whose words keep changing, on many containers, cost few writes, and their last words arrive", async () => {
  const node = await liveAgent(undefined, { rules: { ContainerNotStarted: { after: "0s" } } });
  const show = (n) => {
    const containers = ["a", "b", "c", "d"].map((name) =>
      waits(name, "CreateContainerConfigError", `secret "s${n}" not found`),
    );
    return node.put(podObject({ containers }, OWNERS.labelled()));
  };
  for (let n = 0; n < 600; n++) {
    await show(n);
    await node.clock.advanceAsync(1000);
  }
  const patches = () => node.calls.filter(({ verb }) => verb === "patch");
  expect(patches().filter(({ at }) => at < 60_000).length).toBeLessThanOrEqual(8);
  expect(patches().length).toBeLessThan(15);
  expect(node.lines.length).toBeLessThan(30);
  await node.clock.advanceAsync(300_000);
  expect(patches().at(-1).body.metadata.annotations["stepwarden/finding"]).toContain("s599");
});
