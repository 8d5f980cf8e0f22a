import { expect } from "bun:test";
import { stepwarden } from "../../harness/agent/agent.ts";
import {
  clusterTest,
  consistently,
  container,
  eventually,
  forever,
  statusOf,
  untilReleased,
} from "../../harness/index.ts";
import {
  GROWS_UNTIL_RAISED,
  outgrows,
  RAISE,
  resizesOf,
  resourcesOf,
  sized,
  take,
  takeUntilRaised,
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

const DECLARED = { requests: { memory: "32Mi", cpu: "10m" }, limits: { memory: "64Mi" } };
const inForce = (t, pod, resources) =>
  t.api.waitFor(pod, (live) =>
    [live.spec.containers[0], statusOf(live, "main")].every((each) => Bun.deepEquals(each?.resources, resources)),
  );
const stage = (t, pod, name) => Bun.write(`${t.node.emptyDir(pod, "scratch")}/${name}`, "");
const until = (name) => `while [ ! -e /scratch/${name} ]; do sleep 0.2; done`;
/** It needs its raise until it is released, and then frees that memory. */
const NEEDS_IT_FOR_A_WHILE = `${GROWS_UNTIL_RAISED}; dd if=/dev/zero bs=20M count=1 | sleep 9000 & ${untilReleased}; kill $!`;

clusterTest("neither page cache nor a level earns a raise", async (t) => {
  const holds = `${take(56)}; sleep 2; touch /scratch/full; ${forever}`;
  const flat = await t.waitForPhase(await t.labelledPod({ script: holds, main: sized() }), "Running");
  await eventually(() => Bun.file(`${t.node.emptyDir(flat, "scratch")}/full`).exists());
  const agent = await t.startAgent({ config: { rules: { MemoryNearLimit: { action: "raise", after: "1s" } } } });
  const copy = "for i in 1 2 3; do dd if=/dev/zero of=/scratch/$i bs=1M count=30 conv=fsync; done; sleep 3";
  const copier = await t.labelledPod({ script: copy, main: sized() });
  await Promise.all([t.waitForFinding(flat, "MemoryNearLimit"), t.waitForPhase(copier, "Succeeded")]);
  expect(resizesOf(agent)).toEqual([]);
});

clusterTest("a step that settles below its limit gives its raise back, and one above it keeps it", async (t) => {
  const agent = await t.startAgent(RAISE);
  const [flat, needy] = [
    await t.labelledPod({ script: `${GROWS_UNTIL_RAISED}; ${forever}`, main: sized() }),
    await t.labelledPod({ script: NEEDS_IT_FOR_A_WHILE, main: sized(), ...UP_TO_128 }),
  ];
  await t.waitForFinding(flat, ({ cause }) => cause === "returned");
  expect(statusOf(await inForce(t, flat, DECLARED), "main").state).toHaveProperty("running");
  await t.waitForFinding(needy, ({ cause }) => cause === "raised");
  await consistently(async () => (await resourcesOf(t, needy)).limits.memory === "128Mi", 4000);
  expect((await agent.cli(["replay", "--exit-code"])).code).toBe(0);
});

clusterTest("a step that was flat when the agent came is raised once it grows again", async (t) => {
  const pod = await t.waitForPhase(await t.labelledPod({ script: outgrows(40), main: sized() }), "Running");
  await t.startAgent(RAISE);
  await t.waitForPhase(pod, "Succeeded");
});

clusterTest("page cache keeps the limit from coming down, but not the request", async (t) => {
  await t.startAgent(RAISE);
  // It needs the raise until its cache is full, and reads the file over and over, since a busy host drops cache.
  const fills =
    "dd if=/dev/zero bs=20M count=1 | sleep 9000 & dd if=/dev/zero of=/scratch/file bs=1M count=40; kill $!";
  const reads = "until [ -e /scratch/go ]; do cat /scratch/file >/dev/null; sleep 0.3; done";
  const script = `${GROWS_UNTIL_RAISED}; ${fills}; ${reads}; rm /scratch/file; ${forever}`;
  const pod = await t.labelledPod({ script, main: sized(), ...UP_TO_128 });
  await inForce(t, pod, { ...DECLARED, limits: { memory: "128Mi" } });
  await t.release(pod);
  await inForce(t, pod, DECLARED);
});

for (const [how, restart] of [
  ["restarts", (_, agent) => agent.restart()],
  ["loses its journal", (t, agent) => agent.stop().then(() => t.startAgent(RAISE))],
]) {
  clusterTest(`a raise is given back although the agent ${how}`, async (t) => {
    const agent = await t.startAgent(RAISE);
    const pod = await t.labelledPod({ script: `${NEEDS_IT_FOR_A_WHILE}; ${forever}`, main: sized(), ...UP_TO_128 });
    await t.waitForFinding(pod, ({ cause }) => cause === "raised");
    await restart(t, agent);
    await t.release(pod);
    expect(statusOf(await inForce(t, pod, DECLARED), "main").state).toHaveProperty("running");
  });
}

clusterTest("a container that has ended gives its raise back while the next one works", async (t) => {
  await t.startAgent(RAISE);
  const pod = await t.labelledPod({
    script: outgrows(40),
    main: sized(),
    sidecars: [container("next", forever, sized())],
  });
  await t.waitForContainer(pod, "main", "terminated");
  const { status } = await inForce(t, pod, DECLARED);
  expect(status.phase).toBe("Running");
});

clusterTest("a leak dies at the ceiling of its declared limit, although the agent restarts", async (t) => {
  const agent = await t.startAgent({ config: { ...RAISE.config, limits: { memoryFactor: 3 } } });
  const fill = `want=$((first / 1048576 * 85 / 100)); ${takeUntilRaised("$((want - held))")}; held=$want`;
  const leak = `while first=$(limit); [ $first -lt ${192 * MiB} ]; do ${fill}; done`;
  const again = `held=74; ${leak}; ${until("end")}; exec tail /dev/zero`;
  const pod = await t.labelledPod({
    script: `${GROWS_UNTIL_RAISED}; ${take(20)}; ${untilReleased}; ${again}`,
    main: sized(),
  });
  await t.waitForFinding(pod, "MemoryNearLimit");
  await agent.restart();
  await t.release(pod);
  await eventually(async () => (await resourcesOf(t, pod)).limits.memory === "192Mi");
  await t.api.waitFor(pod, (live) => statusOf(live, "main").resources.limits.memory === "192Mi");
  await stage(t, pod, "end");
  const { message } = await t.waitForFinding(pod, "ContainerOOMKilled");
  expect(message).toMatch(/was raised from 64Mi to 192Mi, still grew.*Look for a leak/);
  expect((await resourcesOf(t, pod)).limits.memory).toBe("192Mi");
});

clusterTest("the pods of one step get one fix, for the highest peak, from explain and usage alike", async (t) => {
  await t.startAgent(RAISE);
  const job = await t.job({
    script: outgrows("$((JOB_COMPLETION_INDEX * 28 + 12))"),
    main: sized(),
    job: { completionMode: "Indexed", completions: 2, parallelism: 2 },
    ...UP_TO_128,
  });
  await t.api.waitFor(job, ({ status }) => status.succeeded === 2);
  for (const pod of await t.api.list("Pod")) {
    await t.usageOf(pod);
    await eventually(async () => (await t.events(pod)).some(({ message }) => message.includes("Set its memory")));
  }
  const ask = async (...args) => (await t.cli([...args, job.metadata.name, "-n", t.namespace])).stdout;
  const { limits } = JSON.parse(await ask("usage", "--json")).steps[0].resources;
  expect((await ask("explain")).match(/^Fix.*/gm)).toEqual([
    `Fix     Set its memory limit to ${limits.memory}, if the namespace allows it.`,
  ]);
});
