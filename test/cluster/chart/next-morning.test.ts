import { expect } from "bun:test";
import { HISTORY_API_VERSION } from "../../../proto/history.ts";
import { cause, Explainer } from "../../harness/explainer.ts";
import { clusterTest, container, eventually, nodeName, ref } from "../../harness/index.ts";
import { listRecords, recordOf } from "../../harness/recorder.ts";
import { podTemplate } from "../../harness/workloads/pod.ts";
import { Release } from "./release.ts";

const TEMPLATE_RECORD = { apiVersion: HISTORY_API_VERSION, kind: "TemplateRecord" };
const AT_ONCE = { ttlSecondsAfterFinished: 0 };

async function forgetEvents(t) {
  await t.api.request("DELETE", t.api.path(ref("Event")));
}

clusterTest("with only `view`, and nothing left of the runs, an owner learns what happened", async (t) => {
  const release = new Release(t);
  await release.apply({ config: { history: {} } });
  const subjects = [{ kind: "User", name: "owner" }];
  await t.api.create({ ...ref("RoleBinding", "view"), roleRef: { kind: "ClusterRole", name: "view" }, subjects });
  await Promise.all([release.recorder(), release.agent()]);
  const admin = new Explainer(t.node, t.namespace);
  const owner = (...args) => admin.run(...args, "--as=owner");
  const json = async (...args) => JSON.parse((await owner(...args, "--json")).stdout);

  // A job that is started from a schedule by hand saves waiting for its minute.
  const template = podTemplate({ containers: [container("main", "sleep 2; exit 3")] }, {});
  const jobTemplate = { spec: { backoffLimit: 0, ...AT_ONCE, template } };
  await t.api.create({ ...ref("CronJob", "nightly"), spec: { schedule: "0 0 30 2 *", jobTemplate } });
  await t.node.run(["kubectl", "-n", t.namespace, "create", "job", "nightly-1", "--from=cronjob/nightly"]);
  const fine = await t.job({ name: "export", script: "sleep 3", job: AT_ONCE });
  // Only its log shows why it fails, and no log is kept.
  const locked = { securityContext: { readOnlyRootFilesystem: true } };
  await t.job({ name: "unpack", script: "sleep 2; touch /tmp/s3cr3t", main: locked, job: AT_ONCE });
  await Promise.all([...["nightly-1", "export", "unpack"].map((name) => recordOf(t.api, name)), t.api.waitGone(fine)]);
  await eventually(async () => (await t.api.list(TEMPLATE_RECORD)).length === 3, { what: "all templates' totals" });
  await eventually(async () => (await t.api.list("Pod", { labelSelector: "job-name" })).length === 0);
  await forgetEvents(t);

  const failure = { verdict: "failed", cause: cause("ContainerFailed", "exited 3"), recorded: expect.any(String) };
  expect(await json("explain", "nightly-1")).toMatchObject({ ...failure, steps: [{ pod: { node: nodeName } }] });
  expect(await owner("explain", "nightly", "--exit-code")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^CronJob \S+: failed .*its latest run, Job nightly-1.*from history/),
  });
  const { runs, history } = await json("runs");
  expect(runs.map(({ name, template, verdict, reason }) => [name, template, verdict, reason]).sort()).toEqual([
    ["export", "export", "succeeded", undefined],
    ["nightly-1", "nightly", "failed", "ContainerFailed"],
    ["unpack", "unpack", "failed", "ReadOnlyFilesystem"],
  ]);
  const unpack = await json("explain", "unpack");
  expect(unpack.cause).toMatchObject(cause("ReadOnlyFilesystem", "to /tmp"));
  expect(JSON.stringify(unpack)).not.toContain("s3cr3t");
  expect(history).toEqual({ since: expect.any(String), gaps: [] });
  expect((await owner("runs", "nightly", "--failed", "--since=1h", "--no-headers")).stdout).toMatch(
    /^job\/nightly-1 +failed .*exited 3\.\n$/,
  );
  expect((await json("usage", "export")).steps).toMatchObject([{ template: "export", runs: 1 }]);
  expect((await admin.run("timeline", "nightly-1", `--agent-namespace=${t.namespace}`)).stdout).toContain("exited 3");
  const table = await t.node.run(["kubectl", "--as=owner", "-n", t.namespace, "get", "templaterecords"]);
  expect(table).toMatch(/^nightly-\w+ +nightly +1 +1 /m);

  // The schedule now tells of a later run, of which there is no record.
  const status = JSON.stringify({ status: { lastScheduleTime: new Date().toISOString() } });
  await t.node.run(["kubectl", "-n", t.namespace, "patch", "cronjob/nightly", "--subresource=status", "-p", status]);
  expect(await owner("explain", "nightly", "--exit-code")).toMatchObject({
    code: 4,
    stderr: expect.stringContaining("so it may have failed"),
  });
});

clusterTest("history stays within its size, as the API server holds it", async (t) => {
  const release = new Release(t);
  await release.apply({ config: { history: { maxSize: "1Mi" } } });
  await release.recorder();
  const end = async (name, phase) => {
    const time = new Date().toISOString();
    const message = crypto.getRandomValues(Buffer.alloc(280)).toString("hex");
    const status = { phase, startedAt: time, finishedAt: time, message };
    const metadata = { name, annotations: { "stepwarden/template": name.replace(/-\d+$/, "") } };
    await t.api.delete(await t.api.create({ kind: "Workflow", metadata, spec: {}, status }));
  };
  await end("rare-0", "Failed");
  for (let n = 0; n < 450; n++) await end(`busy-${n}`, n % 3 ? "Succeeded" : "Failed");
  const count = async () => (await t.api.list(TEMPLATE_RECORD)).reduce((sum, { spec }) => sum + spec.runs, 0);
  await eventually(async () => (await count()) === 451, { what: "every run to be counted" });

  const records = await listRecords(t.api);
  const stored = [...records.map(({ answer: _, ...record }) => record), ...(await t.api.list(TEMPLATE_RECORD))];
  expect(JSON.stringify(stored).length).toBeWithin(0.5 * 2 ** 20, 2 ** 20);
  expect(records.length).toBeLessThan(451);
  expect(records.filter(({ spec }) => spec.verdict === "failed")).toHaveLength(151);
});
