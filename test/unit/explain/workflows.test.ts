import { expect, test } from "bun:test";
import { brotliCompressSync, gzipSync, zstdCompressSync } from "node:zlib";
import { stuckLines } from "../../../agent/cli/view/stuck.ts";
import { Terminal } from "../../../agent/cli/view/terminal.ts";
import { ask, at, cause, event, exited, listStuck, meta, NOW_MS, pod, running, show } from "./objects.ts";

const node = (name, phase, more = {}) => ({
  id: `etl-${name}`,
  name: `etl.${name}`,
  displayName: name,
  templateName: "work",
  type: "Pod",
  phase,
  startedAt: at(0),
  ...more,
});
const failed = (name, code, second, more = {}) =>
  node(name, "Failed", { message: `main: Error (exit code ${code})`, finishedAt: at(second), ...more });
const byId = (nodes) => Object.fromEntries(nodes.map((each) => [each.id, each]));
const workflow = (phase, nodes, { name = "etl", spec = {}, ...status } = {}) => ({
  metadata: meta(name),
  spec,
  status: { phase, startedAt: at(0), nodes: nodes && byId(nodes), ...status },
});
const answerFor = (...args) => ask("etl", { workflows: [workflow(...args)] });

test("a failure reads from the verdict down to the fix", async () => {
  const nodes = [
    node("0", "Succeeded", { displayName: "extract" }),
    failed("1", 3, 30, { displayName: "load" }),
    failed("2", 143, 40, { displayName: "index" }),
  ];
  const objects = {
    workflows: [workflow("Failed", nodes, { spec: { shutdown: "Stop" }, finishedAt: at(45) })],
    pods: [pod(meta("etl-work-1", "Workflow/etl"), "Failed", { main: exited(3, 30) })],
    log: 'no such table\ntime="x" level=info msg="sub-process exited" argo=true\nError: exit status 3\n',
  };
  expect(await show("etl", objects)).toEqual([
    "Workflow ci/etl: failed 45s ago (took 45s)",
    `Cause   ContainerFailed: container "main" exited 3.`,
    "Step    load: failed 1m ago (pod etl-work-1 on n1)",
    "Log     | no such table",
    "Fix     Start with its log. If that says nothing, run its command by hand in the same image.",
    "",
    "Step    index: cut short 50s ago (pod etl-work-2; deleted)",
    "",
    "Done    1 step",
    "",
    "Note    Stopped: someone stopped the Workflow (shutdown: Stop).",
  ]);
});

test("a failure that a later task ran after is not the cause, unless it is the only one", async () => {
  const probe = failed("probe", 1, 10, { children: ["etl-next"] });
  expect(await answerFor("Failed", [probe, failed("next", 2, 20)])).toMatchObject({
    steps: [{ name: "next" }],
    history: [{ name: "probe" }],
  });
  expect(await answerFor("Failed", [probe, node("next", "Omitted"), failed("other", 2, 20)])).toMatchObject({
    cause: cause("ContainerFailed", "exited 1"),
  });
  expect(await answerFor("Failed", [probe, node("next", "Succeeded")])).toMatchObject({
    cause: cause("ContainerFailed", "exited 1"),
  });
});

test("the steps of a DAG that was retried are history", async () => {
  const attempt = (n) => node(`sub(${n})`, "Failed", { type: "DAG" });
  const retry = node("sub", "Failed", { type: "Retry", children: ["etl-sub(0)", "etl-sub(1)"] });
  const leaves = [failed("a", 1, 10, { boundaryID: "etl-sub(0)" }), failed("b", 2, 20, { boundaryID: "etl-sub(1)" })];
  expect(await answerFor("Failed", [retry, attempt(0), attempt(1), ...leaves])).toMatchObject({
    steps: [{ name: "b" }],
    history: [{ name: "a", excuse: "retried" }],
  });
});

