import { expect } from "bun:test";
import { join } from "node:path";
import { cause, Explainer } from "../harness/explainer.ts";
import { clusterTest, container, eventually, eventuallyPasses, faults, nodeName } from "../harness/index.ts";
import { createPod, podTemplate } from "../harness/workloads/pod.ts";
import { evict, outcomeOf, Release } from "./chart/release.ts";
import { outgrows, RAISE, sized, UP_TO_128 } from "./raise/steps.ts";

const STRATEGIC = "application/strategic-merge-patch+json";
const VOLCANO = { name: "volcano", match: [{ "volcano.sh/job-name": "*" }], run: ["volcano.sh/job-name"] };
const ENGINES = ["airflow", { name: "gitlab", remedy: "fail" }, { ...VOLCANO, remedy: "evict" }];
const task = (task_id) => ({ kubernetes_pod_operator: "True", dag_id: "etl", run_id: "manual_1", task_id });

function enginePod(t, name, labels, options = {}) {
  const shape = { containers: [container("base", options.script, options.main)], labels };
  return createPod(t.api, name, podTemplate(shape, options));
}

/** What the policies let the agent's token do to a pod. Nothing is changed. */
async function powersOver(agent, pod) {
  const patch = (body, subresource?) =>
    agent.request("PATCH", `${agent.path(pod, subresource)}?dryRun=All`, body, STRATEGIC);
  const resources = { requests: { memory: "48Mi" }, limits: { memory: "80Mi" } };
  const outcomes = {
    resize: await outcomeOf(patch({ spec: { containers: [{ name: "base", resources }] } }, "resize")),
    fail: await outcomeOf(patch({ spec: { activeDeadlineSeconds: 1 } })),
    evict: await outcomeOf(evict(agent, pod, { deleteOptions: { dryRun: ["All"] } })),
  };
  for (const outcome of Object.values(outcomes)) expect(outcome).toMatch(/^allowed$|only pods that it watches/);
  return Object.keys(outcomes).filter((power) => outcomes[power] === "allowed");
}

clusterTest("under the chart, a listed engine's pods are served, and ended only by a declared remedy", async (t) => {
  const release = new Release(t);
  const rules = { ...RAISE.config.rules, InitContainerOOMKilled: { after: "1s" } };
  await release.apply({ config: { engines: ENGINES, rules, progress: { interval: "1s" } } });
  const agent = await release.asAgent();
  const [dead, growing] = await Promise.all([
    enginePod(t, "dead", task("extract"), faults.initOom()),
    enginePod(t, "growing", task("load"), {
      script: `echo 3/4 >/scratch/progress; ${outgrows(40)}`,
      main: sized(),
      annotations: { ...UP_TO_128.annotations, "stepwarden/progress-file": "/scratch/progress" },
    }),
  ]);

  // These wait for a Secret, so they cost the node nothing.
  const { main, spec } = faults.missingSecret();
  const unstarted = (name, labels) =>
    enginePod(t, name, labels, { main: sized("32Mi", main), spec: { ...spec, nodeName } });
  const pods = await Promise.all([
    unstarted("listed", { ...task("wait"), dag_id: "other", "stepwarden/watch": "true" }),
    unstarted("failable", { "job.runner.gitlab.com/pod": "runner" }),
    unstarted("evictable", { "volcano.sh/job-name": "mpi" }),
    unstarted("unlisted", { "actions-ephemeral-runner": "True" }),
  ]);
  // A new policy takes effect after a moment, and a resize needs the kubelet's first status.
  await eventuallyPasses(async () => {
    const powers = await Promise.all(pods.map((pod) => powersOver(agent, pod)));
    expect(powers).toEqual([["resize"], ["resize", "fail"], ["resize", "evict"], []]);
  });

  await t.waitForPhase(growing, "Succeeded");
  await t.api.waitFor(growing, ({ metadata }) => metadata.annotations["stepwarden/progress"] === "3/4");
  expect(await t.usageOf(growing, "base")).toMatchObject({ raisedToBytes: 128 * 2 ** 20 });
  await eventually(async () => (await t.report(dead))?.decision?.code === "engine-cannot-take-it");

  const user = new Explainer(t.node, t.namespace);
  const oom = cause("InitContainerOOMKilled");
  const steps = [{ name: "extract" }, { name: "load", verdict: "succeeded" }];
  await user.says("airflow/etl", { name: "etl/manual_1", verdict: "stuck", cause: oom, steps });
  const config = join(t.dir, "config.json");
  await Bun.write(config, JSON.stringify({ engines: ENGINES }));
  await eventuallyPasses(async () => {
    const { runs } = JSON.parse((await user.run("stuck", "--json", "--config", config)).stdout);
    const names = runs.map(({ kind, name }) => `${kind}/${name}`).sort();
    expect(names).toEqual([
      "airflow/etl/manual_1",
      "airflow/other/manual_1",
      "arc/unlisted",
      "gitlab/failable",
      "volcano/mpi",
    ]);
  });
  const left = await t.api.get(dead);
  expect([left.status.phase, left.spec.activeDeadlineSeconds, left.metadata.deletionTimestamp]).toEqual([
    "Pending",
    undefined,
    undefined,
  ]);

  for (const pod of [dead, growing]) await t.api.delete(pod);
  await user.says("etl", { verdict: "failed", cause: oom, steps });
  const usage = JSON.parse((await user.run("usage", "airflow/etl/manual_1", "--json")).stdout);
  expect(usage.steps).toContainEqual(expect.objectContaining({ template: "etl", step: "load" }));
});

clusterTest("under the chart, an eviction is counted in an Event before it is made", async (t) => {
  const rules = { InitContainerOOMKilled: { after: "1s" } };
  await new Release(t).apply({ config: { engines: ENGINES, rules } });
  const dead = await enginePod(t, "dead", { "volcano.sh/job-name": "mpi" }, faults.initOom());
  await t.api.waitGone(dead);
  expect((await t.events(dead)).map(({ message }) => message)).toContain("Counted as eviction 1 of this step");
});
