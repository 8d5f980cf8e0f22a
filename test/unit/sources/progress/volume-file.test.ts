import { expect, test } from "bun:test";
import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, renameSync, symlinkSync, truncateSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseProgress } from "../../../../agent/node/sources/progress/parse.ts";
import { namesOf, readTail } from "../../../../agent/node/sources/volumes/volume-file.ts";
import { held, put, scratch, UID } from "../fake-node.ts";

const { folder } = scratch();
const names = namesOf(UID, { volume: "work", path: ["a", "b", "progress"] });
const depths = [...names.keys()];

function volume() {
  const pods = folder();
  const file = join(pods, ...names);
  mkdirSync(dirname(file), { recursive: true });
  const read = (onFolder?: Parameters<typeof readTail>[2]) => {
    const sight = readTail(pods, names, onFolder);
    return sight.kind === "file" ? parseProgress(sight).progress : sight.kind;
  };
  return { pods, file, read };
}

/** Replaces one name with a link to its like in a tree whose file says 9/9. */
function swapInLink(pods: string, depth: number) {
  const outside = folder();
  put(join(outside, ...names), "9/9");
  const way = names.slice(0, depth + 1);
  renameSync(join(pods, ...way), join(outside, "moved"));
  symlinkSync(join(outside, ...way), join(pods, ...way));
}

test.each(depths)("a link at depth %d is not followed, and nothing stays open", (depth) => {
  const { pods, file, read } = volume();
  put(file, "1/9");
  const before = held();
  expect(read()).toBe("1/9");
  swapInLink(pods, depth);
  expect(read()).toBe("symlink");
  expect(held()).toEqual(before);
});

test.each(depths)("a link swapped in at depth %d, at any moment of the walk, leads nowhere", (depth) => {
  for (const moment of depths) {
    const { pods, file, read } = volume();
    put(file, "1/9");
    const result = read((_handle, _next, reached) => reached === moment && swapInLink(pods, depth));
    expect(result).toBe(moment <= depth ? "symlink" : "1/9");
  }
});

test("the kubelet's own folder may be a link", () => {
  const { pods, file } = volume();
  put(file, "1/9");
  const link = join(folder(), "pods");
  symlinkSync(pods, link);
  expect(readTail(link, names).kind).toBe("file");
});

test.each([["..", "x"], ["../x"], [".", "y"], ["x".repeat(300)]])("the path %j is not looked up", (...path) => {
  const pods = folder();
  for (const file of ["x", "work/y"]) put(join(pods, ...names.slice(0, 3), file), "9/9");
  expect(readTail(pods, namesOf(UID, { volume: "work", path })).kind).toBe("missing");
});

test.each([
  ["FIFO", (file: string) => execFileSync("mkfifo", [file])],
  ["folder", mkdirSync],
])("a %s is not a file", (_name, make) => {
  const { file, read } = volume();
  expect(read()).toBe("missing");
  make(file);
  expect(read()).toBe("not-a-file");
});

test("nor is a device", () => {
  expect(readTail("/dev", ["zero"]).kind).toBe("not-a-file");
});

test("of a 20 GiB file, only the last 4 KiB are read", () => {
  const { pods, file, read } = volume();
  put(file, "1/9\n");
  truncateSync(file, 20 * 2 ** 30);
  appendFileSync(file, "\n7/9\r\n");
  expect(read()).toBe("7/9");
  expect(readTail(pods, names)).toHaveProperty("bytes.length", 4096);
});

test.each(["", "4"])("a long UTF-16 file is read, with %j at its end", (stray) => {
  const little = Buffer.from(`\ufeff${"1/9\r\n".repeat(2000)}3/9\r\n`, "utf16le");
  for (const content of [little, Buffer.from(little).swap16()]) {
    const { file, read } = volume();
    put(file, content);
    appendFileSync(file, stray);
    expect(read()).toBe("3/9");
  }
});
