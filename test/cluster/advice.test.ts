import { expect } from "bun:test";
import { parseQuantity } from "../../agent/base/units.ts";
import { clusterTest, eventually, nodeName, ref } from "../harness/index.ts";
import { container, untilReleased } from "../harness/workloads/pod.ts";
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

const rowsOf = async (t, ...args) =>
  JSON.parse((await t.cli(["usage", ...args, "-n", t.namespace, "--json"])).stdout).steps;
const roomy = { resources: { requests: { memory: "512Mi" }, limits: { memory: "1Gi" } } };

clusterTest("advice waits for every pod of a step, keeps to a LimitRange, and tells templates apart", async (t) => {
  const limits = [{ type: "Container", min: { memory: "200Mi" } }];
  await t.api.create({ apiVersion: "v1", kind: "LimitRange", metadata: { name: "range" }, spec: { limits } });
  const annotations = { "stepwarden/template": "load" };
  const start = async (options) => t.podOf(await t.job({ script: "sleep 2", main: roomy, ...options }));
  await t.waitForPhase(await start({ name: "unseen", annotations, script: "true" }), "Succeeded");
  await t.startAgent();
  const running = await start({ annotations, script: untilReleased });
  const done = await Promise.all([{ annotations }, { name: "backup-pgsql" }, { name: "backup-mssql" }].map(start));
  for (const pod of done) await t.usageOf(pod);

  const lowered = { requests: { memory: "200Mi" }, limits: { memory: "1Gi" } };
  expect(Object.fromEntries((await rowsOf(t)).map((row) => [row.template, row]))).toMatchObject({
    load: { runs: 1, unfinishedPods: 1, unmeasuredPods: 1, resources: roomy.resources },
    "backup-pgsql": { runs: 1, resources: lowered },
    "backup-mssql": { runs: 1, resources: lowered },
  });
  await t.release(running);
  await t.usageOf(running);
  await t.api.request("DELETE", t.api.path(ref("Job", "unseen")), { propagationPolicy: "Background" });
  await eventually(async () => (await t.api.list("Pod", { labelSelector: "job-name=unseen" })).length === 0);
  expect(await rowsOf(t, "load")).toMatchObject([{ runs: 2, resources: lowered }]);
});

clusterTest("files that an init container left count for the pod, in the finding and in the advice", async (t) => {
  await t.startAgent();
  const sizes = { resources: { limits: { memory: "128Mi" } }, volumeMounts: [{ name: "shm", mountPath: "/data" }] };
  const job = await t.job({
    // The kernel's statistics of a cgroup can lag by two seconds.
    script: "sleep 3; exec dd if=/dev/zero of=/dev/null bs=80M count=1",
    main: sizes,
    init: [container("fetch", "dd if=/dev/zero of=/data/in bs=1M count=80; sleep 1", sizes)],
    spec: { volumes: [{ name: "shm", emptyDir: { medium: "Memory" } }] },
  });
  const pod = await t.api.waitFor(await t.podOf(job), ({ metadata }) => metadata.annotations?.[KEY]);
  const { node } = JSON.parse(pod.metadata.annotations[KEY]);
  const { allocatable } = (await t.api.get(ref("Node", nodeName))).status;
  expect(node.cpuCores).toBe(parseQuantity(allocatable.cpu));
  expect(node.memoryBytes / parseQuantity(allocatable.memory)).toBeCloseTo(1, 1);
  const explained = () => t.cli(["explain", job.metadata.name, "-n", t.namespace]);
  await eventually(
    async () =>
      expect((await explained()).stdout).toMatch(/hit the pod's 128Mi limit.*volume "shm" held [78]\dMi.*Try 256Mi/s) ??
      true,
  );
  const main = (await rowsOf(t, "--limits")).find((row) => row.container === "main");
  expect(main.resources).toMatchObject({ limits: { memory: "256Mi" } });
});

clusterTest("the resources to paste keep what a step asks for besides memory and CPU", async (t) => {
  await t.startAgent();
  const resources = { requests: { memory: "512Mi" }, limits: { "ephemeral-storage": "1Gi" } };
  await t.usageOf(await t.podOf(await t.job({ script: "sleep 2", main: { resources } })));
  const [row] = await rowsOf(t);
  expect(row.resources.requests).toMatchObject({ "ephemeral-storage": "1Gi" });
  expect([row.resources.limits, row.notes]).toEqual([resources.limits, []]);
});
