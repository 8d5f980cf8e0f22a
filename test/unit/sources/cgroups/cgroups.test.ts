import { describe, expect, test } from "bun:test";
import { mkdirSync, rmSync } from "node:fs";
import { Cgroups } from "../../../../agent/node/sources/cgroups/cgroups.ts";
import { containersAround } from "../../../../agent/node/sources/cgroups/names.ts";
import { VirtualClock } from "../../virtual-clock.ts";
import { FakeTree, longId, OTHER_UID, scratch, shortId, UID } from "../fake-node.ts";
import { cgroupfs, layouts } from "./layouts.ts";

const { folder, defer } = scratch();

function node(version: "v1" | "v2") {
  const tree = new FakeTree(folder(), version);
  const clock = new VirtualClock();
  return { tree, clock, cgroups: new Cgroups(tree.dir, clock) };
}

describe.each(["v1", "v2"] as const)("cgroup %s", (version) => {
  test.each(Object.entries(layouts))("%s: a pod's processes and kills are its own", (_name, layout) => {
    const { tree, cgroups } = node(version);
    tree.set(layout.pod(UID), { pids: 2, kills: 3 });
    tree.set(layout.container(UID, "a"), { kills: 2 });
    tree.set(layout.container(UID, "b"));
    tree.set(layout.pod(OTHER_UID), { pids: 0 });
    expect(cgroups.layout).toBe(version);
    expect([cgroups.processes(UID), cgroups.processes(OTHER_UID)]).toEqual(["some", "none"]);
    const { pod, containers } = cgroups.oomKills(UID);
    expect(Object.fromEntries(containers)).toEqual({ [shortId("a")]: 2, [shortId("b")]: 0 });
    expect(pod).toBe(version === "v2" ? 3 : undefined);
    expect(cgroups.oomKills(OTHER_UID).containers.size).toBe(0);
  });

  test.each(Object.entries(layouts))("%s: a new pod's cgroup is noticed, and no other", async (_name, layout) => {
    const { tree, cgroups } = node(version);
    tree.set(layout.pod(OTHER_UID));
    const noticed = Promise.withResolvers();
    defer(cgroups.watchNewPods(noticed.resolve));
    tree.set(layout.container(OTHER_UID, "a"));
    tree.remove(layout.pod(OTHER_UID));
    tree.set(layout.pod(UID));
    expect(await noticed.promise).toBe(UID);
  });

  test("an empty slice is no proof of death when the runtime keeps the containers elsewhere", () => {
    const { tree, cgroups, clock } = node(version);
    const layout = layouts["mismatched drivers"];
    tree.set(layout.pod(UID), { pids: 0 });
    expect(cgroups.processes(UID)).toBe("none");
    tree.set(layout.container(UID, "a"));
    clock.advance(200);
    expect(cgroups.processes(UID)).toBe("some");
    expect(cgroups.watchContainers(UID, () => {})).toBeUndefined();
  });

  test("what cannot be read is unknown", () => {
    const { tree, cgroups, clock } = node(version);
    expect(cgroups.processes(UID)).toBe("unknown");
    clock.advance(200);
    for (const pids of ["", "max", "-1"]) {
      tree.set(cgroupfs.pod(UID), { pids });
      expect(cgroups.processes(UID)).toBe("unknown");
    }
    tree.set(cgroupfs.pod(UID), { pids: 0 });
    expect(cgroups.processes(UID)).toBe("none");
    rmSync(`${tree.folder("pids", cgroupfs.pod(UID))}/pids.current`);
    expect(cgroups.processes(UID)).toBe("unknown");
  });

  test("a tree too deep to search never says that a pod has no process", () => {
    const { tree, cgroups } = node(version);
    tree.set(cgroupfs.pod(UID), { pids: 0 });
    tree.set(cgroupfs.pod(OTHER_UID));
    mkdirSync(tree.folder("pids", "/deep".repeat(20)), { recursive: true });
    expect([cgroups.processes(UID), cgroups.processes(OTHER_UID)]).toEqual(["unknown", "some"]);
  });

  test("a cgroup that a workload names after another pod is not that pod's", () => {
    const { tree, cgroups } = node(version);
    tree.set(`${cgroupfs.container(OTHER_UID, "b")}${cgroupfs.pod(UID)}`, { pids: 0 });
    expect(cgroups.processes(UID)).toBe("unknown");
  });

  test("CRI-O's monitor is not the container", () => {
    const { tree, cgroups } = node(version);
    tree.set(`${layouts["systemd, CRI-O"].pod(UID)}/crio-conmon-${longId("a")}.scope`, { kills: 1 });
    expect(cgroups.oomKills(UID).containers.size).toBe(0);
  });

  test("one search serves a burst of questions, and a later one finds new pods", () => {
    const { tree, cgroups, clock } = node(version);
    expect(cgroups.processes(UID)).toBe("unknown");
    tree.set(`/second-cluster${cgroupfs.pod(UID)}`);
    expect(cgroups.processes(UID)).toBe("unknown");
    clock.advance(200);
    expect(cgroups.processes(UID)).toBe("some");
  });
});

test("a folder that is no cgroup tree knows nothing", () => {
  const cgroups = new Cgroups(folder());
  expect([cgroups.layout, cgroups.processes(UID)]).toEqual([undefined, "unknown"]);
  expect(cgroups.oomKills(UID).containers.size).toBe(0);
});

test.each(Object.entries(layouts))("%s: a path names its container, also from a cgroup inside it", (_name, layout) => {
  const owner = [{ uid: UID, containerId: shortId("a") }];
  expect(containersAround(layout.container(UID, "a"))).toEqual(owner);
  expect(containersAround(`${layout.container(UID, "a")}/container`)).toEqual(owner);
  expect(containersAround(layout.pod(UID))).toEqual([]);
});
