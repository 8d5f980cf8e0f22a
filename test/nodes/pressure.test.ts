import { expect } from "bun:test";
import { container, untilReleased } from "../harness/index.ts";
import { within } from "../harness/matchers.ts";
import { nodeTest, onEmulatedNode } from "./node-test.ts";

const spin = (count) => `for i in $(seq ${count}); do while :; do :; done & done`;
const cpu = (request, limit?) => ({ resources: { requests: { cpu: request }, limits: limit && { cpu: limit } } });

nodeTest("a busy node is blamed for a step's wait, and its own limit and its own threads are not", async (t) => {
  const where = onEmulatedNode("crun");
  const asleep = await t.labelledPod({ ...where, script: "exec /bin/sleep 9000" });
  const pod = await t.labelledPod({
    ...where,
    init: [
      container("limited", `${spin(1)}; sleep 6`, cpu("100m", "200m")),
      container("threads", `${spin(6)}; sleep 6`, cpu("100m")),
    ],
    script: `${spin(2)}; ${untilReleased}`,
    main: cpu("100m"),
  });
  await t.waitForContainer(pod, "threads", "terminated");
  const neighbour = await t.labelledPod({ ...where, script: `${spin(4)}; wait`, main: cpu("600m") });
  expect((await t.waitForFinding(pod, "CpuStarved")).summary).toContain("its node is busy");
  await t.api.delete(neighbour);
  await t.node.run(["kubectl", "-n", t.namespace, "exec", pod.metadata.name, "--", "touch", "/scratch/go"]);

  const [main, limited, threads] = await Promise.all(
    ["main", "limited", "threads"].map((name) => t.usageOf(pod, name)),
  );
  const share = ({ cpuWaitSeconds, seconds }) => cpuWaitSeconds / seconds;
  expect(limited.cpuSeconds / limited.seconds).toBeLessThan(0.3);
  expect(limited.throttledShare).toBeGreaterThan(0);
  expect([share(limited), share(threads)]).toEqual([within(0, 0.2), within(0, 0.4)]);
  expect(main).toMatchObject({
    cpuWaitSeconds: within(5, main.seconds),
    diskWaitSeconds: within(0, 5),
    memoryWaitSeconds: within(0, 5),
  });
  expect((await t.waitForFinding(asleep, "StepIdle")).summary).toContain('"sleep" to end');
});
