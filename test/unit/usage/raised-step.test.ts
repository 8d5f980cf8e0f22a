import { expect, onTestFinished, test } from "bun:test";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ZERO } from "../../../agent/node/sources/usage/run-meter.ts";
import { UsageReader } from "../../../agent/node/sources/usage/usage-reader.ts";
import { fakeSinks } from "../live/fake-sinks.ts";
import { Rig } from "../rules/rig.ts";
import { exited, pod, running, waiting, working } from "../rules/snapshots.ts";

const MiB = 2 ** 20;

test("a raised step that ends before its container is sampled is still told its peak", () => {
  const declared = { limitBytes: 64 * MiB, requestBytes: 32 * MiB };
  const resize = { declared, fromBytes: 64 * MiB, toBytes: 128 * MiB, askedBytes: [128 * MiB], answer: "taken" };
  const rig = new Rig().see(pod("a", working(waiting("main", "main"))));
  const counters = { ...ZERO, cpuMs: 95, faultedBytes: 96 * MiB, peakChargedBytes: 95 * MiB };
  const cgroups = { podFolder: () => "/no/such/cgroup", watchContainers: () => () => {}, subscribeToKills() {} };
  const reader = new UsageReader(
    { cgroups, sinks: fakeSinks().sinks, remembered: () => undefined, observe: (fact) => rig.observe(fact) },
    { all: () => counters, nodeHugeBytes: () => 0 },
  );
  const state = rig.evaluator.node.pods.get("a");
  reader.review(state);
  const ended = working(exited("main", "main", 0, { memoryLimit: "128Mi" }));
  rig.see(pod("a", ended, { phase: "Succeeded" }), { resizes: { main: resize } });
  reader.review(state);
  reader.stop();
  expect(rig.findings("a")[0].summary).toEndWith("from 64Mi to 128Mi, and peaked at 95Mi.");
});

test.each([
  ["OOMKilled", true, 64 * MiB],
  ["Error", undefined, undefined],
])("a run that ended as %s still counts as that when the status has forgotten it", (reason, oomKilled, hitBytes) => {
  const [folder, id] = [mkdtempSync(join(tmpdir(), "pod-")), "a".repeat(16)];
  onTestFinished(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, id.repeat(4)));
  const cgroups = { podFolder: () => folder, watchContainers: () => () => {}, subscribeToKills() {} };
  const [rig, { sinks }, facts] = [new Rig(), fakeSinks(), []];
  const counters = { ...ZERO, heldBytes: 60 * MiB, peakChargedBytes: 64 * MiB, limitBytes: 64 * MiB };
  const reader = new UsageReader(
    { cgroups, sinks, remembered: () => undefined, observe: (fact) => facts.push(fact) && rig.observe(fact) },
    { all: () => counters, nodeHugeBytes: () => 0 },
  );
  const see = (container, fields) => {
    rig.see(pod("a", working({ ...container, memoryLimit: "64Mi" }), fields));
    reader.review(rig.evaluator.node.pods.get("a"));
  };
  see(running("main", "main", { id }));
  see(running("main", "main", { previous: { id, reason, exitCode: 137 } }));
  see(exited("main", "main", 137, { id: undefined, reason: "ContainerStatusUnknown" }), { phase: "Failed" });
  void reader.flush();
  reader.stop();
  const main = facts.at(-1).value.containers.find(({ name }) => name === "main");
  expect([main.oomKilled, main.hitLimitBytes]).toEqual([oomKilled, hitBytes]);
});

test.each([
  [56, "was close to its limit. Give it a higher limit"],
  [28, "was growing towards its limit. If it nears"],
])("a step that was raised at %dMi of 64Mi is told that it %s", (held, words) => {
  const declared = { limitBytes: 64 * MiB, requestBytes: 32 * MiB };
  const sizes = { declared, fromBytes: 64 * MiB, toBytes: 128 * MiB, askedBytes: [128 * MiB], heldBytes: held * MiB };
  const step = pod("a", working(running("main", "main", { memoryLimit: "128Mi" })));
  const rig = new Rig().see(step, { resizes: { main: { ...sizes, answer: "taken" } } }).wait(5000);
  expect(rig.findings("a")[0].message).toContain(words);
});
