import { expect } from "bun:test";
import { createEvent } from "../../agent/node/sinks/event/create-event.ts";
import { clusterTest, eventually, faults } from "../harness/index.ts";

const REASON = "InitContainerOOMKilled";

clusterTest("explain gathers a PipelineRun's pods, and no other's", async (t) => {
  const agent = await t.startAgent();
  const inRun = (name) => ({ "tekton.dev/pipelineRun": name });
  const [bad] = await Promise.all([
    t.tektonPod({ ...faults.initOom(), taskRun: "release-build", labels: inRun("release") }),
    t.tektonPod({ taskRun: "release-lint", labels: inRun("release"), spec: { nodeSelector: { absent: "true" } } }),
    t.tektonPod({ taskRun: "other-lint", labels: inRun("other"), spec: { nodeSelector: { absent: "true" } } }),
  ]);
  const ownerReferences = [{ apiVersion: "tekton.dev/v1", kind: "PipelineRun", name: "release", uid: "release" }];
  const run = { kind: "TaskRun", metadata: { name: "release-build" } };
  await t.api.patch(run, { metadata: { labels: inRun("release"), ownerReferences } });
  await t.waitForPhase(bad, "Failed");
  const explain = async (name) => (await t.cli(["explain", name, "-n", t.namespace])).stdout;
  await eventually(async () => (await explain("release")).includes("Action  failed"));
  expect(await explain("pipelinerun.tekton.dev/release")).toMatch(
    /^PipelineRun .*Cause +Unschedulable.*release-lint-pod: stuck.*InitContainerOOMKilled.*pod release-build-pod/s,
  );
  expect(await explain("other")).not.toContain(REASON);

  await eventually(async () => (await agent.metric("findings_standing")) === 0);
  expect((await agent.cli(["status"])).stdout).toContain(REASON);

  await t.api.delete(bad);
  await t.api.waitGone(bad);
  expect(await explain("pr/release")).toMatch(/InitContainerOOMKilled.*pod release-build-pod [^)]*; deleted/s);
});

clusterTest("explain names the fault of the node that a pod waits on, until it heals", async (t) => {
  const { account } = await t.prepareAgent({ deny: ["events"] });
  // The Events of the real node are shared with other tests.
  const [sick, well] = [`${t.namespace}-sick`, `${t.namespace}-well`];
  const tell = (kind, message) => {
    const about = { apiVersion: "v1", kind: "Node", name: sick, uid: sick };
    const notice = { kind, reason: "NodeUnhealthy", message, time: Date.now(), about, identity: crypto.randomUUID() };
    return t.api.in("default").create(createEvent(notice, sick).body);
  };
  await tell("found", "NodeUnhealthy: pods could not get an address. Cordon the node.");
  for (const nodeName of [sick, well]) await t.labelledPod({ name: nodeName, spec: { nodeName } });
  const explain = (name, options) => t.cli(["explain", `pod/${name}`, "-n", t.namespace], options);
  const [onSick, onWell, asTenant] = await Promise.all([
    explain(sick),
    explain(well),
    explain(sick, { env: { KUBECONFIG: account.kubeconfig } }),
  ]);
  expect(onSick.stdout).toMatch(/Node +\S+-sick .*Cause +NodeUnhealthy: pods could not get an address\.\nFix +Cordon/s);
  await tell("cleared", "NodeUnhealthy: this has healed.");
  for (const { code, stdout } of [onWell, asTenant, await explain(sick)]) {
    expect(code).toBe(0);
    expect(stdout).toMatch(/^Pod \S+: waiting/);
    expect(stdout).not.toContain("NodeUnhealthy");
  }
});
