import { expect } from "bun:test";
import { stepwarden } from "../../harness/agent/agent.ts";
import { clusterTest, consistently, eventually, forever, statusOf, untilReleased } from "../../harness/index.ts";
import {
  limitChanges,
  outgrows,
  RAISE,
  READS_ITS_LIMIT,
  resizesOf,
  resourcesOf,
  sized,
  take,
  UP_TO_128,
} from "./steps.ts";

const MiB = 2 ** 20;

clusterTest("a step that outgrows its limit is saved, and its owner is told what to set", async (t) => {
  const agent = await t.startAgent(RAISE);
  const pod = await t.labelledPod({ script: outgrows(40), main: sized(), ...UP_TO_128 });
  const done = await t.waitForPhase(pod, "Succeeded");
  expect([done.status.qosClass, statusOf(done, "main").restartCount]).toEqual(["Burstable", 0]);
  expect(await resourcesOf(t, pod)).toEqual({ requests: { memory: "96Mi", cpu: "10m" }, limits: { memory: "128Mi" } });
  expect(await t.usageOf(pod)).toMatchObject({ limits: { memoryBytes: 64 * MiB }, raisedToBytes: 128 * MiB });

  const told = /raised from 64Mi to 128Mi, and peaked at 9\dMi\.\s.*Set its memory limit to 192Mi/s;
  await eventually(async () => (await t.events(pod)).some(({ message }) => told.test(message)));
  const ask = (...args) => t.node.tryRun([...stepwarden, ...args, "-n", t.namespace]);
  const explained = await ask("explain", `pod/${pod.metadata.name}`, "--exit-code");
  expect(explained).toMatchObject({ code: 0, stdout: expect.stringMatching(told) });
  expect((await ask("usage")).stdout).toContain("saved by a raise of its memory in its only run");
  expect((await agent.cli(["replay", "--exit-code"])).code).toBe(0);
});

clusterTest("by default, and in a dry run, the same step is only reported, and dies", async (t) => {
  const dry = await t.startAgent({ ...RAISE, args: ["--dry-run"] });
  const plain = await t.startAgent({ config: { rules: { MemoryNearLimit: { after: "1s" } } } });
  const pod = await t.labelledPod({ script: `${take(54)}; ${untilReleased}; exec tail /dev/zero`, main: sized() });
  await t.waitForEvent(pod, "MemoryNearLimit");
  await eventually(() =>
    dry.logs("decided").some(({ detail }) => /dry run; it would raise .* to 1\d\dMi/.test(detail)),
  );
  await t.release(pod);
  expect((await t.waitForPhase(pod, "Failed")).metadata.generation).toBe(1);
  await Bun.write(`${plain.stateDir}/trial.json`, JSON.stringify(RAISE.config));
  const { stdout } = await plain.cli(["replay", "--config", `${plain.stateDir}/trial.json`]);
  expect(stdout).toMatch(/raise the memory of "main" from 64Mi to 1\d\dMi.*did not resize the pod/s);
});

clusterTest("page cache earns no raise, and a flat process gets one", async (t) => {
  const agent = await t.startAgent(RAISE);
  const copy = "for i in 1 2 3; do dd if=/dev/zero of=/scratch/$i bs=1M count=30 conv=fsync; done; sleep 3";
  const [copier, flat] = [
    await t.labelledPod({ script: copy, main: sized() }),
    await t.labelledPod({ script: `${take(56)}; ${forever}`, main: sized("64Mi"), ...UP_TO_128 }),
  ];
  await Promise.all([t.waitForFinding(flat, "MemoryNearLimit"), t.waitForPhase(copier, "Succeeded")]);
  await consistently(() => resizesOf(agent).length === 1, 4000);
  expect(await resourcesOf(t, flat)).toMatchObject({ requests: { memory: "128Mi" }, limits: { memory: "128Mi" } });
});

clusterTest("a leak dies at the ceiling of its declared limit, although the agent restarts", async (t) => {
  const agent = await t.startAgent({ config: { ...RAISE.config, limits: { memoryFactor: 3 } } });
  const fill = `first=$(limit); want=$((first / 1048576 * 85 / 100)); ${take("$((want - held))")}; held=$want`;
  const leak = `while ${fill}; [ $first -lt ${192 * MiB} ]; do ${limitChanges}; done`;
  const again = `held=54; ${leak}; while [ ! -e /scratch/end ]; do sleep 0.2; done; exec tail /dev/zero`;
  const pod = await t.labelledPod({
    script: `${READS_ITS_LIMIT}; ${take(54)}; ${limitChanges}; ${untilReleased}; ${again}`,
    main: sized(),
  });
  await t.waitForFinding(pod, "MemoryNearLimit");
  await agent.restart();
  await t.release(pod);
  await eventually(async () =>
    (await t.events(pod)).some(({ message }) => message.includes("limits.memoryFactor allows")),
  );
  await Bun.write(`${t.node.emptyDir(pod, "scratch")}/end`, "");
  const { message } = await t.waitForFinding(pod, "ContainerOOMKilled");
  expect(message).toMatch(/was raised from 64Mi to 192Mi, still grew.*Look for a leak/);
  expect((await resourcesOf(t, pod)).limits.memory).toBe("192Mi");
});

clusterTest("an agent that has lost its journal does not raise a raised limit", async (t) => {
  const first = await t.startAgent(RAISE);
  const pod = await t.labelledPod({
    script: `${READS_ITS_LIMIT}; ${take(54)}; ${limitChanges}; ${untilReleased}; ${take(52)}; ${forever}`,
    ...UP_TO_128,
    main: sized(),
  });
  await t.waitForFinding(pod, "MemoryNearLimit");
  await first.stop();
  const second = await t.startAgent(RAISE);
  await t.release(pod);
  await eventually(() => second.logs("decided").some(({ code }) => code === "already-resized"));
  expect(resizesOf(second)).toEqual([]);
});
