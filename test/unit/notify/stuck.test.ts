import { expect, test } from "bun:test";
import { CAPTURED_RUNS } from "../../harness/capture.ts";
import { captured } from "../explain/captured.ts";
import { listStuck, meta, pod, running, waiting } from "../explain/objects.ts";
import { fakeClusters } from "../recorder/fake-cluster.ts";
import { job, step } from "../recorder/samples.ts";
import { ended, HOOK, notifiedClusters, unpullable } from "./scene.ts";

const newScene = notifiedClusters();
const newCluster = fakeClusters();
const stuckIn = (text) => text.match(/(?<=runs_stuck)\S+ [1-9]\d*/g) ?? [];
const reported = (name, reason) => {
  const report = {
    version: 1,
    uid: name,
    pod: name,
    node: "n1",
    time: "2030-01-01T00:00:00Z",
    findings: [{ reason, message: "m" }],
  };
  return { annotations: { "stepwarden/finding": JSON.stringify(report) } };
};

test("a stuck run is sent once, when its cause has lasted for its rule's wait, and recovers when it succeeds", async () => {
  const { c, told } = await newScene();
  unpullable(c, "typo-1");
  unpullable(c, "blip-1");
  await c.pass(100);
  step(c, "blip-1-pod", "Job/blip-1");
  await c.pass(19);
  expect(told()).toEqual([]);
  await c.pass(8);
  expect(c.posts).toMatchObject([
    { event: "stuck", name: "typo-1", step: "typo-1", cause: { reason: "ImagePullFailed" } },
  ]);
  await c.pass(2400);
  ended(c, "typo-1", 0);
  await c.pass(10);
  expect(told()).toEqual(["stuck typo-1", "recovered typo-1"]);
});

test("a policy's wait applies, and a rule that is off sends nothing", async () => {
  for (const [rule, expected] of [
    [{ after: "5s" }, ["stuck typo-1"]],
    [{ action: "off" }, []],
    [{ action: "fail", after: "5s" }, []],
  ]) {
    const { c, told } = await newScene({ policies: [{ namespaces: ["ci"], rules: { ImagePullFailed: rule } }] });
    unpullable(c, "typo-1");
    await c.pass(rule.action === "off" ? 200 : 15);
    expect(told()).toEqual(expected);
  }
});

test("a step that is idle, waits for room or is suspended is not stuck, and one whose progress has stalled is", async () => {
  const { c, told } = await newScene();
  for (const name of ["idle", "stalled", "queued"]) job(c, name);
  step(c, "idle-pod", "Job/idle", undefined, reported("idle-pod", "StepIdle"));
  step(c, "stalled-pod", "Job/stalled", undefined, reported("stalled-pod", "ProgressStalled"));
  const message =
    "0/1 nodes are available: 1 Insufficient cpu. preemption: 0/1 nodes are available: 1 No preemption victims found.";
  const conditions = [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message }];
  c.put(
    "pods",
    pod(meta("queued-pod", "Job/queued"), "Pending", {}, { spec: { nodeName: undefined }, status: { conditions } }),
  );
  c.put("jobs", { metadata: meta("paused"), spec: { suspend: true, template: {} }, status: {} });
  await c.pass(15);
  expect(told()).toEqual(["stuck stalled"]);
  await c.pass(1800);
  expect(told()).toEqual(["stuck stalled"]);
});

test("time alone makes a run stuck, and a crash loop stays one between its crashes", async () => {
  const { c, told } = await newScene();
  c.put("workflows", { metadata: meta("ignored", undefined, { creationTimestamp: c.time() }), spec: {} });
  job(c, "loop");
  for (let crash = 0; crash < 22; crash++) {
    for (const [state, seconds] of [
      [waiting("CrashLoopBackOff"), 15],
      [running, 4],
    ]) {
      const object = pod(
        meta("loop-pod", "Job/loop"),
        "Running",
        { main: state },
        { spec: { restartPolicy: "OnFailure" } },
      );
      Object.assign(object.status.containerStatuses[0], {
        lastState: { terminated: { exitCode: 1 } },
        restartCount: crash,
      });
      c.put("pods", object);
      await c.pass(seconds);
    }
  }
  expect(told()).toEqual(["stuck loop"]);
  await c.pass(15);
  expect(c.posts[1]).toMatchObject({ name: "ignored", cause: { reason: "ControllerSilent" } });
});

test("a schedule that misses its starts is stuck, and one that is blocked by a stuck run is not", async () => {
  const { c, told } = await newScene();
  const schedule = (name, spec, status) =>
    c.put("cronjobs", { metadata: meta(name), spec: { schedule: "* * * * *", ...spec }, status });
  schedule("missed", {}, {});
  schedule("yearly", { schedule: "0 0 1 6 *" }, {});
  schedule("blocked", { concurrencyPolicy: "Forbid" }, { active: [{ name: "typo-1" }], lastScheduleTime: c.time(-5) });
  const { ownerReferences } = meta("typo-1", "CronJob/blocked");
  const run = unpullable(c, "typo-1");
  c.put("jobs", { ...run, metadata: { ...run.metadata, ownerReferences } });
  await c.pass(600);
  expect(told()).toEqual(["stuck typo-1", "stuck missed"]);
});

test("with no route the gauge counts stuck runs, across a restart, and asks the server for nothing", async () => {
  const { c, recorder, start, metrics } = await newScene({ notify: [] });
  for (let n = 0; n < 300; n++) unpullable(c, `typo-${n}`);
  await c.pass(100);
  expect(stuckIn(await metrics())).toEqual([]);
  await c.pass(30);
  expect(stuckIn(await metrics())).toEqual(['{reason="ImagePullFailed"} 300']);
  expect(c.requests.filter(({ namespace, name }) => name && namespace !== "own")).toEqual([]);
  recorder.stop();
  await start("b");
  c.remove("jobs", "typo-0");
  await c.pass(15);
  expect(stuckIn(await metrics())).toEqual(['{reason="ImagePullFailed"} 299']);
  expect(c.all("leases").map(({ metadata }) => metadata.name)).not.toContain("recorder-notify");
});

test("of the real runs, those that `stuck` calls stuck are sent, for the same reason, and no others", async () => {
  const [sent, listed] = [{}, {}];
  for (const path of new Bun.Glob("*/*.json").scanSync(CAPTURED_RUNS)) {
    const { logs: _, nowMs, ...objects } = await captured(path.replace(".json", ""));
    const { runs, unfinished } = await listStuck({ ...objects, nowMs: nowMs + 5000 });
    if (unfinished === 0) continue;
    const c = newCluster(nowMs);
    for (const [plural, all] of Object.entries(objects)) for (const object of all) c.put(plural, object);
    await c.startRecorder({ notify: [HOOK] });
    await c.pass(270);
    const later = await listStuck({ ...objects, nowMs: nowMs + 270_000 });
    const name = ({ name, cause }) => `${name} ${cause.reason}`;
    const isTold = ({ verdict, cause }) => verdict === "stuck" && cause.class !== "cancelled";
    const early = runs.filter(isTold).map(name);
    const late = later.runs.filter(isTold).map(name);
    const all = c.posts.flatMap(
      (post) => post.groups?.flatMap(({ examples, cause }) => examples.map((name) => ({ name, cause }))) ?? post,
    );
    // A run that gets stuck meanwhile may or may not have lasted its wait.
    sent[path] = all
      .map(name)
      .filter((each) => early.includes(each) || !late.includes(each))
      .sort();
    listed[path] = early.sort();
  }
  expect(Object.values(listed).flat().length).toBeGreaterThan(5);
  expect(sent).toEqual(listed);
});
