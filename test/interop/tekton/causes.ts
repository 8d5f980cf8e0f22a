import { expect } from "bun:test";
import { type Json, ref } from "../../harness/api.ts";
import { cause, Explainer } from "../../harness/explainer.ts";
import type { Case, Side } from "../case.ts";
import { DEFINITIONS, EXPECTED, SAMPLES } from "./samples.ts";
import { step } from "./task-runs.ts";

const create = ({ api }: Side, name: string, object: Json) =>
  api.create({ apiVersion: "tekton.dev/v1", metadata: { name }, ...object });
const pipeline = (side: Side, name: string, tasks: object[], more = {}) =>
  create(side, name, { kind: "PipelineRun", spec: { pipelineSpec: { tasks }, ...more } });
const ended = ({ api }: Side, run: Json) => api.waitFor(run, ({ status }: Json) => status?.completionTime);
const explainerOf = ({ cluster, namespace }: Side) => new Explainer(cluster.node, namespace);

async function samples(side: Side) {
  for (const definition of DEFINITIONS) await create(side, "", definition);
  // Those with a timeout are listed last. They go first, so that it does not pass in the controller's queue.
  for (const [name, sample] of Object.entries(SAMPLES).reverse()) await create(side, name, sample(false));
  for (const name of Object.keys(SAMPLES)) await explainerOf(side).says(name, EXPECTED[name]);
  const fixed: Json[] = [];
  for (const [name, sample] of Object.entries(SAMPLES)) fixed.push(await create(side, `fixed-${name}`, sample(true)));
  for (const run of fixed) {
    const { metadata, status } = await ended(side, run);
    const reason = metadata.name === "fixed-skipped-by-choice" ? "Completed" : "Succeeded";
    expect([metadata.name, status.conditions[0]]).toMatchObject([metadata.name, { reason }]);
  }
  for (const name of ["cut-result", "skipped-finally"]) await explainerOf(side).says(`fixed-${name}`, { code: 0 });
  side.note(`${fixed.length} samples were explained, and succeeded after the fix`);
}

/** The agent fails the pod that a later step keeps alive, and that is not why the run failed. */
async function cleanUp(side: Side) {
  const compile = {
    ...step(
      "compile",
      "dd if=/dev/zero of=/dev/null bs=100M count=1 | sleep 1; dd if=/dev/zero of=/dev/null bs=100M count=1",
    ),
    computeResources: { limits: { memory: "32Mi" } },
  };
  await pipeline(side, "oom", [{ name: "build", retries: 1, taskSpec: { steps: [compile, step("push", "true")] } }]);
  await side.api.waitFor(ref("Pod", "oom-build-pod-retry1"), ({ status }: Json) => status?.phase === "Failed");
  const killed = { cause: { ...cause("ContainerOOMKilled"), class: "resources" } };
  const { steps } = await explainerOf(side).says("oom", { verdict: "failed", ...killed, history: [killed] });
  side.note(`the agent: ${steps[0].action ?? "did nothing"}`);
}

/** It changes Tekton's flags, so it runs alone. */
async function flags(side: Side) {
  const { api, cluster, namespace } = side;
  const setFlags = async (data: object) => {
    await cluster.api.in("tekton-pipelines").patch(ref("ConfigMap", "feature-flags"), { data });
    await Bun.sleep(2000);
  };
  const explain = explainerOf(side);
  try {
    await setFlags({ "enable-api-fields": "alpha" });
    const inner = { tasks: [{ name: "test", taskSpec: { steps: [step("a", "echo 2 tests failed; exit 3")] } }] };
    await ended(side, await pipeline(side, "parent", [{ name: "child", pipelineSpec: inner }]));
    await explain.says("parent", { cause: cause("ContainerFailed", "exited 3"), steps: [{ name: "child" }] });

    await api.patch(ref("Namespace", namespace), {
      metadata: { labels: { "pod-security.kubernetes.io/enforce": "restricted" } },
    });
    const securityContext = {
      ...{ runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
      seccompProfile: { type: "RuntimeDefault" },
    };
    const tasks = [{ name: "lint", taskSpec: { steps: [{ ...step("a", "true"), securityContext }] } }];
    const asUser = { taskRunTemplate: { podTemplate: { securityContext: { runAsUser: 1000 } } } };
    await ended(side, await pipeline(side, "refused", tasks, asUser));
    await explain.says("refused", { cause: { fix: expect.stringContaining("set-security-context") } });
    await setFlags({ "set-security-context": "true" });
    await ended(side, await pipeline(side, "allowed", tasks, asUser));
    await explain.says("allowed", { verdict: "succeeded" });
  } finally {
    await setFlags({ "enable-api-fields": "beta", "set-security-context": "false" });
  }
}

export const causes: Case[] = [
  { name: "causes-samples", wave: "samples", run: samples },
  { name: "causes-clean-up", wave: "samples", agentOnly: true, run: cleanUp },
  { name: "causes-flags", wave: "alone", agentOnly: true, run: flags },
];