test("a step that timed out before it could start is not told to take longer", async () => {
  const nodes = [node("1", "Failed", { message: "Step exceeded its deadline", finishedAt: at(60) })];
  const workflows = [workflow("Failed", nodes, { spec: { activeDeadlineSeconds: 60 }, finishedAt: at(61) })];
  const events = [event("Pod/etl-work-1", "FailedMount", 'secret "token" not found')];
  const text = (await show("etl", { workflows, events })).join("\n");
  expect(text).toMatch(/Cause +VolumeStuck: .*Secret "token" does not exist.*TimedOut/s);
  expect(text).not.toContain("raise");
  events.push(event("Pod/etl-work-1", "Pulled", "", 9, "Normal"));
  workflows[0].status.nodes["etl-1"].hostNodeName = "n1";
  expect((await ask("etl", { workflows, events })).cause).toMatchObject({
    details: [],
    fix: expect.stringContaining("raise"),
  });
});

test("a deadline that comes between two containers is the Workflow's, and a step's own shorter one is not", async () => {
  const nodes = [
    node("1", "Failed", {
      message: "Pod was active on the node longer than the specified deadline",
      finishedAt: at(10),
    }),
  ];
  const workflows = [workflow("Failed", nodes, { spec: { activeDeadlineSeconds: 60 }, finishedAt: at(70) })];
  const causeWith = async (activeDeadlineSeconds) => {
    const more = { spec: { activeDeadlineSeconds }, status: { reason: "DeadlineExceeded" } };
    return (await ask("etl", { workflows, pods: [pod(meta("etl-work-1", "Workflow/etl"), "Failed", {}, more)] })).cause;
  };
  expect(await causeWith(59)).toMatchObject(cause("TimedOut", "the Workflow reached"));
  expect(await causeWith(20)).toMatchObject(cause("TimedOut", "its pod reached its deadline of 20s"));
});

test("a step that ran and was itself refused something is not taken for a pod that could not be made", async () => {
  const message = 'Error (exit code 1): deployments.apps is forbidden: User "x" cannot create';
  expect((await answerFor("Failed", [failed("apply", 1, 9, { message })])).cause).toMatchObject(
    cause("ContainerFailed"),
  );
});

test.each([gzipSync, zstdCompressSync, brotliCompressSync])("compressed nodes are read: %#", async (compress) => {
  const compressedNodes = compress(JSON.stringify(byId([failed("load", 3, 9)]))).toString("base64");
  expect(await answerFor("Failed", undefined, { compressedNodes })).toMatchObject({
    steps: [{ name: "load", exitCode: 3 }],
    warnings: [],
  });
});

test.each([
  ["is not compressed", () => ({ compressedNodes: "AAAA" })],
  [
    "unpacks past the limit",
    () => ({ compressedNodes: zstdCompressSync(`${" ".repeat(65 * 2 ** 20)}{}`).toString("base64") }),
  ],
  ["has nodes of another shape", () => ({ nodes: { a: null } })],
])("a status that %s costs a warning, and the pods speak for it", async (_, status) => {
  const broken = workflow("Running");
  Object.assign(broken.status, status());
  const objects = { workflows: [broken], pods: [pod(meta("etl-1", "Workflow/etl"), "Failed", { main: exited(3) })] };
  const warnings = [expect.stringContaining("the status of ci/etl cannot be read")];
  expect(await ask("etl", objects)).toMatchObject({ cause: cause("ContainerFailed"), warnings });
  expect(await listStuck(objects)).toMatchObject({ warnings });
});

test("a run that nothing has moved for minutes is stuck on its controller, unless its steps are out of sight", async () => {
  const after = (second, more?) =>
    answerFor("Running", [node("a", "Succeeded", { finishedAt: at(second) })], { startedAt: at(-900), ...more });
  expect(await after(80)).toMatchObject({ verdict: "running" });
  expect(await after(-600)).toMatchObject({ verdict: "stuck", cause: cause("ControllerSilent") });
  expect(await after(-600, { offloadNodeStatusVersion: "1" })).toMatchObject({ verdict: "running" });
  expect(await answerFor(undefined)).toMatchObject({ verdict: "waiting", cause: cause("NotStarted") });
});

