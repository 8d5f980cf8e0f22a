import { expect } from "bun:test";
import { clusterTest, container, eventually, faults, ref, slowInit, untilReleased } from "../../harness/index.ts";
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

/** Lets an agent that knows only what one on another node would deal with one dead pod, and gives its decision. */
async function onAnotherNode(t, pod, settings = config) {
  const agent = await t.startAgent({ config: settings });
  const { remedy, code } = await agent.waitForLog(
    ({ pod: name, outcome, verdict }) => name === pod.metadata.name && (outcome === "done" || verdict === "refuse"),
  );
  await agent.stop();
  return code ?? remedy;
}

const ONCE = { ...config, limits: { evictionsPerStep: 1 } };

clusterTest("a Job's count of evictions survives a move to another node", async (t) => {
  const job = await t.job({ ...faults.initOom(), ignoresDisruption: true });
  const pods = [];
  for (const remedy of ["evict", "evict", "fail"]) {
    pods.push(await t.podOf(job, pods));
    expect(await onAnotherNode(t, pods.at(-1))).toBe(remedy);
  }
});

clusterTest("each index of a Job has a count of its own, which survives a move to another node", async (t) => {
  const indexed = { completionMode: "Indexed", completions: 2, backoffLimitPerIndex: 0, backoffLimit: undefined };
  const job = await t.job({ ...faults.initOom(), ignoresDisruption: true, job: indexed });
  const [pods, endings] = [[], []];
  while (pods.length < 4) {
    pods.push(await t.podOf(job, pods));
    const index = pods.at(-1).metadata.annotations["batch.kubernetes.io/job-completion-index"];
    endings.push(`${index} ${await onAnotherNode(t, pods.at(-1), ONCE)}`);
  }
  expect(endings.sort()).toEqual(["0 evict", "0 fail", "1 evict", "1 fail"]);
});

clusterTest(
  "a Job's pod is evicted while the Job's first Events are left, and not once they have expired",
  async (t) => {
    const options = { ...faults.initOom(), ignoresDisruption: true, job: { parallelism: 2, completions: 1 } };
    const job = await t.job(options);
    const first = await t.podOf(job);
    expect(await onAnotherNode(t, first)).toBe("evict");
    const second = await t.podOf(job, [first]);
    await t.waitForContainer(second, "prepare", "terminated");
    await t.api.request("DELETE", t.api.path(ref("Event")));
    expect(await onAnotherNode(t, second)).toBe("budget-unknown");
    expect(await wasEnded(t, second)).toBe(false);
  },
);

clusterTest("a declared engine's count of evictions survives a move to another node", async (t) => {
  const engines = [{ name: "own", match: [{ run: "*" }], run: ["run"], remedy: "evict" }];
  const endings = [];
  for (const run of ["first", "first", "second"]) {
    const pod = await t.labelledPod({ ...faults.initOom(), labels: { run } });
    endings.push(await onAnotherNode(t, pod, { ...ONCE, engines }));
  }
  expect(endings).toEqual(["evict", "engine-cannot-take-it", "evict"]);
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
