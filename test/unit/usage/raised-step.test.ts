import { expect, test } from "bun:test";
import { ZERO } from "../../../agent/node/sources/usage/run-meter.ts";
import { UsageReader } from "../../../agent/node/sources/usage/usage-reader.ts";
import { fakeSinks } from "../live/fake-sinks.ts";
import { Rig } from "../rules/rig.ts";
import { exited, pod, waiting, working } from "../rules/snapshots.ts";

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
