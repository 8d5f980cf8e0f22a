import { expect } from "bun:test";
import { clusterTest, consistently, eventually, nodeName, ref } from "../../harness/index.ts";
import { cleared, ending, failedFor, refused, suspects, uidsOf } from "./pods.ts";

const node = ref("Node", nodeName);

clusterTest("with addresses exhausted, each engine's pod gets the remedy that it survives", async (t) => {
  t.defer(() => t.cluster.network.restore());
  await t.cluster.network.shrink(1);
  const twin = await t.labelledPod();
  await t.waitForPhase(twin, "Running");
  const agent = await t.startAgent({ config: { rules: ending("2s", "SandboxFailed"), breaker: { pods: 20 } } });
  const [argo, retried, lastTry] = [await t.argoPod(), await t.tektonPod({ retries: 1 }), await t.tektonPod()];
  const ordinary = await t.podOf(await t.job());

  await t.api.waitGone(argo);
  const finding = await t.waitForFinding(argo, "SandboxFailed");
  expect(finding).toMatchObject({ cause: "addresses-exhausted", message: expect.stringContaining("10.244.2.") });
  await failedFor(t, retried, "SandboxFailed");
  for (const pod of [lastTry, ordinary]) await refused(t, pod, "not-replaced");

  await t.cluster.network.restore();
  for (const pod of [lastTry, ordinary]) await t.waitForPhase(pod, "Running").then(() => cleared(t, pod));
  expect(suspects(agent)).toEqual(uidsOf(argo, retried, lastTry, ordinary));
  expect(await t.events(node)).toEqual([]);
});

clusterTest(
  "with the network plugin broken under 30 pods the breaker trips, and all start once it is mended",
  async (t) => {
    t.defer(() => t.cluster.network.mend());
    await t.cluster.network.break();
    const rules = ending("20s", "SandboxFailed");
    const agent = await t.startAgent({ config: { rules, breaker: { cooldown: "5s" } } });
    const pods = [];
    while (pods.length < 30) pods.push(await t.argoPod({ workflow: "flow", step: `s${pods.length}`, script: "true" }));

    expect((await t.waitForEvent(node, "NodeUnhealthy")).message).toContain("were failed by the network plugin");
    for (const pod of pods) await refused(t, pod, "breaker-open");
    expect(await t.waitForFinding(pods[0], "SandboxFailed")).toMatchObject({ cause: "network-plugin" });
    // Past every pod's wait, and one more try of the kubelet's.
    await consistently(async () => (await agent.metric("breaker_open")) === 1, 35_000);

    await t.cluster.network.mend();
    for (const pod of pods) await t.waitForPhase(pod, "Succeeded").then(() => cleared(t, pod));
    await eventually(async () => (await agent.metric("breaker_open")) === 0);
    expect(await agent.metric("findings_total", { reason: "NodeUnhealthy" })).toBe(1);
    expect(await agent.metric("actions_total")).toBe(0);
  },
);
