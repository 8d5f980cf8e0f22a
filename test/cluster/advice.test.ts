import { expect } from "bun:test";
import { clusterTest, eventually } from "../harness/index.ts";
import { containerUsage, GI, MI, podUsage } from "../unit/advice/runs.ts";

const KEY = "stepwarden/usage";

clusterTest("usage counts each run once, from its pod or its Event, with the rights that there are", async (t) => {
  const pod = async (name, text) => {
    const made = await t.labelledPod({ name, spec: { nodeSelector: { absent: "true" } } });
    return t.api.patch(made, { metadata: { annotations: { [KEY]: text } } });
  };
  const event = ({ name, uid }, usage, component = "stepwarden") =>
    t.api.create({
      kind: "Event",
      metadata: {
        name: `${name}.usage`,
        annotations: { [KEY]: JSON.stringify(usage), "stepwarden/pod": name, "stepwarden/pod-uid": uid },
      },
      involvedObject: { kind: "Pod", namespace: t.namespace, name, uid },
      reason: "StepUsage",
      source: { component },
    });
  const load = podUsage({}, { containers: [containerUsage(), containerUsage({ name: "wait", role: "helper" })] });
  const parent = { kind: "PipelineRun", name: "release-1", uid: "p" };
  const build = podUsage({}, { template: "release", step: "build", owner: { kind: "TaskRun", name: "b" }, parent });
  await event((await pod("both", JSON.stringify(load))).metadata, load);
  await event({ name: "deleted", uid: "deleted" }, podUsage({ peakBytes: GI, requests: { memoryBytes: 3 * GI } }));
  await event({ name: "foreign", uid: "foreign" }, load, "another");
  await pod("old", JSON.stringify(build));
  await pod("edited", "{");

  const usage = (args, env) => t.cli(["usage", ...args, "-n", t.namespace, "--json"], { env });
  const runs = async (args, env) =>
    Object.fromEntries(JSON.parse((await usage(args, env)).stdout).steps.map(({ step, runs }) => [step, runs]));
  expect(JSON.parse((await usage([])).stdout)).toMatchObject({
    steps: [
      { step: "load", container: "main", runs: 2, memory: { used: GI, request: 2 * GI } },
      { step: "build", runs: 1 },
    ],
    warnings: [expect.stringContaining("left out 1 pod")],
  });
  for (const name of ["etl", "load", "etl-x7k2p"]) expect(await runs([name])).toEqual({ load: 2 });
  for (const name of ["release-1", "pr/release-1", "old"]) expect(await runs([name])).toEqual({ build: 1 });
  expect((await usage(["wf/release-1"])).code).toBe(3);
  expect((await t.cli(["usage", "-A"])).stdout).toMatch(new RegExp(`${t.namespace}/etl/load +2 +memory +1Gi`));

  const { account } = await t.prepareAgent({ deny: ["events"] });
  const env = { KUBECONFIG: account.kubeconfig };
  expect(await runs([], env)).toEqual({ load: 1, build: 1 });
  await account.deny(["pods"]);
  expect(await runs([], env)).toEqual({ load: 2 });
  expect((await usage([], env)).stderr).toMatch(/runs may be missing: .*pods is forbidden/);
  await account.deny(["pods", "events"]);
  expect(await usage([], env)).toMatchObject({ code: 4, stderr: expect.stringContaining("neither pods nor Events") });
});

clusterTest("an agent exports what a step used only with usage.metrics", async (t) => {
  const [on, off] = [await t.startAgent({ config: { usage: { metrics: true } } }), await t.startAgent()];
  const pod = await t.argoPod({ script: "sleep 2", main: { resources: { requests: { memory: "96Mi" } } } });
  await eventually(async () => (await on.metric("usage_runs_total", { step_namespace: t.namespace })) === 1);
  expect(await on.metric("usage_memory_request_bytes", { step_container: "main" })).toBe(96 * MI);
  expect(await on.metrics()).not.toContain(pod.metadata.name);
  await eventually(() => off.lines.some((line) => line.includes('"msg":"usage"')));
  expect(await off.metrics()).not.toContain("stepwarden_usage_");
});
