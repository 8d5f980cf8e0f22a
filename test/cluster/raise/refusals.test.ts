import { expect } from "bun:test";
import { stepwarden } from "../../harness/agent/agent.ts";
import { clusterTest, container, eventually, forever, ref, untilReleased } from "../../harness/index.ts";
import { expectRefusal, RAISE, sized, take, UP_TO_128 } from "./steps.ts";

const script = `${take(54)}; ${forever}`;
const restarts = { resizePolicy: [{ resourceName: "memory", restartPolicy: "RestartContainer" }] };
const policy = (kind, spec) => ({ apiVersion: "v1", ...ref(kind, "team"), spec });

for (const [code, options, objects, mostRequests] of [
  ["quota", {}, [policy("ResourceQuota", { hard: { "limits.memory": "70Mi" } })], 3],
  ["limit-range", {}, [policy("LimitRange", { limits: [{ type: "Container", max: { memory: "70Mi" } }] })], 3],
  ["init-container", { init: [container("prepare", script, sized())] }, [], 1],
  ["would-restart", { main: sized("32Mi", restarts), spec: { restartPolicy: "OnFailure" } }, [], 0],
  ["ceiling", { annotations: { "stepwarden/memory-ceiling": "64Mi" } }, [], 0],
  ["kueue", { labels: { "kueue.x-k8s.io/managed": "true" } }, [], 0],
  ["autoscaled", { annotations: { vpaObservedContainers: "main" } }, [], 0],
  ["critical", { spec: { priorityClassName: "system-cluster-critical" } }, [], 0],
]) {
  clusterTest(`${code} is a named refusal that is not hammered, and changes nothing`, async (t) => {
    for (const object of objects) await t.api.create(object);
    if (code === "quota") await t.api.waitFor(objects[0], ({ status }) => status.used);
    const agent = await t.startAgent(RAISE);
    await expectRefusal(t, agent, await t.labelledPod({ script, main: sized(), ...options }), code, mostRequests);
  });
}

clusterTest("a raise takes half of the room that a quota has left", async (t) => {
  const quota = await t.api.create(policy("ResourceQuota", { hard: { "limits.memory": "100Mi" } }));
  await t.api.waitFor(quota, ({ status }) => status.used);
  await t.startAgent(RAISE);
  const pod = await t.labelledPod({ script, main: sized(), ...UP_TO_128 });
  await t.waitForFinding(pod, ({ message }) => message.includes("raised from 64Mi to 82Mi"));
});

clusterTest("a pod of a Job under Kueue is not raised, and its OOM kill says so", async (t) => {
  await t.startAgent(RAISE);
  const job = await t.job({ script: `${untilReleased}; ${take(54)}; sleep 3; exec tail /dev/zero`, main: sized() });
  await t.api.patch(job, { metadata: { labels: { "kueue.x-k8s.io/queue-name": "team" } } });
  const pod = await t.waitForPhase(await t.podOf(job), "Running");
  await t.release(pod);
  expect((await t.waitForPhase(pod, "Failed")).metadata.generation).toBe(1);
  const said = /hit its 64Mi limit.*A raise was withheld: Kueue manages it/;
  await eventually(async () => (await t.events(pod)).some(({ message }) => said.test(message)));
  const { stdout } = await t.node.tryRun([...stepwarden, "explain", `job/${job.metadata.name}`, "-n", t.namespace]);
  expect(stdout.replace(/\s+/g, " ")).toMatch(said);
});
