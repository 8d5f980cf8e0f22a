import { expect, onTestFinished, test } from "bun:test";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Json, run, tool } from "../../harness/index.ts";
import { chart, noHelm, ofKind, render, renderChart } from "./render.ts";

const helmTest = test.skipIf(noHelm);
const stateDirOf = (objects: Json[]) =>
  ofKind(objects, "DaemonSet")[0].spec.template.spec.volumes.find(({ name }: Json) => name === "state").hostPath.path;

helmTest("two releases share no object and no state folder", async () => {
  const values = { config: { hold: { enabled: true }, namespaces: ["ci"] } };
  const releases = await Promise.all([
    render(values),
    render(values, "--namespace=argo"),
    render({ ...values, fullnameOverride: "gpu" }, "--namespace=argo"),
    render({ ...values, stateDir: "/data/journal/" }, "--namespace=other"),
  ]);
  expect(releases.map(stateDirOf)).toEqual([
    "/var/lib/stepwarden",
    "/var/lib/stepwarden-argo",
    "/var/lib/gpu-argo",
    "/data/journal",
  ]);
  // Helm leaves out a CRD that another release has installed, which needs a cluster.
  const names = releases
    .flat()
    .filter(({ kind }) => kind !== "CustomResourceDefinition")
    .map(({ kind, metadata }) => `${kind} ${metadata.namespace}/${metadata.name}`);
  expect([...new Set(names)]).toEqual(names);
});

const unguarded = { reportOnly: true, admissionPolicies: { enabled: false } };
helmTest.concurrent.each<[string, object, number]>([
  ["runs by default", {}, 1],
  ["does not run where it would fail for want of rights", { rbac: { create: false } }, 0],
  [
    "runs with rights of your own if pods are held",
    { rbac: { create: false }, config: { hold: { enabled: true } } },
    1,
  ],
  [
    "has nothing to do for a report-only install without history",
    { ...unguarded, config: { history: { enabled: false } } },
    0,
  ],
])("the uninstall hook %s", async (_name, values, jobs) => {
  const hooks = (await render(values)).filter(({ metadata }) => metadata.annotations?.["helm.sh/hook"]);
  expect(ofKind(hooks, "Job")).toHaveLength(jobs);
  expect(ofKind(hooks, "ServiceAccount")).toHaveLength(jobs);
});

helmTest("the uninstall hook removes a report-only install's logs, without the right to end pods", async () => {
  const hooks = (await render(unguarded)).filter(({ metadata }) => metadata.annotations?.["helm.sh/hook"]);
  expect(ofKind(hooks, "ClusterRole")[0].rules.map(({ resources }) => resources)).toEqual([["steplogs"]]);
  const [{ args }] = ofKind(hooks, "Job")[0].spec.template.spec.containers;
  expect(args).toEqual(["sweep", "--logs=stepwarden/stepwarden-recorder"]);
});

helmTest.concurrent.each([
  ["reportOnly=false", "and ends the pods"],
  ["extraArgs={--dry-run}", "and ends none"],
  ["reportOnly=true", "only reports"],
])("with %s the notes say: %s", async (value, words) => {
  const command = [await tool("helm"), "install", "stepwarden", chart, "--dry-run=client", `--set=${value}`];
  const output = await run(command, { env: { KUBECONFIG: "/dev/null" } });
  expect(output.split("NOTES:")[1]).toContain(words);
});

helmTest.concurrent.each<[string, object, string | undefined]>([
  ["stays by default, since the hook deletes this release's logs", {}, "keep"],
  [
    "stays where other namespaces may be another release's",
    { rbac: { create: false }, config: { namespaces: ["ci"] } },
    "keep",
  ],
  ["takes the logs along where no hook can, if all are this release's", { sweeper: { hooks: false } }, undefined],
])("at an uninstall, the CRD of kept logs %s", async (_name, values, policy) => {
  const crd = ofKind(await render(values), "CustomResourceDefinition").find(
    ({ spec }) => spec.names.kind === "StepLog",
  );
  expect(crd.metadata.annotations?.["helm.sh/resource-policy"]).toBe(policy);
});

helmTest.each([
  ["0.3.0", 1],
  ["0.2.0", 0],
])("an upgrade from %s that turns history off runs %d hooks to delete logs", async (version, jobs) => {
  const copy = mkdtempSync(join(tmpdir(), "chart-"));
  onTestFinished(() => rmSync(copy, { recursive: true }));
  cpSync(chart, copy, { recursive: true });
  // Without a cluster, Helm's lookup finds nothing.
  const installed = JSON.stringify({ metadata: { labels: { "app.kubernetes.io/version": version } } });
  const file = Bun.file(join(copy, "templates/sweeper-hooks.yaml"));
  await file.write((await file.text()).replace(/lookup .* }}/, `fromJson \`${installed}\` }}`));
  const objects = await renderChart(copy, { config: { history: { enabled: false } } }, "--is-upgrade");
  expect(ofKind(objects, "Job").filter(({ metadata }) => metadata.name.endsWith("-upgrade"))).toHaveLength(jobs);
});
