import { expect, test } from "bun:test";
import { appendFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ended, OWNERS, podObject, runs } from "../rules/objects.ts";
import { Rig } from "../rules/rig.ts";
import { job, pod, running, working } from "../rules/snapshots.ts";
import { liveAgents } from "./live-agent.ts";

const liveAgent = liveAgents();
const FROM_LOG = { "stepwarden/progress-from": "log" };
const STALLS = { ...FROM_LOG, "stepwarden/stall-after": "30s" };
const FILE = { "stepwarden/progress-file": "/state/progress" };
const VOLUME = { volumeMounts: [{ name: "state", mountPath: "/state" }] };
const UID = "00000000-0000-0000-0000-00000000000a";

async function step(annotations, { config = {}, runtime = "containerd" } = {}) {
  const node = await liveAgent(undefined, config);
  const shape = { annotations, runtime, phase: "Running", spec: { volumes: [{ name: "state", emptyDir: {} }] } };
  const podWith = (main) => podObject({ ...shape, containers: [main] }, OWNERS.job("job-uid"), UID);
  const pod = podWith(runs("main", VOLUME));
  const write = (path, text, how = appendFileSync) => {
    mkdirSync(dirname(join(node.dir, path)), { recursive: true });
    how(join(node.dir, path), text);
  };
  const record = (text, tag = "F") =>
    write(`logs/ci_${pod.metadata.name}_${UID}/main/0.log`, `T stdout ${tag} ${text}\n`);
  const file = (text) => {
    write(`pods/${UID}/volumes/kubernetes.io~empty-dir/state/progress`, text, writeFileSync);
    node.readProgressFile(UID);
  };
  let cpuNs = 0;
  const burn = () => write(`cpuacct/kubepods/pod${UID}/cpuacct.usage`, `${++cpuNs}\n`, writeFileSync);
  mkdirSync(join(node.dir, `memory/kubepods/pod${UID}`), { recursive: true });
  burn();
  record("starting");
  await node.restart();
  await node.put(pod);
  await Bun.sleep(5);
  const pass = async (seconds, each = (_second) => {}) => {
    for (let second = 1; second <= seconds; second++) {
      each(second);
      await node.clock.advanceAsync(1000);
    }
  };
  return {
    ...{ node, record, file, burn, pass },
    end: () => node.put({ ...podWith(ended("main", 0, "Completed", VOLUME)) }),
    sent: () => node.calls.flatMap(({ body }) => body?.metadata?.annotations?.["stepwarden/progress"] ?? []),
    found: () => node.events("found").map((message) => message.replace(/\. .*/, "")),
  };
}

