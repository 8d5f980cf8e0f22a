import { expect, test } from "bun:test";
import { MINUTE, SECOND } from "../../../../agent/base/clock.ts";
import { DiskMeter } from "../../../../agent/node/sources/disk/disk-meter.ts";
import { PodWalker } from "../../../../agent/node/sources/disk/pod-walker.ts";
import { WalkScheduler } from "../../../../agent/node/sources/disk/walk-scheduler.ts";
import { VirtualClock } from "../../virtual-clock.ts";

const MI = 2 ** 20;

async function fullNode(hasRun = () => true) {
  const clock = new VirtualClock();
  const disk = { usedBytes: 0, movedBytes: 0, read() {} };
  const scheduler = new WalkScheduler(clock, disk, expect.unreachable);
  await scheduler.load();
  const [walked, polled, writers] = [[], [], new Set()];
  for (let n = 0; n < 110; n++) {
    const meter = new DiskMeter(undefined, undefined);
    const walker = new PodWalker({ pod: "/no/pod", emptyDirs: "/no/pod/volumes" }, meter, disk);
    const hasWritten = () => polled.push(n) > 0 && writers.delete(n);
    scheduler.add({
      meter,
      walker,
      hasRun,
      hasWritten,
      onWalk() {},
      onWalked: () => walked.push(n),
      onFault: expect.unreachable,
    });
  }
  return { clock, disk, walked, polled, writers };
}

test("quiet pods cost nothing on a still disk, and a bounded few calls a second beside a writer", async () => {
  const { clock, disk, walked, polled } = await fullNode();
  clock.advance(MINUTE);
  expect([walked, polled]).toEqual([[], []]);
  for (let second = 0; second < 60; second++) {
    disk.movedBytes += 20 * MI;
    clock.advance(SECOND);
  }
  expect([walked.length, polled.length]).toEqual([60, 60 * 32]);
});

test("pods that use no CPU are never walked, however the disk moves", async () => {
  const { clock, disk, walked, polled } = await fullNode(() => false);
  for (let second = 0; second < 60; second++) {
    disk.movedBytes += 200 * MI;
    clock.advance(SECOND);
  }
  expect([walked, polled]).toEqual([[], []]);
});

test("one burst on a full node is traced to its pod within seconds", async () => {
  const { clock, disk, walked, writers } = await fullNode();
  writers.add(109);
  disk.movedBytes += 50 * MI;
  clock.advance(4 * SECOND);
  expect(walked).toContain(109);
});

test("a disk that only creeps gets few walks, and a jump that no cgroup shows still gets each pod one", async () => {
  const { clock, disk, walked } = await fullNode();
  const creep = (seconds) => {
    for (let second = 0; second < seconds; second++) {
      disk.movedBytes += MI / 10;
      clock.advance(SECOND);
    }
  };
  creep(200);
  expect(walked.length).toBeWithin(8, 13);
  walked.length = 0;
  disk.movedBytes += 10 * MI;
  creep(112);
  expect(new Set(walked).size).toBe(110);
});
