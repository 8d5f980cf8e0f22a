import { expect } from "bun:test";
import { container } from "../harness/index.ts";
import { near, within } from "../harness/matchers.ts";
import { nodeTest, onEmulatedNode } from "./node-test.ts";

const MiB = 2 ** 20;
const hold = (mib) => `dd if=/dev/zero bs=${mib}M count=1 | sleep 5`;

nodeTest("each container's memory, CPU, throttling and disk are measured on cgroup v2", async (t) => {
  const write = "dd if=/dev/zero of=/scratch/blob bs=1M count=40 conv=fsync";
  const pod = await t.labelledPod({
    ...onEmulatedNode("crun"),
    init: [container("prepare", hold(50))],
    script: `${hold(80)}; ${write}; (ulimit -t 3; while :; do :; done); true`,
    main: { resources: { limits: { cpu: "250m" } } },
  });
  expect(await t.usageOf(pod)).toMatchObject({
    peakBytes: near(80 * MiB),
    cpuSeconds: within(3, 15),
    throttledShare: within(0.1, 1),
    writtenBytes: near(40 * MiB),
  });
  expect((await t.usageOf(pod, "prepare")).peakBytes).toEqual(near(50 * MiB));
});