test("a log's counter is reported, its last value too, and none of its text leaves", async () => {
  const { node, record, pass, end, sent } = await step(FROM_LOG);
  await pass(12, (second) => record(`step ${second}/20 of customer hunter2`));
  record("step 20/20");
  await end();
  await pass(5);
  expect(sent()).toEqual(["5/20", "10/20", "20/20"]);
  const state = join(node.dir, "state");
  const journal = readdirSync(state, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const stored = journal.map(({ parentPath, name }) => readFileSync(join(parentPath, name), "latin1"));
  expect(JSON.stringify([node.calls, node.lines, stored])).not.toContain("hunter2");
});

const policies = [{ namespaces: ["ci"], progress: { fromLogs: true } }];

test.each([
  [{}, {}, false],
  [{}, { policies }, true],
  [{}, { progress: { fromLogs: true }, readKubeletDir: false }, true],
  [{ "stepwarden/progress-from": "file" }, { policies }, false],
  [FROM_LOG, { readPodLogs: false }, false],
])("with %j and %j a log is read: %p", async (annotations, config, isRead) => {
  const { record, pass, sent, found } = await step(annotations, { config });
  await pass(6, (second) => record(`step ${second}/20`));
  expect([sent(), found()]).toEqual([isRead ? ["5/20"] : [], []]);
});

test("a progress file wins, and then a talkative log hides no stall", async () => {
  const { record, file, pass, sent, found } = await step({ ...STALLS, ...FILE });
  await pass(6, (second) => record(`step ${second}/200`));
  file("1/3\n");
  await pass(70, (second) => record(`step ${6 + second}/200`));
  expect(sent()).toEqual(["5/200", "1/3"]);
  expect(found()).toEqual([expect.stringContaining("has stayed at 1/3")]);
});

test("a counter in whole lines stalls when the log says nothing new, and recovers", async () => {
  const { node, record, burn, pass, found } = await step(STALLS);
  await pass(5, (second) => record(`step ${second}/20`));
  await pass(90, (second) => record(`row ${second} is odd`));
  expect(found()).toEqual([]);
  await pass(45, () => {
    record("still here");
    burn();
  });
  expect(found()).toEqual([expect.stringContaining("has stayed at 5/20 for more than 30s")]);
  await node.restart();
  await Bun.sleep(5);
  await pass(20);
  expect(node.events("cleared")).toEqual([]);
  await pass(10, () => record("connected"));
  expect(node.events("cleared")).toHaveLength(1);
});

const BAR = [1, 2, 3, 4].map((done) => `\r  ${done}%|#| ${done}/100 [00:0${done}<01:00]`).join("");

test.each([
  ["before its first part", undefined],
  ["after one", BAR],
])("a bar that containerd holds back is no stall %s, until the pod stops running", async (_when, part) => {
  const { record, burn, pass, found } = await step(STALLS);
  if (part) record(part, "P");
  await pass(120, burn);
  expect(found()).toEqual([]);
  await pass(45);
  expect(found()).toEqual([expect.stringContaining(part ? "stayed at 4/100" : "log has shown nothing new")]);
});

test("CRI-O holds nothing back, so there the same silence is a stall", async () => {
  const { record, burn, pass, found } = await step(STALLS, { runtime: "cri-o" });
  record(BAR, "P");
  await pass(45, burn);
  expect(found()).toHaveLength(1);
});

test.each(["containerd", "cri-o"])("on %s, a stalled step that may be at work is not ended", async (runtime) => {
  const config = { rules: { ProgressStalled: { action: "end" } } };
  const { node, record, pass, found } = await step(STALLS, { config, runtime });
  await pass(5, (second) => record(`step ${second}/20`));
  await pass(90);
  expect(found()).toHaveLength(1);
  expect(node.events("refused").join()).toContain("it is not idle");
});

test.each([
  ["idle", 1],
  ["busy", 0],
])("a step whose log has stalled, and that is %s, is ended %d times", (activity, count) => {
  const rig = new Rig({ progress: { fromLogs: true }, rules: { ProgressStalled: { action: "end" } } });
  const stalled = pod("a", job(), working(running("main", "main", { id: "m" })), { stallAfterMs: 30_000 });
  rig.see(stalled, { progress: "5/20", progressLogAgeMs: 0, pace: { m: { activity } } });
  rig.wait(60_000).tell("a", { progressFault: null });
  expect([rig.wait(1000).history("a")[0], rig.acts.length]).toEqual(["found ProgressStalled", count]);
});

test("a bar that had finished when it was first seen is reported only if the step ends with it", async () => {
  const { record, pass, end, sent } = await step(FROM_LOG);
  record("Loading checkpoint shards: 100%|##| 2/2 [00:04<00:00]");
  await pass(60);
  expect(sent()).toEqual([]);
  await end();
  await pass(5);
  expect(sent()).toEqual(["2/2"]);
});

test("a log that may not be read is no stall", async () => {
  const { pass, found } = await step({ ...STALLS, ...FILE }, { config: { readPodLogs: false } });
  await pass(90);
  expect(found()).toEqual([]);
});

test("a file whose line changes is no stall, even if it cannot be read", async () => {
  const { file, pass, found } = await step({ ...FILE, "stepwarden/stall-after": "30s" });
  await pass(90, (second) => file(`at customer ${second}\n`));
  expect(found()).toEqual([expect.stringContaining("ProgressInvalid")]);
  await pass(45);
  expect(found()[1]).toContain("has not changed for more than 30s");
});

test.each([
  [{ "stepwarden/progress-from": "logs" }, {}, ["neither log nor file"]],
  [{ "stepwarden/stall-after": "1h" }, {}, ["no progress to watch"]],
  [{ "stepwarden/stall-after": "1h" }, { policies }, []],
])("%j with %j is %j", async (annotations, config, words) => {
  const { pass, found } = await step(annotations, { config });
  await pass(2);
  expect(found()).toEqual(words.map((part) => expect.stringContaining(part)));
});
