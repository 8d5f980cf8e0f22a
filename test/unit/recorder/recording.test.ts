import { expect, test } from "bun:test";
import { KINDS, snapshotOf } from "../../../agent/engines/catalog.ts";
import { RunTracker } from "../../../agent/recorder/run-tracker.ts";
import { runPodOf } from "../../../agent/runs/run-pod.ts";
import { REACH_ANNOTATION } from "../../../proto/history.ts";
import { cause, event } from "../explain/objects.ts";
import { fakeClusters } from "./fake-cluster.ts";
import { job, step, task, usageEvent, workflow } from "./samples.ts";

const newCluster = fakeClusters();
const AIRFLOW = { engines: ["airflow"] };
const JOB = KINDS.find(({ name }) => name === "Job");
const OPEN = "history.stepwarden/open";

async function started(config = {}) {
  const c = newCluster();
  await c.startRecorder(config);
  return c;
}

test("a run is recorded within 10 s, with the pods that were deleted long before, and one that runs is not", async () => {
  const c = await started();
  job(c, "etl");
  job(c, "slow");
  step(c, "etl-a", "Job/etl");
  step(c, "etl-a", "Job/etl", 3);
  usageEvent(c, "etl-a", "Job/etl", 1.5);
  step(c, "etl-a", "Job/etl", 3, { deletionTimestamp: c.time() });
  c.remove("pods", "etl-a");
  for (const { metadata } of c.all("events")) c.remove("events", metadata.name);
  await c.pass(600);
  expect(c.records()).toEqual([]);
  job(c, "etl", "Failed");
  c.remove("jobs", "etl");
  await c.pass(4);
  const steps = [
    { exitCode: 3, pod: { node: "n1", state: "deleted" }, findings: [], usage: { pod: { cpuSeconds: 1.5 } } },
  ];
  expect(c.records()).toMatchObject([{ answer: { cause: cause("ContainerFailed", "exited 3"), steps } }]);
  expect(c.lines.filter(({ msg }) => msg === "run")).toMatchObject([
    {
      namespace: "ci",
      kind: "Job",
      name: "etl",
      verdict: "failed",
      failedSteps: 1,
      cpuSeconds: 1.5,
      record: c.records()[0].metadata.name,
    },
  ]);
});

test("it waits for a pod's last state and its usage, but not for ever", async () => {
  const c = await started();
  for (const name of ["late", "never"]) {
    job(c, name);
    step(c, `${name}-a`, `Job/${name}`);
    job(c, name, "Failed");
  }
  await c.pass(3);
  step(c, "late-a", "Job/late", 3);
  await c.pass(1);
  usageEvent(c, "late-a", "Job/late", 2);
  await c.pass(4);
  expect(c.counted()).toEqual(["late failed", "never failed"]);
  expect(c.records()[0].answer.steps).toMatchObject([{ exitCode: 3, usage: { pod: { cpuSeconds: 2 } } }]);
});

test("the Events of a pod that was deleted before it started still say what held it up", async () => {
  const c = await started();
  const startedAt = c.time();
  const spec = { activeDeadlineSeconds: 300 };
  workflow(c, "wf", "Running", startedAt, {}, { spec });
  c.put("events", event("Pod/wf-0", "FailedMount", 'secret "token" not found'));
  step(c, "wf-0", "Workflow/wf");
  await c.pass(300);
  c.remove("pods", "wf-0");
  workflow(
    c,
    "wf",
    "Failed",
    startedAt,
    { load: { phase: "Failed", message: "Step exceeded its deadline" } },
    { spec },
  );
  await c.pass(10);
  expect(c.records()[0].answer.cause).toMatchObject(cause("VolumeStuck", "", 'secret "token" not found'));
});

