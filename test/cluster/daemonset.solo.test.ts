import { expect } from "bun:test";
import { resolve } from "node:path";
import { ARGO_PROGRESS_ANNOTATION } from "../../proto/names.ts";
import { clusterTest, executorResultOf, faults, loadAgentImage, slowInit } from "../harness/index.ts";
import { recordOf } from "../harness/recorder.ts";
import { readyAgent } from "./chart/release.ts";

const chart = resolve(import.meta.dir, "../../deploy/chart");
const reporting = { script: "echo 3/10 >$PROGRESS_FILE; sleep 9000" };

clusterTest("the compiled agent, installed by the chart and unprivileged, does its main job", async (t) => {
  await loadAgentImage(t.cluster);
  const system = await t.addNamespace();
  const helm = (...args) => t.node.run(["helm", ...args, "--namespace", system.namespace]);
  t.defer(() => helm("uninstall", "stepwarden", "--no-hooks", "--ignore-not-found"));
  await helm("install", "stepwarden", chart);
  const [agent] = await Promise.all([readyAgent(system), readyAgent(system, undefined, "recorder")]);
  await t.job({ name: "load", script: "exit 3", job: { ttlSecondsAfterFinished: 0 } });

  const working = await t.argoPod(reporting);
  await t.executorResult(working);
  const [dead, refused, slow] = await Promise.all(
    [faults.initOom(), faults.badSysctl(), slowInit()].map((each) => t.argoPod(each)),
  );
  await t.api.waitFor(executorResultOf(working), ({ progress }) => progress === "3/10");
  await t.api.waitGone(dead);
  expect(await t.waitForEnding(dead)).toMatchObject({
    reason: "InitContainerOOMKilled",
    ended: "evict",
    via: "task-result",
  });
  await t.waitForEvent(dead, "InitContainerOOMKilled");
  expect(await t.waitForFinding(refused, "SandboxFailed")).toMatchObject({ cause: "invalid-spec" });
  for (const pod of [working, slow]) expect(await t.report(pod)).toBeUndefined();
  const story = await t.cli(["timeline", dead.metadata.name, "-n", t.namespace]);
  expect(story).toMatchObject({ code: 0, stderr: "", stdout: expect.stringContaining("evicted the pod") });

  const { spec, status } = await system.get(agent);
  expect(status.containerStatuses[0].restartCount).toBe(0);
  expect(spec.containers[0].securityContext.privileged).toBeUndefined();
  const calls = t.cluster.audit(`system:serviceaccount:${system.namespace}:${spec.serviceAccountName}`);
  expect(calls.filter(({ verb }) => verb === "watch")).toMatchObject([{ resource: "pods", namespace: undefined }]);
  expect(calls.filter(({ code }) => [401, 403, 422].includes(code))).toEqual([]);

  // The CRDs are this release's. Another may share them, and they outlive both.
  const record = await recordOf(t.api, "load");
  const idle = ["--set=recorder.replicas=0,nodeSelector.absent=x", "--no-hooks"];
  await helm("upgrade", "stepwarden", chart, "--reuse-values");
  await helm("install", "second", chart, ...idle);
  await helm("uninstall", "second", "stepwarden", "--no-hooks");
  await helm("install", "stepwarden", chart, ...idle);
  expect(await recordOf(t.api, "load")).toEqual(record);
});

clusterTest("with no CRD for task results, progress and findings go in annotations", async (t) => {
  await t.cluster.removeCrd("WorkflowTaskResult");
  t.defer(() => t.cluster.installCrd("WorkflowTaskResult"));
  const agent = await t.startAgent();
  const [working, dead] = [await t.argoPod(reporting), await t.argoPod(faults.initOom())];
  await t.api.waitFor(working, ({ metadata }) => metadata.annotations[ARGO_PROGRESS_ANNOTATION] === "3/10");
  await t.waitForFinding(dead, "InitContainerOOMKilled");
  await t.api.waitGone(dead);
  for (const kind of ["progress", "finding"]) expect(await agent.metric("fallback_namespaces", { kind })).toBe(1);
});
