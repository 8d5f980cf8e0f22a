import { expect } from "bun:test";
import { clusterTest, container, eventually, faults, slowInit, untilReleased } from "../../harness/index.ts";
import { failedFor, suspects, uidsOf, wasEnded } from "./pods.ts";

const reason = "InitContainerOOMKilled";
const config = { rules: { [reason]: { after: "1s" } } };
const evictions = (agent) => agent.calls().filter(({ resource }) => resource === "pods/eviction");

clusterTest("a Job whose every pod dies is evicted twice and then fails with the cause, across restarts", async (t) => {
  const agent = await t.startAgent({ config });
  const job = await t.job({ ...faults.initOom(), ignoresDisruption: true });
  const evicted = [];
  while (evicted.length < 2) {
    evicted.push(await t.podOf(job, evicted));
    await t.api.waitGone(evicted.at(-1));
    await agent.restart();
  }
  const { status } = await failedFor(t, await t.podOf(job, evicted), reason);
  expect(status.message).toContain('init container "prepare" hit its 32Mi limit and exited 0');
  const hasFailed = ({ type, status }) => type === "Failed" && status === "True";
  expect((await t.api.waitFor(job, ({ status }) => status.conditions?.some(hasFailed))).status.failed).toBe(1);
  expect(evictions(agent).filter(({ code }) => code === 201)).toHaveLength(2);
});

clusterTest(
  "an ordinary Job's pod that loses its sandbox is failed, never evicted, and its twin succeeds",
  async (t) => {
    const agent = await t.startAgent({ config: { rules: { SandboxLost: { after: "3s" } } } });
    const [job, twin] = [await t.job(faults.sandboxLost()), await t.job({ ...slowInit(), script: "true" })];
    const pod = await t.podOf(job);
    await t.loseSandbox(pod);
    await failedFor(t, pod, "SandboxLost");
    await t.api.waitFor(job, ({ status }) => status.failed === 1);
    await t.release(await t.podOf(twin));
    await t.api.waitFor(twin, ({ status }) => status.succeeded === 1);
    expect([suspects(agent), evictions(agent)]).toEqual([uidsOf(pod), []]);
  },
);

clusterTest("a pod that loses its sandbox with one container killed and one yet to start is dead too", async (t) => {
  const agent = await t.startAgent({ config: { rules: { SandboxLost: { after: "3s" } } } });
  const halfStarted = (script?: string) => ({
    ...faults.missingImage(),
    sidecars: [container("first", script)],
    spec: { terminationGracePeriodSeconds: 1 },
  });
  const pod = await t.podOf(await t.job({ ...halfStarted(), ignoresDisruption: true }));
  const twin = await t.labelledPod(halfStarted("exit 1"));
  await t.waitForContainer(twin, "first", "terminated");
  await t.loseSandbox(pod, "first");
  await failedFor(t, pod, "SandboxLost");
  expect([suspects(agent), evictions(agent), await wasEnded(t, twin)]).toEqual([uidsOf(pod), [], false]);
});

clusterTest("an Argo step's count of evictions survives a move to another node", async (t) => {
  // An agent with an empty state folder knows only what one on another node would.
  for (const remedy of ["evict", "evict", "fail"]) {
    const agent = await t.startAgent({ config });
    const pod = await t.argoPod({ ...faults.initOom(), workflow: "flow" });
    await (remedy === "evict" ? t.api.waitGone(pod) : failedFor(t, pod, reason));
    await eventually(async () => (await t.report(pod)).ended === remedy);
    await agent.stop();
  }
});

clusterTest("a retry gets a fresh budget after the step has failed with no finding", async (t) => {
  const settings = { config: { ...config, limits: { evictionsPerStep: 1 } } };
  const step = { workflow: "flow" };
  const first = await t.startAgent(settings);
  await t.api.waitGone(await t.argoPod({ ...faults.initOom(), ...step }));
  const failed = await t.waitForPhase(await t.argoPod({ script: `${untilReleased}; exit 1`, ...step }), "Running");
  await t.release(failed);
  await eventually(async () => (await t.report(failed))?.findings.length === 0);
  await first.stop();
  await t.api.delete(failed);
  await t.api.waitGone(failed);

  await t.startAgent(settings);
  const retried = await t.argoPod({ ...faults.initOom(), ...step });
  expect(await eventually(async () => (await t.report(retried))?.ended)).toBe("evict");
});