test.each([0.5, 60])(
  "each attempt of a retry that comes after %d s has its own record and its own pods",
  async (wait) => {
    const c = await started();
    const of = (n, uid) => ({ uid, annotations: { "workflows.argoproj.io/node-id": `wf-${n}` } });
    const first = c.time();
    workflow(c, "wf", "Running", first);
    step(c, "wf-0", "Workflow/wf", 0, of(0, "kept"));
    step(c, "wf-1", "Workflow/wf", 3, of(1, "first"));
    await c.pass(5);
    const fetched = { phase: "Succeeded", startedAt: first, finishedAt: first };
    workflow(c, "wf", "Failed", first, { fetch: fetched, load: { phase: "Failed" } });
    await c.pass(wait);
    const second = c.time();
    workflow(c, "wf", "Running", second, { fetch: fetched });
    step(c, "wf-1", "Workflow/wf", 3, { ...of(1, "first"), deletionTimestamp: second });
    c.remove("pods", "wf-1");
    step(c, "wf-1", "Workflow/wf", 4, of(1, "second"));
    await c.pass(5);
    workflow(c, "wf", "Failed", second, { fetch: fetched, load: { phase: "Failed" } });
    await c.pass(10);
    const podsOf = ({ answer }) => [...answer.steps, ...answer.history].map(({ pod, exitCode }) => [pod.uid, exitCode]);
    expect(c.records().map(podsOf)).toEqual([
      [
        ["first", 3],
        ["kept", undefined],
      ],
      [
        ["second", 4],
        ["kept", undefined],
      ],
    ]);
  },
);

test("a pod that a retry deletes is no part of the next attempt", async () => {
  const c = await started();
  step(c, "wf-old", "Workflow/wf", 3);
  workflow(c, "wf", "Failed", c.time());
  await c.pass(10);
  const second = c.time();
  workflow(c, "wf", "Running", second);
  step(c, "wf-old", "Workflow/wf", 3, { deletionTimestamp: second });
  c.remove("pods", "wf-old");
  await c.pass(1);
  workflow(c, "wf", "Succeeded", second);
  await c.pass(10);
  expect(c.records().map(({ answer }) => JSON.stringify(answer).includes("wf-old"))).toEqual([true, false]);
});

test("a run that is deleted before it ends is cancelled, unless its work was done or had failed", async () => {
  const c = await started();
  for (const [name, exitCode] of [["cut"], ["done", 0], ["broken", 3]]) {
    job(c, name);
    step(c, `${name}-a`, `Job/${name}`, exitCode);
    c.remove("jobs", name);
  }
  await c.pass(10);
  expect(c.records().map(({ spec }) => [spec.name, spec.class])).toEqual([
    ["cut", "cancelled"],
    ["broken", "step"],
  ]);
});

test("a lone pod is a run once it ends, and not when it is merely replaced", async () => {
  const c = await started();
  const labels = { "stepwarden/watch": "true" };
  for (const name of ["ends", "replaced"]) step(c, name, undefined, undefined, { labels });
  step(c, "unlabelled", undefined, 1);
  step(c, "ends", undefined, 1, { labels });
  step(c, "replaced", undefined, 143, { labels, deletionTimestamp: c.time() });
  c.remove("pods", "ends");
  c.remove("pods", "replaced");
  await c.pass(10);
  expect(c.counted()).toEqual(["ends failed"]);
});

test("a run takes its template from its schedule, or else from its name", async () => {
  const c = await started();
  c.put("cronjobs", { metadata: { name: "nightly", annotations: { "stepwarden/template": "etl" } } });
  job(c, "nightly-29000000", "Complete", 0, { ownerReferences: [{ kind: "CronJob", name: "nightly" }] });
  job(c, "load-x7k2p", "Complete", 0, { generateName: "load-" });
  await c.pass(10);
  expect(c.records().map(({ spec }) => [spec.template, spec.schedule, spec.aliases])).toEqual([
    ["etl", "nightly", ["nightly"]],
    ["load", undefined, undefined],
  ]);
});

