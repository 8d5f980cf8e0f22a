import { expect, test } from "bun:test";
import { NoAnswerError, NotFoundError } from "../../../agent/base/errors.ts";
import { ClusterReader } from "../../../agent/cluster/cluster-reader.ts";
import { explain } from "../../../agent/cluster/explain.ts";
import { survey } from "../../../agent/cluster/stuck.ts";
import { readFromCluster } from "../../../agent/cluster/usage/from-cluster.ts";
import { withBuiltIn } from "../../../agent/engines/index.ts";
import { parseTarget } from "../../../agent/runs/target.ts";
import { podUsage } from "../advice/runs.ts";
import {
  ask,
  at,
  cause,
  clusterOf,
  DEFAULTS,
  event,
  exited,
  listStuck,
  meta,
  pod,
  running,
  show,
  waiting,
} from "../explain/objects.ts";
import { AIRFLOW_RUN_ID, AIRFLOW_RUN_LABEL, HOSTED_SAMPLES, ownerIn, SAMPLES } from "./samples.ts";

const RUN = `etl/${AIRFLOW_RUN_LABEL}`;
const BAD_IMAGE = waiting("InvalidImageName");

function stuckPod(sample, name = "p1") {
  const states = Object.fromEntries(Object.keys(sample.roles).map((container) => [container, BAD_IMAGE]));
  const more = ownerIn(sample);
  const job = more.ownerReferences?.find(({ kind }) => kind === "Job");
  const labels = { ...more.labels, ...(job && { "job-name": job.name }) };
  return pod(meta(name, undefined, { ...more, labels }), "Pending", states);
}

function task(name, phase, state, labels = {}, second = 0) {
  const more = { labels: { ...SAMPLES[1].labels, ...labels }, creationTimestamp: at(second) };
  return pod(meta(name, undefined, more), phase, { base: state });
}

/** One of the agent's Events about a pod that has been deleted. */
function trace(name, reason, annotations, second) {
  const all = { "stepwarden/pod": name, "stepwarden/pod-uid": name, ...annotations };
  const source = { component: "stepwarden" };
  return { ...event(`Pod/${name}`, reason, `${reason}: so.`, second), source, metadata: { annotations: all } };
}

const runOf = (step) => ({ engine: "airflow", name: RUN, step });
function used(name, step, more, second = 20) {
  const usage = podUsage();
  const containers = usage.containers.map((each) => ({ ...each, seconds: 5 }));
  const json = JSON.stringify({
    ...usage,
    containers,
    owner: undefined,
    template: "etl",
    step,
    run: runOf(step),
    ...more,
  });
  return trace(name, "StepUsage", { "stepwarden/usage": json }, second);
}
const found = (name, step, reason) =>
  trace(name, reason, { "stepwarden/kind": "found", "stepwarden/run": JSON.stringify(runOf(step)) }, 20);

const stepsOf = (steps) => steps.map(({ name, verdict, attempt }) => [name, verdict, attempt].join(" ").trim());

test.each(SAMPLES.map((sample) => [sample.engine, sample]))(
  "stuck lists a run of %s under a name that explain takes",
  async (engine, sample) => {
    const objects = { pods: [stuckPod(sample), stuckPod(sample, "p2")] };
    const [name, step] = sample.names;
    const expected = { kind: engine, name, verdict: "stuck", cause: cause("ImagePullFailed") };
    expect(await listStuck(objects)).toMatchObject({
      unfinished: 1,
      runs: [{ ...expected, step: step ?? "p1" }],
    });
    const answer = await ask(`${engine}/${name}`, objects);
    expect(answer).toMatchObject({ ...expected, deleted: false, notes: [cause("PodsOnly", engine)] });
    expect(stepsOf(answer.steps)).toEqual([`${step ?? "p1"} stuck`, `${step ?? "p2"} stuck`]);
  },
);

test.each(["etl", "airflow/etl", AIRFLOW_RUN_ID, AIRFLOW_RUN_LABEL, `Airflow/etl/${AIRFLOW_RUN_ID}`])(
  "%s names the run",
  async (text) => {
    expect(await ask(text, { pods: [task("p1", "Running", running)] })).toMatchObject({
      name: RUN,
      verdict: "running",
    });
  },
);

test("a name that fits several runs means the latest, and one that fits none is not found", async () => {
  const objects = { pods: [task("p1", "Failed", exited(1)), task("p2", "Running", running, { run_id: "later" }, 30)] };
  const warnings = [`that name also fits "airflow/${RUN}"`];
  expect(await ask("etl", objects)).toMatchObject({ name: "etl/later", verdict: "running", warnings });
  for (const text of ["et", "flyte/etl", "Other_Run"])
    await expect(ask(text, objects)).rejects.toBeInstanceOf(NotFoundError);
  await expect(ask("airflow/etl", { pods: 403 })).rejects.toBeInstanceOf(NoAnswerError);
  expect(() => parseTarget(["airlfow/etl"])).toThrow("did you mean airflow?");
});

