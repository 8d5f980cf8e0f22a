import { expect } from "bun:test";
import { clusterTest, eventually, faults, ownerOf, slowInit } from "../harness/index.ts";

const eventReads = (agent) => agent.calls().filter(({ verb, resource }) => resource === "events" && verb !== "create");

for (const [fault, cause, words] of [
  ["sandboxOom", "memory-limit-too-low", "memory limit is too low to start it (100k)"],
  ["badSysctl", "invalid-spec", "the runtime refuses the pod's spec"],
]) {
  clusterTest(`SandboxFailed names the cause ${cause} within 20 s, and then seldom reads Events`, async (t) => {
    const agent = await t.startAgent();
    const pod = await t.argoPod(faults[fault]());
    await t.waitForEvent(pod, "FailedCreatePodSandBox", { component: "kubelet" });
    await t.waitForFinding(pod, "SandboxFailed", { timeoutMs: 20_000 });
    const finding = await t.waitForFinding(pod, (found) => found.cause === cause);
    expect(finding.message).toContain(words);
    for (const object of [pod, ownerOf(pod)]) await t.waitForEvent(object, "SandboxFailed");

    const before = eventReads(agent).length;
    await t.api.stays(pod, ({ spec }) => !spec.activeDeadlineSeconds, 30_000);
    const reads = eventReads(agent);
    expect(reads.length - before).toBeLessThanOrEqual(1);
    for (const read of reads) expect(read).toMatchObject({ verb: "list", namespace: t.namespace });
  });
}

clusterTest("pods that have a sandbox cost no read of Events, however slowly they start", async (t) => {
  const pods = [await t.argoPod(slowInit()), await t.labelledPod()];
  await Promise.all([t.waitForContainer(pods[0], "prepare", "running"), t.waitForPhase(pods[1], "Running")]);
  const agent = await t.startAgent();
  await t.api.stays(pods[0], ({ status }) => status.phase === "Pending", 30_000);
  expect(await agent.metric("pods")).toBe(2);
  expect(eventReads(agent)).toEqual([]);
  expect(await agent.metric("findings_total")).toBe(0);
});

clusterTest("many pods with no sandbox share the node's cap on reads of Events", async (t) => {
  await Promise.all(Array.from({ length: 10 }, () => t.labelledPod(faults.missingSecret())));
  const agent = await t.startAgent();
  await eventually(() => eventReads(agent).length >= 10);
  // All ten come due at once, and two a second make that 4.5 s.
  const times = eventReads(agent).map(({ time }) => Date.parse(time));
  expect(times[9] - times[0]).toBeGreaterThan(2500);
});

clusterTest("SandboxLost is reported and its pod evicted, while its twin goes on to run", async (t) => {
  await t.startAgent({ config: { rules: { SandboxLost: { after: "6s" } } } });
  const [lost, twin] = [await t.argoPod(faults.sandboxLost()), await t.argoPod(slowInit())];
  await t.loseSandbox(lost);
  await t.api.waitGone(lost);
  expect(await t.waitForEnding(lost)).toMatchObject({ reason: "SandboxLost", ended: "evict", via: "task-result" });
  for (const object of [lost, ownerOf(lost)]) await t.waitForEvent(object, "SandboxLost");

  await t.release(twin);
  await t.waitForPhase(twin, "Running");
  expect(await t.report(twin)).toBeUndefined();
});
