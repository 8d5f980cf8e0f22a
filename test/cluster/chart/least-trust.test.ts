import { expect } from "bun:test";
import { clusterTest, eventually, faults, forever } from "../../harness/index.ts";
import { outgrows, sized, UP_TO_128 } from "../raise/steps.ts";
import { evict, outcomeOf, Release } from "./release.ts";

const REPORT = { action: "report" };

clusterTest("with no access to volumes, and powers in one namespace alone, the agent does the rest", async (t) => {
  const [watched, excluded] = [await t.addNamespace(), await t.addNamespace()];
  const release = new Release(t);
  const rules = {
    InitContainerOOMKilled: { action: "end" },
    MemoryNearLimit: { action: "raise" },
    ProgressStalled: { action: "end" },
  };
  await release.apply({
    mountKubeletDir: false,
    config: {
      namespaces: [t.namespace, watched.namespace, excluded.namespace],
      excludeNamespaces: [excluded.namespace],
      rules: { InitContainerOOMKilled: REPORT, SandboxLost: REPORT, SupersededAttempt: REPORT },
      policies: [{ name: "trusted", namespaces: [t.namespace], rules }],
    },
  });
  const agent = await release.agent();
  const silent = await t.labelledPod({ script: forever, annotations: { "stepwarden/stall-after": "1s" } });
  const [ignored, reported] = [
    await t.labelledPod({ script: forever }, excluded),
    await t.labelledPod(faults.initOom(), watched),
  ];
  const [dead, growing] = [
    await t.argoPod(faults.initOom()),
    await t.labelledPod({ script: outgrows(40), main: sized(), ...UP_TO_128 }),
  ];

  await t.api.waitGone(dead);
  expect((await t.report(dead)).decision).toMatchObject({ remedy: "evict", policy: "trusted" });
  expect(await t.usageOf(growing)).toMatchObject({ raisedToBytes: 128 * 2 ** 20 });
  await t.waitForPhase(growing, "Succeeded");
  expect((await t.podUsageOf(growing)).pod).not.toHaveProperty("diskPeakBytes");
  await eventually(async () => (await t.report(reported))?.decision?.code === "report-only");
  const metrics = () => t.api.request("GET", t.api.path(agent, "proxy/metrics"));
  await eventually(async () => (await metrics()).includes("stepwarden_dead_pods 1"));
  await t.waitForPhase(silent, "Running");
  expect(await t.events(silent)).toEqual([]);
  const { steps } = JSON.parse(await release.exec("status", "--json"));
  expect(steps.map(({ namespace }) => namespace)).not.toContain(excluded.namespace);
  // The agent may try to save the dead pod's init container, which this cluster cannot resize.
  expect(release.refusedCalls().filter((call) => !/\/resize\S* 422$/.test(call))).toEqual([]);

  const { ok, checks } = JSON.parse(await release.exec("doctor", "--json"));
  expect([ok, checks.find(({ name }) => name === "rbac").status]).toEqual([true, "ok"]);
  expect(checks.find(({ name }) => name === "kubelet").detail).toContain("no progress");
  expect(checks.find(({ name }) => name === "logs").detail).toMatch(/not read.*progress from a log/);

  const token = await release.asAgent();
  expect(await outcomeOf(evict(token, reported))).toContain('cannot create resource "pods/eviction"');
  expect(await outcomeOf(token.patch(reported, { spec: { activeDeadlineSeconds: 1 } }))).toContain("no rule does so");
  const annotations = { "stepwarden/progress": "1/2" };
  expect(await outcomeOf(token.patch(ignored, { metadata: { annotations } }))).toContain("namespace that it excludes");
  expect(await outcomeOf(token.patch(reported, { metadata: { annotations } }))).toBe("allowed");
});