test("it keeps to its namespaces", async () => {
  const c = await started({ namespaces: ["ci", "ci-old"], excludeNamespaces: ["*-old"] });
  for (const namespace of ["ci", "ci-old", "other"]) job(c, namespace, "Complete", 0, { namespace });
  await c.pass(10);
  expect(c.counted()).toEqual(["ci succeeded"]);
  expect(new Set(c.requests.flatMap(({ plural, namespace }) => (plural ? namespace : [])))).toEqual(
    new Set(["ci", "ci-old", "own"]),
  );
});

test("an engine that is missing costs no warning, and one that is installed later is watched", async () => {
  const c = newCluster();
  for (const plural of ["workflows", "taskruns"]) c.uninstalled.add(plural);
  await c.startRecorder();
  job(c, "etl", "Complete");
  await c.pass(60);
  c.uninstalled.delete("workflows");
  workflow(c, "wf", "Failed", c.time());
  await c.pass(20);
  expect(c.counted()).toEqual(["etl succeeded", "wf failed"]);
  expect(c.lines.filter(({ level }) => level !== "info")).toEqual([]);
  expect(c.coverage().gaps).toEqual([]);
});

test("an engine whose kind keeps failing soon delays no other, and its runs are found when it is back", async () => {
  const c = newCluster();
  c.refuse = ({ plural }) => (plural === "workflows" ? 500 : undefined);
  await c.startRecorder();
  workflow(c, "wf", "Failed", c.time());
  await c.pass(400);
  job(c, "etl", "Complete");
  await c.pass(10);
  expect(c.counted()).toEqual(["etl succeeded"]);
  c.refuse = () => undefined;
  await c.pass(60);
  expect(c.counted()).toEqual(["etl succeeded", "wf failed"]);
  expect(c.coverage().gaps).toHaveLength(1);
});

test("a malformed run, or one that a namespace refuses, holds up no other", async () => {
  const c = await started();
  c.refuse = ({ method, namespace }) => (method === "POST" && namespace === "full" ? 403 : undefined);
  for (let n = 0; n < 20; n++) job(c, `refused-${n}`, "Failed", 0, { namespace: "full" });
  c.put("jobs", { metadata: { name: "odd" }, status: { conditions: 7 } });
  job(c, "etl", "Complete");
  await c.pass(10);
  expect(c.counted()).toEqual(["etl succeeded"]);
  c.refuse = () => undefined;
  await c.pass(40);
  expect(c.counted()).toHaveLength(21);
});

test("a run whose namespace has gone is not tried again", async () => {
  const c = await started();
  c.goneNamespaces.add("gone");
  job(c, "etl", "Failed", 0, { namespace: "gone" });
  await c.pass(120);
  expect(c.requests.filter(({ method, plural }) => method === "POST" && plural === "runrecords")).toHaveLength(1);
});

test("history does not claim to be complete where a run's record was refused for good", async () => {
  const c = await started();
  job(c, "etl", "Complete");
  await c.pass(20);
  c.refuse = ({ method, plural }) => (method === "POST" && plural === "runrecords" ? 403 : undefined);
  const endedMs = c.clock.wall();
  job(c, "refused", "Failed");
  await c.pass(3700);
  const [{ metadata }] = c.all("templaterecords");
  expect(Date.parse(JSON.parse(metadata.annotations[REACH_ANNOTATION]).forgottenUntil)).toBeGreaterThan(endedMs);
});

test("a credential that a cause quotes is redacted", async () => {
  const c = await started();
  const message = `cannot push with ghp_${"a1".repeat(18)} as AKIA${"X7".repeat(8)}`;
  workflow(c, "wf", "Error", c.time(), { load: { phase: "Error", message } });
  await c.pass(10);
  expect(JSON.stringify([c.records(), c.lines])).not.toMatch(/ghp_|AKIA/);
  expect(JSON.stringify(c.records()[0].answer.cause)).toContain("cannot push with [redacted] as [redacted]");
});

