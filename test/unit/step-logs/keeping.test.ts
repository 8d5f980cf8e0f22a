import { expect, test } from "bun:test";
import { appendFileSync, mkdirSync, readdirSync, readlinkSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { readStepLog } from "../../../agent/runs/kept-log.ts";
import { LOG_ROOM_ANNOTATION } from "../../../proto/history.ts";
import { ok, refusal } from "../live/fake-sinks.ts";
import { liveAgents } from "../live/live-agent.ts";
import { ended, OWNERS, podObject, runs, waits } from "../rules/objects.ts";

const startAgent = liveAgents();
const ON = { history: { logs: true } };
const DELETED = { deletionTimestamp: "2030-01-01T01:00:00Z", deletionGracePeriodSeconds: 30 };

/** The Lease and the StepLogs, which several agents can share. */
function fakeHistory(room = 100) {
  const history = {
    room,
    version: 1,
    renewTime: "2030-01-01T00:00:00Z",
    conflicts: 0,
    nodeMessage: "",
    logs: new Map(),
  };
  const answer = ({ verb, resource: { plural }, body, query }) => {
    if (plural === "nodes") return ok({ status: { conditions: [{ type: "Ready", message: history.nodeMessage }] } });
    if (plural === "steplogs") {
      if (history.logs.has(body.metadata.name)) return refusal(409);
      if (!query?.dryRun) history.logs.set(body.metadata.name, readStepLog(body));
      return ok();
    }
    if (plural !== "leases") return undefined;
    const metadata = {
      resourceVersion: `${history.version}`,
      annotations: { [LOG_ROOM_ANNOTATION]: `${history.room}` },
    };
    if (verb === "get") return ok({ metadata, spec: { renewTime: history.renewTime, leaseDurationSeconds: 600 } });
    if (history.conflicts-- > 0 || body.metadata.resourceVersion !== metadata.resourceVersion) return refusal(409);
    history.version += 1;
    history.room = Number(body.metadata.annotations[LOG_ROOM_ANNOTATION]);
    return ok();
  };
  return Object.assign(history, { answer, kept: () => [...history.logs.values()] });
}

async function startNode(config = ON, history = fakeHistory(), answer = history.answer) {
  const node = await startAgent(answer, config);
  const pathOf = (uid, container = "main", restarts = 0) =>
    join(node.dir, `logs/ci_pod-${uid}-1_${uid}/${container}/${restarts}.log`);
  const write = (text, uid = "a", container = "main", restarts = 0) => {
    const path = pathOf(uid, container, restarts);
    mkdirSync(dirname(path), { recursive: true });
    appendFileSync(path, `2030-01-01T00:00:00Z stdout F ${text}\n`);
  };
  const show = async (containers, more = {}, owner = OWNERS.job("job"), uid = "a") => {
    const pod = podObject({ containers, phase: "Running", ...more }, owner, uid);
    await node.put(pod);
    return pod;
  };
  return {
    ...{ ...node, history, pathOf, write, show },
    wipe: () => rmSync(join(node.dir, "logs"), { recursive: true }),
    pass: (seconds = 10) => node.clock.advanceAsync(seconds * 1000),
    async fail(uid, run = uid, text = `item ${uid}`) {
      write(text, uid);
      await show([ended("main", 1)], { phase: "Failed" }, OWNERS.job(run), uid);
    },
    logCalls: () => node.calls.filter(({ resource }) => /leases|steplogs/.test(resource.plural)),
    openLogs: () =>
      readdirSync("/proc/self/fd").filter((fd) => {
        try {
          return readlinkSync(`/proc/self/fd/${fd}`).startsWith(join(node.dir, "logs"));
        } catch {
          return false;
        }
      }),
  };
}

test("a log is kept although its file went before the status came, and a healthy step costs no call", async () => {
  for (const exitCode of [3, 0]) {
    const node = await startNode();
    node.write("working");
    await node.show([runs("main")]);
    await node.pass(1);
    node.write("done");
    node.wipe();
    await node.remove(await node.show([ended("main", exitCode)], { phase: exitCode ? "Failed" : "Succeeded" }));
    await node.pass();
    expect(node.history.kept()).toMatchObject(
      exitCode ? [{ ending: "failed", exitCode, lines: ["working", "done"] }] : [],
    );
    expect(node.logCalls().length > 0).toBe(exitCode > 0);
    expect(node.openLogs()).toEqual([]);
  }
});

const inCi = (logs) => ({ policies: [{ namespaces: ["c*"], history: { logs } }] });
test.each([
  [{}, undefined, 0],
  [{}, "true", 1],
  [ON, "false", 0],
  [ON, "flase", 0],
  [inCi(true), undefined, 1],
  [{ ...ON, ...inCi(false) }, undefined, 0],
  [inCi(false), "true", 1],
  [{ readPodLogs: false }, "true", 0],
  [{ history: { enabled: false } }, "true", 0],
])("with %j and the annotation %j, %d is kept", async (config, value, count) => {
  const node = await startNode(config);
  node.write("text");
  await node.show([ended("main", 1)], { annotations: { "stepwarden/keep-logs": value } });
  await node.pass();
  expect(node.history.kept()).toHaveLength(count);
});

const tekton = OWNERS.tekton("run");
test.each([
  ["a deleted pod that exits 0", [ended("main")], { metadata: DELETED }, { main: "deleted" }],
  ["an eviction", [ended("main")], { phase: "Failed", status: { reason: "Evicted" } }, { main: "evicted" }],
  [
    "a deadline",
    [ended("main", 137)],
    { phase: "Failed", status: { reason: "DeadlineExceeded" } },
    { main: "timed-out" },
  ],
  ["a sidecar that is stopped after the work", [ended("main"), ended("istio-proxy", 143)], {}, {}],
  ["a sidecar that dies during the work", [runs("main"), ended("istio-proxy", 1)], {}, { "istio-proxy": "failed" }],
  [
    "Tekton's skipped steps",
    [ended("step-a"), ended("step-b", 2), ended("step-c", 1)],
    {},
    { "step-b": "failed" },
    tekton,
  ],
  [
    "Argo's executor in a deleted pod",
    [ended("wait"), ended("main", 143)],
    { metadata: DELETED },
    { main: "deleted" },
    OWNERS.argo("run"),
  ],
])("%s", async (...[, containers, more, expected, owner]) => {
  const node = await startNode();
  for (const { name } of containers) node.write("text", "a", name);
  await node.show(
    containers.map(({ name }) => runs(name)),
    {},
    owner,
  );
  await node.pass(1);
  await node.show(containers, more, owner);
  await node.pass();
  expect(Object.fromEntries(node.history.kept().map(({ container, ending }) => [container, ending]))).toEqual(expected);
});

test("a pod that is deleted by force has its last words kept, even if no status showed it running", async () => {
  const node = await startNode();
  const pod = await node.show([waits("main")], { phase: "Pending" });
  node.write("working");
  await node.pass(2);
  await node.remove(pod);
  await node.pass(1);
  node.write("last words");
  node.wipe();
  await node.pass();
  expect(node.history.kept()).toMatchObject([{ ending: "deleted", lines: ["working", "last words"] }]);
  expect(node.openLogs()).toEqual([]);
});

test("each failed run of a container that restarts is kept once", async () => {
  const node = await startNode();
  const [spec, lastState] = [{ restartPolicy: "OnFailure" }, { terminated: { exitCode: 5 } }];
  node.write("first");
  await node.show([runs("main")], { spec });
  node.write("second", "a", "main", 1);
  await node.show([{ ...runs("main"), restartCount: 1, lastState }], { spec });
  await node.show([{ ...waits("main", "CrashLoopBackOff"), restartCount: 1, lastState }], { spec });
  node.write("third", "a", "main", 2);
  await node.show([{ ...ended("main"), restartCount: 2, lastState }], { spec, phase: "Succeeded" });
  await node.pass();
  expect(node.history.kept()).toMatchObject([
    { ending: "restarted", exitCode: 5, restarts: 0, lines: ["first"] },
    { ending: "restarted", exitCode: 5, restarts: 1, lines: ["second"] },
  ]);
});

test.each([
  [6, { lines: ["before", "after"] }],
  [0, { lines: ["before"], endLost: true }],
])("a log that is removed %d s after its rotation", async (seconds, expected) => {
  const node = await startNode();
  node.write("before");
  await node.show([runs("main")]);
  await node.pass(2);
  renameSync(node.pathOf("a"), `${node.pathOf("a")}.20300101-000000`);
  node.write("after");
  await node.pass(seconds);
  node.wipe();
  await node.show([ended("main", 1)]);
  await node.pass();
  expect(node.history.kept()).toMatchObject([expected]);
  expect(node.openLogs()).toEqual([]);
});

test("a link is not followed, and that is told", async () => {
  const node = await startNode();
  node.write("another pod's", "b");
  mkdirSync(dirname(node.pathOf("a")), { recursive: true });
  symlinkSync(node.pathOf("b"), node.pathOf("a"));
  await node.show([ended("main", 1)]);
  await node.pass();
  expect(node.history.kept()).toEqual([]);
  expect(node.agent().degraded.sentences.join()).toContain("ELOOP");
});

test("a fan-out of 1,000 over four nodes keeps three logs for each cause, and counts the rest", async () => {
  const history = fakeHistory();
  let repeats = 0;
  for (let n = 0; n < 4; n++) {
    const node = await startNode(ON, history);
    for (let item = 0; item < 250; item++)
      await node.fail(`${n}x${item}`, "run", n === 3 && item === 249 ? "OSError: disk" : undefined);
    await node.pass(30);
    expect(node.logCalls().length).toBeLessThan(8);
    repeats += (await node.agent().sinks.metrics.stepLogs.get()).values.find(
      ({ labels }) => labels.outcome === "repeat",
    ).value;
  }
  expect([history.logs.size, repeats, history.room]).toEqual([4, 996, 96]);
}, 60_000);

test("logs that come together share a claim, and a lost race is tried again", async () => {
  const node = await startNode();
  node.history.conflicts = 3;
  for (const uid of "abcdefgh") await node.fail(uid);
  await node.pass();
  expect([node.history.logs.size, node.history.room]).toEqual([8, 92]);
  expect(node.logCalls().filter(({ verb }) => verb === "patch")).toHaveLength(4);
});

test.each([
  ["no room", { room: 0 }],
  ["is down", { renewTime: "2029-12-31T23:49:00Z" }],
])('with "%s" from the recorder, logs wait until that ends', async (words, state) => {
  const node = await startNode(ON, Object.assign(fakeHistory(), state));
  for (const uid of "abc") await node.fail(uid);
  await node.pass(120);
  expect(node.history.logs.size).toBe(0);
  expect(node.agent().degraded.sentences.join()).toContain(words);
  Object.assign(node.history, { room: 2, renewTime: "2030-01-01T00:02:00Z" });
  await node.pass(60);
  expect([node.history.logs.size, node.history.room]).toEqual([2, 0]);
  node.history.room = 5;
  await node.pass(60);
  expect(node.history.logs.size).toBe(3);
  expect(node.agent().degraded.parts).not.toContain("logs");
});

test("a write whose answer is lost is stored once", async () => {
  const history = fakeHistory();
  let losses = 1;
  const node = await startNode(ON, history, (call) => {
    const reply = history.answer(call);
    return call.resource.plural === "steplogs" && !call.query && losses-- > 0 ? refusal(0) : reply;
  });
  await node.fail("a");
  await node.pass(60);
  expect(history.logs.size).toBe(1);
});

test("a restart of the agent does not bring back a log that was deleted", async () => {
  const node = await startNode();
  await node.fail("a");
  await node.pass();
  expect(node.history.logs.size).toBe(1);
  await node.restart(() => node.history.logs.clear());
  await node.pass();
  expect(node.history.logs.size).toBe(0);
});

test.each([
  ["node is shutting down", ["failed", "node-shutdown"]],
  ["kubelet is posting ready status", ["failed"]],
])("an agent that stops while its %s sends %j", async (nodeMessage, endings) => {
  const node = await startNode(ON, Object.assign(fakeHistory(), { nodeMessage }));
  node.write("working");
  await node.show([runs("main")]);
  await node.pass(1);
  await node.fail("b");
  void node.agent().drain();
  await node.pass(1);
  expect(node.history.kept().map(({ ending }) => ending)).toEqual(endings);
});
