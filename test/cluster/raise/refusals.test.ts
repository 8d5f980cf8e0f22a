import { clusterTest, container, forever, ref } from "../../harness/index.ts";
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
]) {
  clusterTest(`${code} is a named refusal that is not hammered, and changes nothing`, async (t) => {
    for (const object of objects) await t.api.create(object);
    if (code === "quota") await t.api.waitFor(objects[0], ({ status }) => status.used);
    const agent = await t.startAgent(RAISE);
    await expectRefusal(t, agent, await t.labelledPod({ script, main: sized(), ...options }), code, mostRequests);
  });
}

clusterTest("a quota that has room for a smaller raise gets that", async (t) => {
  const quota = await t.api.create(policy("ResourceQuota", { hard: { "limits.memory": "100Mi" } }));
  await t.api.waitFor(quota, ({ status }) => status.used);
  await t.startAgent(RAISE);
  const pod = await t.labelledPod({ script, main: sized(), ...UP_TO_128 });
  await t.waitForFinding(pod, ({ message }) => message.includes("raised from 64Mi to 96Mi"));
});
