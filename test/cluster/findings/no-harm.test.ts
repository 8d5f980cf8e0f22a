import { expect } from "bun:test";
import { clusterTest, consistently, exhaustMemory, faults, memoryLimit, ownResultOf } from "../../harness/index.ts";
import { ending, failedFor, wasEnded } from "./pods.ts";

const config = { rules: { InitContainerOOMKilled: { after: "1s" } } };

clusterTest("where a quota counts task results, the step keeps its slot and the agent uses the fallback", async (t) => {
  const hard = { "count/workflowtaskresults.argoproj.io": "1" };
  const quota = await t.api.create({
    apiVersion: "v1",
    kind: "ResourceQuota",
    metadata: { name: "one" },
    spec: { hard },
  });
  await t.api.waitFor(quota, ({ status }) => status.used);
  const agent = await t.startAgent({ config });
  const [dead, hurt] = [await t.argoPod({ ...faults.initOom(), workflow: "flow" }), await t.argoPod(faults.childOom())];
  await t.api.waitGone(dead);
  await t.waitForFinding(hurt, "ProcessOOMKilled");
  expect((await t.report(hurt)).via).toBe("annotation");
  expect(await t.api.list("WorkflowTaskResult")).toEqual([]);
  await t.executorResult(await t.argoPod({ workflow: "flow" }));
  expect(agent.logs("a way of reporting is closed")[0].detail).toContain('ResourceQuota "one" counts task results');

  await t.api.delete(quota);
  await t.api.waitFor(ownResultOf(hurt));
});

clusterTest("a step that is run again after its budget was spent has a fresh one, on any node", async (t) => {
  const options = { config: { ...config, limits: { evictionsPerStep: 1 } } };
  const deadPod = () => t.argoPod({ ...faults.initOom(), workflow: "flow" });
  const first = await t.startAgent(options);
  await t.api.waitGone(await deadPod());
  await first.stop();

  // An agent with a journal of its own stands for another node.
  const second = await t.startAgent(options);
  const failed = await deadPod();
  await failedFor(t, failed, "InitContainerOOMKilled");
  await second.stop();
  await t.api.delete(failed);
  await t.api.waitGone(failed);

  await first.start();
  expect(await t.waitForEnding(await deadPod())).toMatchObject({
    ended: "evict",
    decision: { why: expect.stringContaining("1 of 1") },
  });
});

clusterTest(
  "a step whose progress moves only in its decimals is left, and its twin that stands still is failed",
  async (t) => {
    await t.startAgent({ config: { rules: ending("0s", "ProgressStalled") } });
    const annotations = { "stepwarden/stall-after": "15s" };
    const writing = (line) => ({
      annotations,
      script: `for i in $(seq 100 999); do echo "${line}" >> $PROGRESS_FILE; sleep 1; done`,
    });
    const moving = await t.labelledPod(writing("12.$i%"));
    await t.waitForPhase(moving, "Running");
    await failedFor(t, await t.labelledPod(writing("12.100%")), "ProgressStalled");
    expect([await wasEnded(t, moving), await t.reasons(moving)]).toEqual([false, []]);
  },
);

clusterTest(
  "a container that keeps losing children to the OOM killer costs few writes and timeline lines",
  async (t) => {
    const agent = await t.startAgent();
    const pod = await t.argoPod({
      script: `for i in $(seq 300); do ${exhaustMemory}; sleep 0.2; done; sleep 9000`,
      main: memoryLimit("24Mi"),
    });
    await t.waitForFinding(pod, "ProcessOOMKilled");
    const writes = () => agent.calls().filter(({ verb }) => verb === "create" || verb === "patch");
    await consistently(() => writes().length <= 10, 55_000);
    const { stdout } = await agent.cli(["timeline"]);
    expect(stdout.trim().split("\n").length).toBeLessThan(35);
    await t.waitForFinding(pod, ({ summary }) => /lost \d{2,} processes/.test(summary));
  },
);
