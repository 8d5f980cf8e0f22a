import { describe, expect, test } from "bun:test";
import { eventually } from "../../../harness/wait.ts";
import { ended, OTHER_UID, podWith, put, running, scratch, shortId, UID, waiting } from "../fake-node.ts";
import { killed, RSS_BYTES, summary } from "../kernel/lines.ts";
import { cgroupfs } from "./layouts.ts";
import { OomNode } from "./oom-node.ts";

const files = scratch();
const A = shortId("a");
const B = shortId("b");

/** Containers `a` and `b` run, and are followed. */
function busyNode(version: "v1" | "v2", kernelLog = false) {
  const node = new OomNode(files, version, kernelLog);
  node.start("a", "b");
  node.watcher.follow(podWith([running("a"), running("b")]));
  return node;
}

describe.each(["v1", "v2"] as const)("cgroup %s", (version) => {
  test("each kill goes to its container at the next poll, once, and outlives the cgroup", () => {
    const node = busyNode(version);
    node.clock.advance(5000);
    expect(node.told).toEqual([]);
    for (const digit of ["a", "b", "a"]) {
      node.kill(digit);
      node.clock.advance(250);
    }
    node.exit("a", "b");
    node.watcher.follow(podWith([ended("a"), ended("b")], { phase: "Succeeded" }));
    const [one, two] = [{ count: 1 }, { count: 2 }];
    expect(node.told).toEqual([{ [A]: one }, { [A]: one, [B]: one }, { [A]: two, [B]: one }]);
  });

  test("no cgroup is read until the node's counter moves, and then twice", () => {
    const node = busyNode(version);
    node.tree.set(cgroupfs.container(UID, "a"), { kills: 1 });
    node.clock.advance(60_000);
    expect(node.told).toEqual([]);
    put(node.vmstat, "oom_kill 6\n");
    node.clock.advance(250);
    node.tree.set(cgroupfs.container(UID, "a"), { kills: 2 });
    node.clock.advance(250);
    expect(node.told).toEqual([{ [A]: { count: 1 } }, { [A]: { count: 2 } }]);
  });

  test("a kill from before the agent started is found; one that an earlier run counted is not told again", () => {
    const node = new OomNode(files, version);
    node.kill("a");
    node.kill("b");
    const known = { [A]: { count: 1, victim: "python" } };
    node.watcher.follow(podWith([running("a"), waiting("b")]), known);
    expect(node.told).toEqual([]);
    node.watcher.follow(podWith([running("a"), running("b")]), known);
    node.kill("a");
    node.clock.advance(250);
    expect(node.told).toEqual([
      { ...known, [B]: { count: 1 } },
      { [A]: { count: 2 }, [B]: { count: 1 } },
    ]);
  });

  test("a kill is kept for a container that the status shows only after it has gone", () => {
    const node = new OomNode(files, version);
    node.watcher.follow(podWith([waiting("a")], { phase: "Pending" }));
    node.kill("a");
    node.clock.advance(250);
    node.exit("a");
    node.watcher.follow(podWith([ended("a")], { phase: "Succeeded" }));
    expect(node.told).toEqual([{ [A]: { count: 1 } }]);
  });

  test("exit 137 with no kill is no OOM", () => {
    const node = busyNode(version);
    node.exit("a");
    node.watcher.follow(podWith([ended("a", 137), running("b")]));
    node.clock.advance(1000);
    expect(node.told).toEqual([]);
  });
});

test("no timer runs while no pod does", () => {
  const { clock, watcher } = new OomNode(files, "v2");
  expect(clock.pending).toBe(0);
  for (const uid of [UID, OTHER_UID]) watcher.follow(podWith([running("a")], { uid }));
  expect(clock.pending).toBe(1);
  watcher.follow(podWith([ended("a")], { phase: "Succeeded" }));
  expect(clock.pending).toBe(1);
  watcher.drop(OTHER_UID);
  expect(clock.pending).toBe(0);
});

test("with no counter for the node, the cgroups are polled and that is said", () => {
  const node = busyNode("v1");
  put(node.vmstat, "pgfault 1\n");
  node.clock.advance(1000);
  node.tree.set(cgroupfs.container(UID, "a"), { kills: 1 });
  node.clock.advance(1500);
  expect(node.told).toEqual([{ [A]: { count: 1 } }]);
  node.kill("a");
  node.clock.advance(1500);
  expect(node.problems).toEqual([expect.stringContaining("has no oom_kill counter"), undefined]);
});

describe("with the kernel log", () => {
  const inA = cgroupfs.container(UID, "a");
  const python = { victim: "python", rssBytes: RSS_BYTES, scope: "container" } as const;

  test.each([
    ["container", inA],
    ["pod", cgroupfs.pod(UID)],
    ["node", "/kubepods"],
    ["node", undefined],
  ] as const)("the scope is %s when the limit is that of %s", async (scope, limit) => {
    const node = busyNode("v2", true);
    node.kill("a");
    node.kmsg?.log(summary(inA, limit), killed());
    await eventually(() => node.told.length);
    node.clock.advance(1000);
    expect(node.told).toEqual([{ [A]: { count: 1, ...python, scope } }]);
  });

  test("a kill that the counter showed first is named, and not counted twice", async () => {
    const node = busyNode("v1", true);
    node.kill("a");
    node.clock.advance(250);
    node.kmsg?.log(summary(inA, inA), killed());
    await eventually(() => node.told.length === 2);
    expect(node.told).toEqual([{ [A]: { count: 1 } }, { [A]: { count: 1, ...python } }]);
  });

  test("a kill whose cgroup is gone, logged before its pod was followed, is still told", async () => {
    const node = new OomNode(files, "v1", true);
    const inOther = cgroupfs.container(OTHER_UID, "b");
    node.watcher.follow(podWith([running("b")], { uid: OTHER_UID }));
    node.kmsg?.log(summary(inA, inA), killed(), summary(inOther, inOther), killed());
    await eventually(() => node.told.length);
    node.watcher.follow(podWith([ended("a", 137)], { phase: "Failed" }));
    expect(node.told[1]).toEqual({ [A]: { count: 1, ...python } });
  });

  test("a kill inside a pod goes to that pod, whatever the cgroups inside it are named", async () => {
    const node = busyNode("v2", true);
    node.watcher.follow(podWith([running("c")], { uid: OTHER_UID }));
    node.kmsg?.log(summary(inA + cgroupfs.container(OTHER_UID, "c"), inA), killed());
    await eventually(() => node.told.length);
    expect(node.told).toEqual([{ [A]: { count: 1, ...python } }]);
  });

  test("a kill logged with no cgroup has the counters read at once", async () => {
    const node = busyNode("v1", true);
    node.kill("b");
    node.kmsg?.log(killed());
    await eventually(() => node.clock.advance(0) ?? node.told.length);
    expect(node.told).toEqual([{ [B]: { count: 1 } }]);
  });
});
