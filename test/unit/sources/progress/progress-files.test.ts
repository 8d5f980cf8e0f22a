import { describe, expect, test } from "bun:test";
import { appendFileSync, mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { cgroupfs } from "../cgroups/layouts.ts";
import { ended, held, put, scratch, UID } from "../fake-node.ts";
import { ProgressNode } from "./progress-node.ts";

const files = scratch();
const good = (progress: string) => ({ progress, fault: null });

describe("watching", () => {
  test("a change is told once, and then costs no read, watch or timer until it is asked for", async () => {
    const node = new ProgressNode(files).start();
    expect([node.changes, node.clock.pending]).toEqual([0, 0]);
    const armed = held();
    for (let done = 1; done <= 3; done++) await node.write(`${done}/10`);
    expect([node.changes, node.samples, node.clock.pending]).toEqual([1, [], 0]);
    expect(held().watches).toBe(armed.watches - 2);
    expect(node.read()).toEqual(good("3/10"));
    appendFileSync(node.file, "\n4/10");
    await node.settle();
    expect([node.changes, node.read()]).toEqual([2, good("4/10")]);
  });

  test("a value that was there first is picked up", () => {
    const node = new ProgressNode(files);
    put(node.file, "3/10");
    node.start();
    expect([node.changes, node.read()]).toEqual([1, good("3/10")]);
  });

  test("a rename into place is a change, and its temporary file is none", async () => {
    const node = new ProgressNode(files).start();
    for (const done of [1, 2]) {
      put(`${node.file}.tmp`, `${done}/10`);
      await node.settle();
      expect(node.changes).toBe(done - 1);
      renameSync(`${node.file}.tmp`, node.file);
      await node.settle();
      expect([node.changes, node.read()]).toEqual([done, good(`${done}/10`)]);
    }
  });

  test("the pod's folder, the volume and the folders in it may each come later", async () => {
    const node = new ProgressNode(files, ["a", "b", "progress"]);
    node.files.follow(node.pod);
    let path = join(node.kubeletDir, "pods");
    for (const name of dirname(node.file)
      .slice(path.length + 1)
      .split("/")) {
      path = join(path, name);
      mkdirSync(path);
      await node.settle();
    }
    expect(node.changes).toBe(0);
    await node.write("3/10");
    expect([node.changes, node.read()]).toEqual([1, good("3/10")]);
  });

  test("a folder that is replaced is watched anew", async () => {
    const node = new ProgressNode(files, ["a", "progress"]).start();
    await node.write("1/10");
    node.read();
    put(join(node.volume, "next/progress"), "2/10");
    renameSync(join(node.volume, "a"), join(node.volume, "old"));
    renameSync(join(node.volume, "next"), join(node.volume, "a"));
    await node.settle();
    expect([node.changes, node.read()]).toEqual([2, good("2/10")]);
    await node.write("3/10");
    expect(node.changes).toBe(3);
  });

  test("a volume that is busy with other files is polled until it is quiet", async () => {
    const node = new ProgressNode(files).start();
    for (let index = 0; index < 100; index++) put(join(node.volume, `other-${index}`), "");
    await node.settle();
    await node.write("3/10");
    expect(node.changes).toBe(0);
    node.clock.advance(250);
    expect([node.changes, node.read()]).toEqual([1, good("3/10")]);
    node.clock.advance(1000);
    expect([node.clock.pending, node.problems]).toEqual([0, []]);
    await node.write("4/10");
    expect(node.changes).toBe(2);
  });

  test("a file rewritten without end with one value cannot keep a reader busy", async () => {
    const node = new ProgressNode(files).start();
    for (let round = 0; round < 20; round++) {
      await node.write("3/10");
      node.read();
    }
    expect(node.changes).toBeLessThanOrEqual(12);
  });

  test("a pod that has ended, or is dropped, holds nothing", async () => {
    const node = new ProgressNode(files);
    await node.settle();
    const before = held();
    node.start();
    expect(held().descriptors).toBe(before.descriptors);
    expect(held().watches).toBeGreaterThan(before.watches);
    node.files.follow({ ...node.pod, phase: "Succeeded", containers: [ended("a")] });
    expect(held()).toEqual(before);
    node.start();
    await node.write("50");
    node.read();
    node.files.drop(UID);
    expect([held(), node.clock.pending]).toEqual([before, 0]);
  });

  test("the file may be moved by an annotation, or given up", () => {
    const node = new ProgressNode(files).start();
    put(join(node.volume, "other"), "3/10");
    node.files.follow({ ...node.pod, progressFile: { volume: "work", path: ["other"] } });
    expect(node.read()).toEqual(good("3/10"));
    node.files.follow({ ...node.pod, progressFile: undefined });
    expect(node.read()).toEqual({ fault: null });
  });
});

describe("the last value", () => {
  test("is read when a container's cgroup goes, before the volume does", async () => {
    const node = new ProgressNode(files).start();
    await node.write("9/10");
    put(node.file, "10/10");
    node.tree.remove(cgroupfs.container(UID, "a"));
    await node.settle();
    rmSync(node.volume, { recursive: true });
    node.read();
    expect(node.samples).toEqual([good("10/10"), { fault: null }]);
  });

  test("is read when the status changes, even before inotify tells of it", () => {
    const node = new ProgressNode(files).start();
    put(node.file, "10/10");
    node.files.follow({ ...node.pod, phase: "Succeeded", containers: [ended("a")] });
    expect([node.changes, node.samples]).toEqual([1, [good("10/10")]]);
  });

  test("is swept up where the cgroups cannot be watched", async () => {
    const node = new ProgressNode(files);
    node.tree.remove(cgroupfs.pod(UID));
    node.start();
    await node.write("9/10");
    node.clock.advance(1000);
    await node.write("10/10");
    node.clock.advance(250);
    expect([node.changes, node.samples]).toEqual([1, [good("9/10"), good("10/10")]]);
    node.read();
    expect(node.clock.pending).toBe(0);
  });

  test("follows a read that found the file just truncated", async () => {
    const node = new ProgressNode(files).start();
    await node.write("");
    expect(node.read()).toEqual({ fault: null });
    appendFileSync(node.file, "10/10");
    await node.settle();
    expect([node.changes, node.read()]).toEqual([2, good("10/10")]);
  });
});

describe("a fault", () => {
  const bare = { cause: "bare-number", fatalToArgo: false } as const;

  test("counts when a second read finds it, stands over an empty file, and goes with a good value", async () => {
    const node = new ProgressNode(files).start();
    await node.write("50\n");
    expect(node.read()).toEqual({ fault: null, doubtful: true, lineHash: expect.any(Number) });
    await node.write("51\n");
    node.clock.advance(200);
    expect(node.samples.at(-1)).toEqual({ fault: bare, lineHash: expect.any(Number) });
    await node.write("");
    expect(node.read()).toEqual({ fault: bare });
    await node.write("52/100");
    expect([node.read(), node.clock.pending]).toEqual([good("52/100"), 0]);
  });

  test("is not found in a line that is written in pieces, however often it is read", async () => {
    const node = new ProgressNode(files).start();
    for (const content of ["5", "50", "50/", "50/1", "50/10", "50/100\n"]) {
      await node.write(content);
      node.read();
      node.clock.advance(400);
      node.read();
    }
    node.clock.advance(5000);
    expect(node.samples.filter(({ fault }) => fault)).toEqual([]);
    expect(node.samples.at(-1)).toEqual(good("50/100"));
  });

  test.each([
    [true, { fatalToArgo: true }],
    [undefined, null],
  ] as const)("in a percentage depends on whether Argo reads the file: %p", async (readByArgo, fault) => {
    const node = new ProgressNode(files, ["progress"], readByArgo).start();
    await node.write("30%");
    expect(node.read()).toMatchObject(good("30/100"));
    node.clock.advance(1000);
    expect(node.samples.at(-1)).toEqual({ progress: "30/100", lineHash: expect.any(Number), fault });
  });

  test("in the path is named, and heals", async () => {
    const node = new ProgressNode(files, ["a", "progress"]).start();
    symlinkSync(node.kubeletDir, join(node.volume, "a"));
    await node.settle();
    node.read();
    node.clock.advance(200);
    expect(node.samples.at(-1)).toEqual({ fault: { cause: "symlink", fatalToArgo: false } });
    rmSync(join(node.volume, "a"));
    await node.write("3/10");
    expect([node.changes, node.read()]).toEqual([2, good("3/10")]);
  });
});
