import { expect } from "bun:test";
import { hashText } from "../../../agent/base/label-value.ts";
import { RECORDER_LABEL } from "../../../proto/history.ts";
import { clusterTest, eventually, type Json, ref, type Scene } from "../../harness/index.ts";
import { listStepLogs } from "../../harness/step-logs.ts";
import { elsewhere, Release } from "./release.ts";

const HOLD = "stepwarden/hold";
const THEIRS = "example.com/theirs";

/** No agent will ever release it, since it is on no node that has one. */
async function heldPod(
  t: Scene,
  { finalizers = [HOLD], spec = { schedulerName: "none" } as object } = {},
  api = t.api,
) {
  return api.patch(await t.labelledPod({ spec }, api), { metadata: { finalizers } });
}

const finalizersOf = async (t: Scene, pod: Json) => (await t.api.get(pod)).metadata.finalizers;
const pathOf = ({ metadata }: Json) => `${metadata.namespace}/${metadata.name}`;

clusterTest("sweep releases what is overdue, --all the rest, and neither touches another finalizer", async (t) => {
  const sweep = async (...flags: string[]) => {
    const { code, stdout, stderr } = await t.cli(["sweep", "-n", t.namespace, "--json", ...flags]);
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    return JSON.parse(stdout);
  };
  const [overdue, shared, inGrace, running, foreign, outside] = await Promise.all([
    heldPod(t),
    heldPod(t, { finalizers: [THEIRS, HOLD] }),
    heldPod(t, elsewhere(t)),
    heldPod(t),
    heldPod(t, { finalizers: [THEIRS] }),
    heldPod(t, {}, await t.addNamespace()),
  ]);
  await Promise.all([overdue, shared, foreign, outside].map((pod) => t.api.delete(pod)));
  await t.api.delete(inGrace, { gracePeriodSeconds: 3600 });
  const due = [overdue, shared].map(pathOf).sort();

  expect(await sweep("--after=1h")).toEqual({ released: [], kept: 4, errors: [] });
  await eventually(async () => Bun.deepEquals((await sweep("--after=1s", "--dry-run")).released, due));
  expect(await finalizersOf(t, overdue)).toEqual([HOLD]);

  expect(await sweep("--after=1s")).toEqual({ released: due, kept: 2, errors: [] });
  expect(await t.api.find(overdue)).toBeUndefined();
  expect((await sweep("--all")).released).toEqual([inGrace, running].map(pathOf).sort());
  const left = await Promise.all([shared, running, foreign, outside].map((pod) => finalizersOf(t, pod)));
  expect(left).toEqual([[THEIRS], undefined, [THEIRS], [HOLD]]);
});

clusterTest("sweep says what it may not do, and goes on to the next namespace", async (t) => {
  const rules = [{ apiGroups: [""], resources: ["pods"], verbs: ["list", "patch"] }];
  const { account } = await t.prepareAgent({ deny: ["pods"] });
  await t.api.create({ ...ref("Role", "sweep"), rules });
  const subjects = [{ kind: "User", name: account.user }];
  await t.api.create({ ...ref("RoleBinding", "sweep"), roleRef: { kind: "Role", name: "sweep" }, subjects });
  const pod = await heldPod(t);
  const closed = (await t.addNamespace()).namespace;
  const flags = ["--all", `--namespace=${closed},${t.namespace}`, `--kubeconfig=${account.kubeconfig}`];
  expect(await t.cli(["sweep", ...flags])).toEqual({
    code: 1,
    stdout: `released ${pathOf(pod)}\nreleased 1 pod; 0 held and not yet overdue\n`,
    stderr: expect.stringContaining(`cannot list the pods of ${closed}: 403`),
  });
});

clusterTest("nothing stays held when a node is gone, the hold is switched off, or the chart is removed", async (t) => {
  const release = new Release(t);
  const noAgents = { nodeSelector: { absent: "true" } };
  await release.apply({ ...noAgents, config: { hold: { enabled: true, for: "1s" } } });
  const [lost, running] = await Promise.all([heldPod(t, elsewhere(t)), heldPod(t)]);
  // As Kubernetes does with the pods of a node that is gone.
  await t.api.delete(lost, { gracePeriodSeconds: 0 });
  const { deletionTimestamp } = (await t.api.get(lost)).metadata;
  await eventually(() => Date.now() > Date.parse(deletionTimestamp) + 2000);
  await t.node.run(["kubectl", "-n", t.namespace, "create", "job", "now", "--from=cronjob/stepwarden-sweeper"]);
  await t.api.waitFor(ref("Job", "now"), ({ status }) => status.succeeded);
  expect(await t.api.find(lost)).toBeUndefined();
  expect(await finalizersOf(t, running)).toEqual([HOLD]);

  await release.apply(noAgents);
  expect(await finalizersOf(t, running)).toBeUndefined();
  expect(await t.api.list("CronJob")).toEqual([]);

  const straggler = await heldPod(t);
  await release.uninstall();
  expect(await finalizersOf(t, straggler)).toBeUndefined();
  expect(await release.leftovers()).toEqual([]);
});

clusterTest("a release deletes its logs where it stops keeping history, and never another release's", async (t) => {
  const release = new Release(t);
  const other = await t.addNamespace();
  const nowhere = { nodeSelector: { absent: "true" } };
  const apply = (namespaces: string[], enabled = true) =>
    release.apply({ ...nowhere, recorder: nowhere, config: { namespaces, history: { enabled } } });
  const keep = (api, name: string, recorder = `${t.namespace}/stepwarden-recorder`) =>
    api.create({
      ...{ apiVersion: "history.stepwarden/v1", kind: "StepLog" },
      metadata: { name, labels: { [RECORDER_LABEL]: hashText(recorder) } },
      spec: {
        version: 1,
        node: "n",
        pod: "p",
        podUid: "u",
        container: "c",
        restarts: 0,
        ending: "failed",
        keptAt: "0",
        log: "",
      },
    });
  const left = async () =>
    (await Promise.all([t.api, other].map(listStepLogs))).flat().map(({ metadata }) => metadata.name);

  await apply([t.namespace, other.namespace]);
  await Promise.all([keep(t.api, "watched"), keep(other, "dropped"), keep(other, "theirs", "gpu/stepwarden-recorder")]);
  await apply([t.namespace]);
  expect(await left()).toEqual(["watched", "theirs"]);
  await apply([t.namespace], false);
  expect(await left()).toEqual(["theirs"]);
});