test("a running run opens with its active steps, their age and their progress", async () => {
  const nodes = [
    node("1", "Running", { displayName: "fit", progress: "3/8" }),
    node("2", "Pending", { displayName: "plot" }),
  ];
  const pods = [pod(meta("etl-work-1", "Workflow/etl"), "Running", { main: running })];
  expect(await show("etl", { workflows: [workflow("Running", nodes)], pods })).toEqual([
    "Workflow ci/etl: running for 1m30s",
    "Step    fit: running for 1m30s, 3/8 (pod etl-work-1 on n1)",
    "",
    "Also    Starting: its pod is yet to start.",
    "Step    plot: waiting for 1m30s",
  ]);
});

test("a daemon that runs does not hide that the run waits", async () => {
  const gate = node("gate", "Running", { type: "Suspend" });
  expect(await answerFor("Running", [gate, node("db", "Running", { daemoned: true })])).toMatchObject({
    verdict: "waiting",
  });
  expect(await answerFor("Running", [gate, node("db", "Running")])).toMatchObject({ verdict: "running" });
});

const MUTEX = "ci/Mutex/deploy";
const waiter = (name, holder) =>
  workflow("Pending", undefined, {
    name,
    message: `Waiting for ${MUTEX} lock. Lock status: 0/1`,
    synchronization: { mutex: { waiting: [{ mutex: MUTEX, holder }] } },
  });
const holder = workflow("Running", [node("a", "Running")], {
  name: "now",
  synchronization: { mutex: { holding: [{ mutex: MUTEX, holder: "ci/now" }] } },
});

test("a lock's holder is whoever holds it now, and else whoever the waiter last saw", async () => {
  expect((await ask("etl", { workflows: [waiter("etl", "ci/before"), holder] })).cause.summary).toContain('"ci/now"');
  expect((await ask("etl", { workflows: [waiter("etl", "other/before/node-1")] })).cause.summary).toContain(
    '"other/before"',
  );
});

test("the controller's own parallelism names the Workflows that run", async () => {
  const message = "Workflow processing has been postponed because too many workflows are already running";
  const answer = await ask("etl", { workflows: [workflow("Pending", undefined, { message }), holder] });
  expect(answer).toMatchObject({ verdict: "waiting", cause: cause("ParallelismLimit", "", "ci/now") });
});

test("stuck puts runs of one cause together, under it on a terminal and beside it in a pipe", async () => {
  const unseen = { metadata: meta("lost", undefined, { creationTimestamp: at(-510) }) };
  const paused = workflow("Running", undefined, { name: "paused", spec: { suspend: true } });
  const answer = await listStuck({ workflows: [waiter("a"), paused, holder, unseen, waiter("b"), workflow("Failed")] });
  expect(stuckLines(answer, new Terminal(100, false), NOW_MS)).toEqual([
    "ControllerSilent: no controller has taken it up.",
    "  stuck      10m  workflow/lost",
    "",
    'WaitingForLock: it waits for mutex "deploy", which is held by Workflow "ci/now".',
    "  waiting  1m30s  workflow/a",
    "  waiting  1m30s  workflow/b",
    "",
    "Suspended: the Workflow is suspended, so no further step starts.",
    "  waiting  1m30s  workflow/paused",
    "",
    "1 stuck and 3 waiting, of 5 unfinished runs.",
  ]);
  const piped = stuckLines(answer, new Terminal(Infinity, false), NOW_MS);
  expect(piped).toHaveLength(4);
  expect(piped[0]).toBe("stuck      10m  workflow/lost    ControllerSilent: no controller has taken it up.");
});