test("no value of a parameter is stored or logged", async () => {
  const c = await started();
  const spec = {
    arguments: {
      parameters: [
        { name: "password", value: "hunter2" },
        { name: "mode", value: "failed" },
      ],
    },
  };
  const nodes = { "load(0:s3cr3t)": { phase: "Error", message: "cannot log in with hunter2" } };
  workflow(c, "wf", "Error", c.time(), nodes, { spec });
  await c.pass(10);
  expect(JSON.stringify([c.records(), c.lines])).not.toMatch(/hunter2|s3cr3t/);
  expect(c.records()[0]).toMatchObject({ spec: { step: "load(0)", verdict: "failed" } });
  expect(JSON.stringify(c.records()[0].answer.cause)).toContain("cannot log in with [hidden]");
});

test("a declared engine's run is in history after each step, and is counted once, when no more follow", async () => {
  const c = await started(AIRFLOW);
  const play = async (name, exitCode) => {
    task(c, name);
    await c.pass(900);
    task(c, name, exitCode);
    c.remove("pods", name);
    await c.pass(8);
    return c
      .records()
      .map(({ metadata, spec, answer }) => [metadata.labels[OPEN], spec.verdict, spec.reason, answer.steps.length]);
  };
  expect(await play("fetch", 0)).toEqual([["true", "succeeded", undefined, 1]]);
  expect(await play("load-1", 3)).toEqual([["true", "failed", "ContainerFailed", 2]]);
  await c.pass(300);
  expect(await play("load-2", 0)).toEqual([["true", "succeeded", undefined, 2]]);
  expect(c.counted()).toEqual([]);
  await c.pass(600);
  expect(c.counted()).toEqual(["etl/r1 succeeded"]);
  expect(c.records()).toMatchObject([{ metadata: { labels: { [OPEN]: "false" } }, spec: { template: "etl" } }]);
  expect(await play("load-3", 3)).toHaveLength(2);
});

test("a declared engine's pod that is deleted while it runs is no failure", async () => {
  const c = await started(AIRFLOW);
  task(c, "job");
  task(c, "job", 137, { deletionTimestamp: c.time() });
  await c.pass(20);
  c.remove("pods", "job");
  await c.pass(700);
  expect(c.records()).toEqual([]);
});

test("after a restart, a declared engine's run keeps its record and the steps that only that record has", async () => {
  const c = newCluster();
  const first = await c.startRecorder(AIRFLOW);
  task(c, "fetch", 3);
  c.remove("pods", "fetch");
  await c.pass(30);
  first.kill();
  const second = await c.startRecorder(AIRFLOW);
  task(c, "tidy", 0);
  await c.pass(620);
  second.kill();
  await c.startRecorder(AIRFLOW);
  await c.pass(700);
  expect(c.counted()).toEqual(["etl/r1 failed"]);
  expect(c.records()).toMatchObject([{ answer: { steps: [{ name: "fetch", exitCode: 3 }, { name: "tidy" }] } }]);
});

test("it forgets what is recorded, and what belongs to no run, but not what a run that goes on has", () => {
  const c = newCluster();
  const tracker = new RunTracker({ now: () => c.clock.wall(), isPast: () => false, onRetry() {} });
  for (const name of ["ends", "runs", "unknown"]) {
    if (name !== "unknown") tracker.noteObject(JOB, job(c, name), "changed");
    tracker.notePod(runPodOf(step(c, `${name}-a`, `Job/${name}`, 0), snapshotOf), "changed");
    tracker.noteEvent(c.put("events", event(`Pod/${name}-a`, "Pulled", "")), "changed", true);
  }
  tracker.noteObject(JOB, job(c, "ends", "Complete"), "changed");
  expect([...tracker.endings].map((ending) => tracker.seal(ending).length)).toEqual([2]);
  const sizes = [0, 30, 40].map((seconds) => {
    c.clock.advance(seconds * 1000);
    tracker.sweep();
    return tracker.pool.size;
  });
  expect(sizes).toEqual([4, 4, 2]);
});