test("a failure that was tried again is history, and one beside a pod of the same step is not", async () => {
  const first = task("p1", "Failed", exited(1));
  const retried = await ask("etl", { pods: [first, task("p2", "Succeeded", exited(0, 40), {}, 30)] });
  expect([retried.verdict, stepsOf(retried.history)]).toEqual(["succeeded", ["load failed 1"]]);
  const beside = await ask("etl", { pods: [first, task("p2", "Succeeded", exited(0, 40), {}, 2)] });
  expect([beside.verdict, stepsOf(beside.steps)]).toEqual(["failed", ["load failed", "load succeeded"]]);
});

test("a run whose pods are deleted is told from the agent's Events", async () => {
  const done = used("p1", "extract", { succeeded: true });
  expect(await ask("etl", { events: [done] })).toMatchObject({
    verdict: "succeeded",
    steps: [{ usage: { step: "extract" } }],
  });
  const exit = { container: "base", code: 3 };
  const crashed = await ask("etl", { events: [done, used("p2", "load", { succeeded: false, exit })] });
  expect(crashed).toMatchObject({ verdict: "failed", cause: cause("ContainerFailed", "exited 3") });
  const unstarted = await ask("etl", { events: [done, found("p2", "load", "ImagePullFailed")] });
  expect([unstarted.cause.reason, stepsOf(unstarted.steps)]).toEqual([
    "ImagePullFailed",
    ["load failed", "extract succeeded"],
  ]);
});

test("a pod that was deleted while it ran is not taken for a failure", async () => {
  const events = [used("p1", "build", { succeeded: false }), found("p1", "build", "CpuThrottled")];
  await expect(ask("etl", { events })).rejects.toThrow("only airflow knows the outcome of 1 pod");
  const answer = await ask("etl", { events: [...events, used("p2", "load", { succeeded: true })] });
  expect(answer).toMatchObject({ verdict: "succeeded", history: [], notes: [cause("PodsOnly", "outcome of 1 pod")] });
});

test("usage takes a run's name", async () => {
  const events = [used("p1", "extract", {}), used("p2", "load", { run: { ...runOf("load"), name: "etl/other" } })];
  const stepsIn = async (name) =>
    (await readFromCluster(clusterOf({ events }), name)).allTotals.map(({ step }) => step);
  for (const name of [AIRFLOW_RUN_ID, `airflow/${RUN}`]) expect(await stepsIn(name)).toEqual(["extract"]);
  expect([await stepsIn("airflow/etl"), await stepsIn("flyte/etl")]).toEqual([["extract", "load"], []]);
});

test("a Job that another engine made shows that engine's names, and is found by them", async () => {
  const sample = HOSTED_SAMPLES.find(({ engine }) => engine === "dagster");
  const objects = { pods: [stuckPod(sample)], jobs: [{ metadata: meta("step-0a1b2c"), status: { active: 1 } }] };
  const expected = { kind: "Job", name: "step-0a1b2c", partOf: "dagster/etl/c0de", verdict: "stuck" };
  expect((await listStuck(objects)).runs).toMatchObject([{ ...expected, step: "load_users" }]);
  for (const text of ["step-0a1b2c", "dagster/c0de"])
    expect(await ask(text, objects)).toMatchObject({ ...expected, steps: [{ name: "load_users" }] });
  expect((await show("c0de", objects))[0]).toContain("(part of dagster/etl/c0de)");

  const ownerReferences = meta("", "Job/another").ownerReferences;
  objects.pods.push(
    stuckPod({ ...sample, ownerReferences, labels: { ...sample.labels, "dagster/op": "clean" } }, "p2"),
  );
  const whole = await ask("dagster/c0de", objects);
  expect([whole.kind, stepsOf(whole.steps)]).toEqual(["dagster", ["load_users stuck", "clean stuck"]]);
});

test("an engine of the user's own is known once it is declared", async () => {
  const engines = withBuiltIn([{ name: "volcano", match: [{ job: "*" }], run: ["job"] }]);
  const plain = clusterOf({ pods: [stuckPod({ labels: { job: "mpi" }, roles: { main: "main" } })] });
  const told = new ClusterReader(plain.api, "ci", engines);
  expect([(await survey(plain, DEFAULTS)).runs, (await survey(told, DEFAULTS)).runs]).toMatchObject([
    [],
    [{ kind: "volcano", name: "mpi" }],
  ]);
  expect(await explain(told, parseTarget(["volcano/mpi"], engines), DEFAULTS)).toMatchObject({ verdict: "stuck" });
});

test("explain points out a list of main containers that does not fit", async () => {
  const notesOf = async (value) => {
    const more = { annotations: { "stepwarden/main-containers": value }, labels: { "stepwarden/watch": "true" } };
    return (await ask("pod/p1", { pods: [pod(meta("p1", undefined, more), "Running", { work: running })] })).notes;
  };
  expect([await notesOf("work"), await notesOf("wrok")]).toMatchObject([
    [],
    [cause("MainContainersInvalid", '"work"')],
  ]);
});
