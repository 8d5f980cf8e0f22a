import { expect } from "bun:test";
import { cause } from "../../harness/explainer.ts";
import { clusterTest, container, faults, forever, nodeName, ref } from "../../harness/index.ts";
import { listRecords, parseLog, recordOf } from "../../harness/recorder.ts";
import { createPod, podTemplate } from "../../harness/workloads/pod.ts";
import { outcomeOf, Release } from "./release.ts";

const AT_ONCE = { ttlSecondsAfterFinished: 0 };
const LEASE = { apiVersion: "coordination.k8s.io/v1", ...ref("Lease", "stepwarden-recorder") };
const TRACKING = {
  labels: { "app.kubernetes.io/instance": "etl" },
  annotations: { "argocd.argoproj.io/tracking-id": "etl" },
};

function endedWorkflow(t, name) {
  const time = new Date().toISOString();
  const status = { phase: "Failed", startedAt: time, finishedAt: time, message: "invalid spec: no entrypoint" };
  return t.api.create({ kind: "Workflow", metadata: { name, ...TRACKING }, spec: {}, status });
}

clusterTest("a viewer finds each run after it is gone, once, and nobody but the recorder writes history", async (t) => {
  const release = new Release(t);
  const unwatched = await t.addNamespace();
  await endedWorkflow(t, "before");
  await release.apply({ config: { history: {}, engines: ["airflow"] } });
  const [first] = await Promise.all([release.recorder(), release.agent()]);
  const [viewer, admin] = await Promise.all(["view", "admin"].map((role) => release.userWith(role)));

  const labels = { kubernetes_pod_operator: "True", dag_id: "etl", run_id: "manual_1", task_id: "load" };
  const [task, hung, ...jobs] = await Promise.all([
    createPod(t.api, "task", podTemplate({ containers: [container("base", "sleep 2; exit 7")], labels }, {})),
    t.job({ name: "hung", script: forever }),
    t.job({ name: "exits", script: "sleep 2; exit 3", job: AT_ONCE }),
    t.job({ name: "well", script: "sleep 2", job: AT_ONCE }),
    t.job({ name: "starved", ...faults.childOom(), job: { ...AT_ONCE, activeDeadlineSeconds: 15 } }),
    t.job({ name: "no-pod", spec: { serviceAccountName: "absent" }, job: { ...AT_ONCE, activeDeadlineSeconds: 2 } }),
    t.job({ name: "elsewhere", script: "exit 1" }, unwatched),
  ]);
  await t.waitForPhase(task, "Failed");
  await t.api.delete(task);
  await t.waitForPhase(await t.podOf(hung), "Running");
  await t.api.delete(hung, { propagationPolicy: "Background" });
  for (const job of jobs.slice(0, -1)) await t.api.waitGone(job);

  expect(await recordOf(viewer, "exits")).toMatchObject({
    spec: { kind: "Job", verdict: "failed", reason: "ContainerFailed", class: "step", step: "exits" },
    answer: {
      cause: cause("ContainerFailed", "exited 3"),
      steps: [{ exitCode: 3, pod: { node: nodeName } }],
      warnings: [],
    },
  });
  expect((await recordOf(viewer, "well")).spec).toMatchObject({ verdict: "succeeded", trouble: false });
  expect((await recordOf(viewer, "starved")).spec.verdict).toBe("failed");
  expect((await recordOf(viewer, "no-pod")).answer.cause).toMatchObject(cause("AdmissionRefused", "absent"));
  expect((await recordOf(viewer, "hung")).spec).toMatchObject({ class: "cancelled", reason: "Stopped" });
  expect((await recordOf(viewer, "etl/manual_1")).answer).toMatchObject({ kind: "airflow", steps: [{ exitCode: 7 }] });
  const before = await recordOf(viewer, "before");
  expect(before.metadata).not.toHaveProperty("ownerReferences");
  expect(before.metadata).not.toHaveProperty("finalizers");
  expect(JSON.stringify(before.metadata)).not.toMatch(/app\.kubernetes\.io|argocd/);
  expect(await listRecords(unwatched)).toEqual([]);

  const as = `--as=system:serviceaccount:${t.namespace}:view`;
  const table = await t.node.run(["kubectl", as, "-n", t.namespace, "get", "runrecords"]);
  expect(table).toMatch(/^NAME +TEMPLATE +VERDICT +CAUSE +STEP +SECONDS +FINISHED$/m);
  expect(table).toMatch(/^exits-\w+ +exits +failed +ContainerFailed +exits +\d+ +\w+$/m);
  for (const user of [viewer, admin]) {
    const { answer: _, ...record } = before;
    const writes = [
      user.create({ ...record, metadata: { name: "forged" } }),
      user.patch(record, { spec: { verdict: "succeeded" } }),
      user.delete(record),
    ];
    for (const outcome of await Promise.all(writes.map(outcomeOf))) expect(outcome).toContain("403");
  }
  const lines = parseLog(await t.api.logs(first, "recorder"), "run");
  expect(lines.map(({ name }) => name).sort()).toEqual(["before", "exits", "hung", "no-pod", "starved", "well"]);
  expect(await t.api.request("GET", t.api.path(first, "proxy/metrics"))).toContain("stepwarden_recorder_watching 1");
  const refused = t.cluster.audit(`${release.user}-recorder`).filter(({ code }) => code === 403 || code === 422);
  expect(refused).toEqual([]);
  const { checks } = JSON.parse(await release.exec("doctor", "--json"));
  expect(checks).toContainEqual(expect.objectContaining({ name: "recorder", status: "ok" }));

  // An upgrade hands over to a second copy, which must not bring back a record that was pruned.
  await t.api.delete(before);
  await release.apply({ config: { history: {}, engines: ["airflow"], logLevel: "warn" } });
  const second = await release.recorder(first);
  await endedWorkflow(t, "during");
  await t.api.waitFor(LEASE, ({ spec }) => spec.holderIdentity === second.metadata.name);
  await recordOf(viewer, "during");
  // Only a key that has outlived the upgrade can tell that the command differs.
  await t.job({ name: "well", script: "exit 1", job: AT_ONCE });
  expect((await recordOf(viewer, "well", 2)).answer).toMatchObject({
    changes: [{ kind: "command", steps: ["well"] }],
    comparison: { failures: [{ runs: 1, alike: 0 }] },
  });
  const recorder = await release.as("stepwarden-recorder");
  const reads = [
    viewer.get(ref("Secret", "stepwarden-recorder")),
    recorder.get(ref("Secret", "sh.helm.release.v1.stepwarden.v1")),
    recorder.list("Secret"),
  ];
  for (const outcome of await Promise.all(reads.map(outcomeOf))) expect(outcome).toContain("403");
  await t.api.waitFor(
    LEASE,
    ({ metadata }) => JSON.parse(metadata.annotations["history.stepwarden/coverage"]).gaps.length === 1,
  );

  await release.uninstall();
  const kept = (await listRecords(t.api)).map(({ spec }) => spec.name).filter((name) => !name.startsWith("stepwarden"));
  expect(kept.sort()).toEqual(["during", "etl/manual_1", "exits", "hung", "no-pod", "starved", "well", "well"]);
  expect(await release.leftovers()).toEqual([]);
  await t.api.delete(ref("Namespace", t.namespace));
  await t.api.waitGone(ref("Namespace", t.namespace));
});
