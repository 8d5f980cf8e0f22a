import { expect, test } from "bun:test";
import { closeSync, openSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { eventually } from "../../../harness/wait.ts";
import { ended, held, podWith, put, running, scratch, shortId, UID } from "../fake-node.ts";
import { killed, summary } from "../kernel/lines.ts";
import { cgroupfs } from "./layouts.ts";
import { OomNode } from "./oom-node.ts";

const files = scratch();
const A = shortId("a");
const inA = cgroupfs.container(UID, "a");
const onceInA = [{ [A]: { count: 1 } }];

function watchedNode({ version = "v2" as "v1" | "v2", kernelLog = false, refuses = false } = {}) {
  const node = new OomNode(files, version, kernelLog);
  node.cgroups.refuses = refuses;
  node.start("a");
  node.watcher.follow(podWith([running("a")]));
  return node;
}

const podFile = (node: OomNode) => join(node.tree.folder("memory", cgroupfs.pod(UID)), "memory.events");

/** Writes the pod's file in place, as the kernel does. Virtual time stands still, so no poll can find it. */
function notify(node: OomNode, kills: number) {
  const file = openSync(podFile(node), "r+");
  writeSync(file, `low 0\nhigh 0\nmax 31\noom 7\noom_kill ${kills}\n`);
  closeSync(file);
}

function killAndNotify(node: OomNode) {
  node.tree.set(inA, { kills: 1 });
  notify(node, 1);
}

/** Whether a kill that comes with no notification is found within one short poll. */
function isPolled(node: OomNode) {
  node.tree.set(inA, { kills: 1 });
  put(node.vmstat, "oom_kill 6\n");
  node.clock.advance(250);
  return node.told.length > 0;
}

test("a kill is told with no poll", async () => {
  const node = watchedNode();
  killAndNotify(node);
  await eventually(() => node.told.length);
  expect(node.told).toEqual(onceInA);
});

test("a watched node is polled only every 5 s, which finds a kill whose notification never came", () => {
  const node = watchedNode();
  expect(isPolled(node)).toBe(false);
  node.clock.advance(4750);
  expect(node.told).toEqual(onceInA);
});

test("v1 is polled", () => {
  expect(isPolled(watchedNode({ version: "v1" }))).toBe(true);
});

test("a pod whose watch is refused is polled", () => {
  expect(isPolled(watchedNode({ refuses: true }))).toBe(true);
});

test("a refused watch is asked for again, and the counters are read when it is granted", () => {
  const node = watchedNode({ refuses: true });
  const before = held().watches;
  node.cgroups.refuses = false;
  node.tree.set(inA, { kills: 1 });
  node.clock.advance(30_000);
  expect([held().watches - before, node.told]).toEqual([1, onceInA]);
});

test("a pod that keeps touching its limit loses its watch for a while, and is polled meanwhile", async () => {
  const node = watchedNode();
  const watches = held().watches;
  for (let round = 0; held().watches === watches && round < 5000; round++) {
    notify(node, 0);
    await Bun.sleep(2);
  }
  expect([held().watches, node.told]).toEqual([watches - 1, []]);
  expect(isPolled(node)).toBe(true);
  node.clock.advance(30_000);
  expect(held().watches).toBe(watches);
}, 60_000);

test("a pod whose file goes is polled", async () => {
  const node = watchedNode();
  const watches = held().watches;
  rmSync(podFile(node));
  await eventually(() => held().watches < watches && Bun.sleep(0).then(() => isPolled(node)));
  expect(node.told).toEqual(onceInA);
});

test.each([
  ["ends", (node) => node.watcher.follow(podWith([ended("a")], { phase: "Succeeded" }))],
  ["is dropped", (node) => node.watcher.drop(UID)],
  ["outlives the agent", (node) => node.watcher.stop()],
])("no watch and no timer is left when the pod %s", (_, end) => {
  const node = watchedNode();
  const watches = held().watches;
  end(node);
  expect([held().watches, node.clock.pending]).toEqual([watches - 1, 0]);
});

test("with the kernel log, a kill is told once, with its victim's name", async () => {
  const node = watchedNode({ kernelLog: true });
  killAndNotify(node);
  await Bun.sleep(50);
  node.kmsg?.log(summary(inA, inA), killed());
  await eventually(() => node.told.length);
  expect(node.told).toMatchObject([{ [A]: { count: 1, victim: "python" } }]);
});

function killInGroup(node: OomNode, folder: string, { group, localKills }) {
  const path = node.tree.folder("memory", inA + folder);
  put(join(path, "memory.oom.group"), `${group}\n`);
  put(join(path, "memory.events.local"), `oom_kill ${localKills}\n`);
  node.kill("a");
  node.clock.advance(250);
}

test.each([
  ["runc", ""],
  ["crun", "/container"],
])("under %s, a container that is killed whole is told of only once its status shows the end", (_, folder) => {
  const node = watchedNode({ refuses: true });
  killInGroup(node, folder, { group: 1, localKills: 1 });
  node.exit("a");
  node.clock.advance(1000);
  expect(node.told).toEqual([]);
  node.watcher.follow(podWith([ended("a", 137)], { phase: "Failed" }));
  expect(node.told).toEqual(onceInA);
});

test.each([
  ["is empty", (file) => put(file, "populated 0\n")],
  ["goes while it is read", (file) => rmSync(file)],
])("a kill in a container whose cgroup %s is told only once its status shows the end", (_, change) => {
  const node = watchedNode({ refuses: true });
  node.kill("a");
  change(join(node.tree.folder("memory", inA), "cgroup.events"));
  node.clock.advance(1000);
  expect(node.told).toEqual([]);
  node.watcher.follow(podWith([ended("a", 137)], { phase: "Failed" }));
  expect(node.told).toEqual(onceInA);
});

test.each([
  ["with singleProcessOOMKill", { group: 0, localKills: 1 }],
  ["in a cgroup that the workload made", { group: 1, localKills: 0 }],
])("a kill %s is told at once", (_, settings) => {
  const node = watchedNode({ refuses: true });
  killInGroup(node, "", settings);
  expect(node.told).toEqual(onceInA);
});
