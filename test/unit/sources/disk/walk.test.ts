import { expect, onTestFinished, test } from "bun:test";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { DEEPEST, Walk } from "../../../../agent/node/sources/disk/walk.ts";

const MI = 2 ** 20;
const write = (path, bytes) => fs.writeFileSync(path, Buffer.alloc(bytes, 1));
const descriptors = () => fs.readdirSync("/proc/self/fd").length;

function folders() {
  const top = fs.mkdtempSync(`${tmpdir()}/walk-`);
  onTestFinished(() => fs.rmSync(top, { recursive: true }));
  const [root, volume, outside] = [`${top}/root`, `${top}/root/v`, `${top}/outside`];
  for (const path of [volume, outside]) fs.mkdirSync(path, { recursive: true });
  write(`${outside}/secret`, 8 * MI);
  return { root, volume, outside };
}

function finish(walk) {
  while (walk.step());
  return walk;
}

test("it counts what du counts: blocks, hard links once, and no link's target", () => {
  const { root, volume, outside } = folders();
  fs.mkdirSync(`${volume}/a/.b/...`, { recursive: true });
  fs.mkdirSync(`${root}/other`);
  write(`${root}/other/file`, MI);
  write(`${volume}/a/.b/.../large`, 2 * MI);
  write(Buffer.concat([Buffer.from(`${volume}/`), Buffer.from([0xff, 0xfe])]), 300_000);
  for (let n = 0; n < 300; n++) write(`${volume}/a/small-${n}`, 10);
  for (const n of [1, 2]) fs.linkSync(`${volume}/a/small-0`, `${volume}/small-link-${n}`);
  fs.linkSync(`${volume}/a/.b/.../large`, `${volume}/large-link`);
  write(`${volume}/sparse`, 1);
  fs.truncateSync(`${volume}/sparse`, 2 ** 33);
  fs.symlinkSync(outside, `${volume}/folder-link`);
  fs.symlinkSync(`${outside}/secret`, `${volume}/file-link`);
  fs.symlinkSync(outside, `${root}/volume-link`);
  Bun.spawnSync(["mkfifo", `${volume}/fifo`]);
  const du = (path) => Number.parseInt(Bun.spawnSync(["du", "-sB1", path]).stdout.toString(), 10);
  const { bytes, isCut } = finish(new Walk(root));
  expect([Object.fromEntries(bytes), isCut]).toEqual([{ v: du(volume), other: du(`${root}/other`) }, false]);
});

test("a folder that is swapped for a link at any moment of a walk leads nowhere", () => {
  const { root, volume, outside } = folders();
  fs.mkdirSync(`${volume}/a/b`, { recursive: true });
  fs.mkdirSync(`${outside}/b`);
  for (const path of [`${volume}/a`, `${volume}/a/b`]) write(`${path}/secret`, 1);
  write(`${outside}/b/secret`, 8 * MI);
  const { entries } = finish(new Walk(root));
  for (let moment = 0; moment < entries; moment++) {
    const walk = new Walk(root);
    for (let n = 0; n < moment; n++) walk.step();
    fs.renameSync(`${volume}/a`, `${volume}/moved`);
    fs.symlinkSync(outside, `${volume}/a`);
    expect(finish(walk).bytes.get("v")).toBeLessThan(MI);
    fs.unlinkSync(`${volume}/a`);
    fs.renameSync(`${volume}/moved`, `${volume}/a`);
  }
});

test("a link is not opened as a folder, as it would be if it came between the listing and the opening", () => {
  const { root, outside } = folders();
  fs.symlinkSync(outside, `${root}/link`);
  expect([new Walk(`${root}/link`).exists, finish(new Walk(outside)).exists]).toEqual([false, true]);
});

test("a file that is moved during a walk counts once", () => {
  const { root, volume } = folders();
  for (const name of "ab") fs.mkdirSync(`${volume}/${name}`);
  for (const [from, to] of ["ab", "ba"]) {
    for (let moment = 0; moment < 7; moment++) {
      write(`${volume}/${from}/file`, 2 * MI);
      const walk = new Walk(root);
      for (let n = 0; n < moment; n++) walk.step();
      fs.renameSync(`${volume}/${from}/file`, `${volume}/${to}/file`);
      expect(finish(walk).bytes.get("v")).toBeLessThan(3 * MI);
      fs.unlinkSync(`${volume}/${to}/file`);
    }
  }
});

test("no mount is entered", () => {
  const mounts = fs.readFileSync("/proc/self/mountinfo", "utf8").match(/(?<= \/dev\/)[^ /]+(?= \w)/g);
  const { bytes } = finish(new Walk("/dev", 100));
  expect(mounts).toContain("shm");
  expect([...bytes.keys()].filter((name) => mounts.includes(name))).toEqual([]);
});

test.each([
  [DEEPEST - 1, false],
  [DEEPEST + 200, true],
])("with folders %d deep, the figure is a lower bound: %p", (depth, isCut) => {
  const { root, volume } = folders();
  fs.mkdirSync(volume + "/d".repeat(depth), { recursive: true });
  const before = descriptors();
  expect([finish(new Walk(root)).isCut, descriptors()]).toEqual([isCut, before]);
});

test("a volume with too many files gives a lower bound, and the next volume is still counted", () => {
  const { root, volume } = folders();
  for (let n = 0; n < 200; n++) write(`${volume}/${n}`, 1);
  for (const name of ["a", "z"]) {
    fs.mkdirSync(`${root}/${name}`);
    write(`${root}/${name}/file`, MI);
  }
  const { isCut, entries, bytes } = finish(new Walk(root, 50));
  expect([isCut, entries < 70, bytes.get("a") >= MI, bytes.get("z") >= MI]).toEqual([true, true, true, true]);
  expect(finish(new Walk(root, 201)).isCut).toBe(false);
});
