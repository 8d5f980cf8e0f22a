import { expect } from "bun:test";
import { outgrows, sized } from "../cluster/raise/steps.ts";
import { nodeTest, onEmulatedNode } from "./node-test.ts";

nodeTest("the chart's agent saves a step that outgrows its limit on cgroup v2", async (t) => {
  const pod = await t.labelledPod({ ...onEmulatedNode(), annotations: {}, script: outgrows(40), main: sized() });
  await t.waitForPhase(pod, "Succeeded");
  const { peakBytes, raisedToBytes } = await t.usageOf(pod);
  expect([peakBytes > 64 * 2 ** 20, raisedToBytes >= 128 * 2 ** 20]).toEqual([true, true]);
});