test.each([
  ["Failed", "failed"],
  ["Running", "running"],
  ["Succeeded", "succeeded"],
])(
  "a %s Workflow whose nodes cannot be read is %s, though the pods that are left succeeded",
  async (phase, verdict) => {
    const workflows = [workflow(phase, undefined, { compressedNodes: "AAAA" })];
    const pods = [pod(meta("etl-1", "Workflow/etl"), "Succeeded", { main: exited(0) })];
    expect(await ask("etl", { workflows, pods })).toMatchObject({ verdict, trouble: verdict === "failed" });
  },
);

test("a failure that the Workflow got over is not blamed for an error of the Workflow's own", async () => {
  const retry = node("a", "Succeeded", { type: "Retry", children: ["etl-a(0)", "etl-a(1)"] });
  const message = "workflow is longer than maximum allowed size";
  expect(
    await answerFor("Error", [retry, failed("a(0)", 1, 10), node("a(1)", "Succeeded")], { message }),
  ).toMatchObject({
    cause: cause("InvalidDefinition", "too large"),
    history: [{ name: "a", attempt: 1 }],
  });
  const tolerated = [failed("probe", 1, 10, { children: ["etl-next"] }), node("next", "Succeeded")];
  expect((await answerFor("Error", tolerated, { message })).cause).toMatchObject(cause("InvalidDefinition"));
  const relayed = await answerFor("Failed", tolerated, { message: "child 'etl-probe' failed" });
  expect(relayed.cause).toMatchObject(cause("ContainerFailed"));
});

test("a Workflow that argo retry has restarted waits for its lock, and its controller is given time", async () => {
  const done = node("a", "Succeeded", { finishedAt: at(-3600) });
  const retried = waiter("etl", "ci/now");
  Object.assign(retried.status, { phase: "Running", startedAt: at(-600), nodes: byId([done]) });
  expect(await ask("etl", { workflows: [retried, holder] })).toMatchObject({
    verdict: "waiting",
    cause: cause("WaitingForLock", '"ci/now"'),
  });
  const { message } = retried.status;
  expect(await answerFor("Running", [done], { startedAt: at(85), message })).toMatchObject({ verdict: "running" });
});

test.each([
  ['ImagePullBackOff: Back-off pulling image "app:1"', "stuck", "ImagePullFailed"],
  ['CreateContainerConfigError: secret "db" not found', "stuck", "ContainerNotStarted"],
  ["PodInitializing", "waiting", "Starting"],
])("where pods may not be read, Argo's %j is %s", async (message, verdict, reason) => {
  const workflows = [workflow("Running", [node("a", "Pending", { message })])];
  expect(await ask("etl", { workflows, pods: 403 })).toMatchObject({ verdict, cause: cause(reason, "", message) });
});

test("the advice to resume passes no approval by the way", async () => {
  const paused = await answerFor("Running", undefined, { spec: { suspend: true } });
  expect(paused.cause.fix).toContain("set spec.suspend to false");
  const gate = await answerFor("Running", [node("gate", "Running", { type: "Suspend" })]);
  expect(gate.cause.fix).toContain("argo resume with --node-field-selector");
});

const OVER_LIMIT = 'Usage of EmptyDir volume "work" exceeds the limit "10Mi".';

test.each([
  ["as it ended", "Succeeded", OVER_LIMIT, 25, "PodEvicted"],
  ["as it failed", "Failed", OVER_LIMIT, 25, "PodEvicted"],
  ["long before it ended", "Succeeded", OVER_LIMIT, -600, undefined],
  ["before it started", "Succeeded", "The node had condition: [DiskPressure].", 25, undefined],
])("a step whose pod is deleted, with an Event of an eviction %s", async (_, phase, message, second, reason) => {
  const { cause, trouble } = await ask("etl", {
    workflows: [workflow(phase, [node("1", phase, { startedAt: at(-900), finishedAt: at(30) })])],
    events: [event("Pod/etl-work-1", "Evicted", message, second)],
  });
  expect([cause?.reason, trouble]).toEqual([reason, !!reason]);
});
