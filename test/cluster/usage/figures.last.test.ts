import { expect } from "bun:test";
import { readRecording } from "../../../agent/node/journal/read.ts";
import {
  clusterTest,
  consistently,
  container,
  eventually,
  isCgroupV2,
  memoryLimit,
  untilReleased,
} from "../../harness/index.ts";
import { near, within } from "../../harness/matchers.ts";

const MiB = 2 ** 20;
/** `dd` allocates its block, fills it and exits. */
const burst = (mib) => `dd if=/dev/zero of=/dev/null bs=${mib}M count=1`;
const hold = (mib, seconds) => `dd if=/dev/zero bs=${mib}M count=1 | sleep ${seconds}`;
/** Runs until its user and system time add up to this, however busy the machine is. `ulimit -t` can be a tenth off. */
const spin = (seconds) =>
  `(while read -r stat </proc/self/stat; set -- $stat; [ $((\${14} + \${15})) -lt ${seconds * 100} ]; do :; done)`;

const writesOf = (agent) => agent.calls().filter(({ verb }) => verb === "create" || verb === "patch");

clusterTest("a step of known size is measured within 10%, and is reported once, at its end", async (t) => {
  const agent = await t.startAgent();
  const resources = { requests: { memory: "64Mi", cpu: "100m" }, limits: { memory: "512Mi" } };
  const pod = await t.argoPod({
    script: `${spin(2)}; ${hold(100, 9000)} & ${untilReleased}`,
    main: { resources },
    workflow: "etl-x7k2p",
    step: "load",
  });
  await eventually(async () => {
    const [step] = JSON.parse((await agent.cli(["status", "--json"])).stdout).steps;
    return step.usage?.memoryBytes > 90 * MiB;
  });
  expect(writesOf(agent)).toEqual([]);
  await t.release(pod);

  const usage = await t.usageOf(pod);
  expect(usage).toMatchObject({
    peakBytes: near(100 * MiB),
    peakWithCacheBytes: near(102 * MiB),
    cpuSeconds: within(1.85, 2.3),
    throttledShare: 0,
    requests: { memoryBytes: 64 * MiB, cpuCores: 0.1 },
    limits: { memoryBytes: 512 * MiB },
  });
  const [event] = await eventually(async () => {
    const events = await t.api.list("Event", { fieldSelector: "reason=StepUsage" });
    return events.length > 0 && events;
  });
  expect(event).toMatchObject({
    type: "Normal",
    message: expect.stringMatching(/^"main" peaked at 10\dMi( or more)? \(request 64Mi, limit 512Mi\)/),
  });
  expect(JSON.parse(event.metadata.annotations["stepwarden/usage"])).toMatchObject({
    template: "etl",
    step: "load",
    succeeded: true,
  });
  await eventually(async () => (await agent.cli(["timeline"])).stdout.includes('its usage: "main" peaked'));

  await agent.stop();
  await agent.start();
  await consistently(() => writesOf(agent).length === 2, 3000);
  expect([agent.logs("usage").length, await t.api.list("WorkflowTaskResult")]).toEqual([1, []]);
});

clusterTest("a step of one second gets its totals, and a burst of a moment is not missed", async (t) => {
  await t.startAgent();
  const [brief, late] = [
    await t.labelledPod({ script: `${burst(150)}; ${spin(1)}; true` }),
    await t.labelledPod({ script: `sleep 6; ${burst(200)}` }),
  ];
  expect(await t.usageOf(brief)).toMatchObject({
    peakBytes: near(150 * MiB),
    cpuSeconds: within(0.95, 1.5),
  });
  expect((await t.usageOf(brief)).lowerBounds ?? []).not.toContain("cpuSeconds");
  expect(await t.usageOf(late)).toMatchObject({ peakBytes: near(200 * MiB) });
});

clusterTest("page cache is no part of the peak, and each container has its own figures", async (t) => {
  await t.startAgent();
  const write = "dd if=/dev/zero of=/scratch/blob bs=1M count=300 conv=fsync; rm /scratch/blob";
  const pod = await t.labelledPod({ script: `${hold(60, 4)}; ${write}`, init: [container("prepare", hold(120, 2))] });
  const usage = await t.usageOf(pod);
  expect(usage.peakBytes).toEqual(near(60 * MiB));
  expect(usage.peakWithCacheBytes).toBeGreaterThan(150 * MiB);
  expect(!!usage.lowerBounds?.includes("writtenBytes")).toBe(!isCgroupV2() && usage.writtenBytes !== undefined);
  expect((await t.usageOf(pod, "prepare")).peakBytes).toEqual(near(120 * MiB));
});

clusterTest("the figures survive a kill of the agent", async (t) => {
  const agent = await t.startAgent();
  const pod = await t.labelledPod({
    init: [container("prepare", hold(80, 1))],
    script: `${hold(100, 8)}; ${spin(1)}; touch /scratch/done; ${untilReleased}`,
  });
  await eventually(() => Bun.file(`${t.node.emptyDir(pod, "scratch")}/done`).exists());
  const hasMainsPeak = ({ name, value }) =>
    name === "usageSoFar" && Object.values(value).some(({ peakBytes }) => peakBytes > 90 * MiB);
  await eventually(async () => [...(await readRecording(agent.stateDir))].some(hasMainsPeak));
  await agent.restart();
  await t.release(pod);
  expect(await t.usageOf(pod)).toMatchObject({ peakBytes: near(100 * MiB), cpuSeconds: within(0.95, 1.5) });
  expect((await t.usageOf(pod, "prepare")).peakBytes).toEqual(near(80 * MiB));
});

clusterTest("without the right to patch pods, the Event has the figures and the agent is not degraded", async (t) => {
  const agent = await t.startAgent({ deny: ["patch pods"] });
  await t.labelledPod({ script: "sleep 1" });
  await eventually(async () => (await t.api.list("Event", { fieldSelector: "reason=StepUsage" })).length === 1);
  expect((await agent.cli(["status", "--exit-code"])).code).toBe(0);
});

clusterTest("with usage.enabled false, a healthy step gets no write", async (t) => {
  const agent = await t.startAgent({ config: { usage: { enabled: false } } });
  await t.waitForPhase(await t.labelledPod({ script: "sleep 1", main: memoryLimit("64Mi") }), "Succeeded");
  await consistently(() => writesOf(agent).length === 0, 3000);
});
