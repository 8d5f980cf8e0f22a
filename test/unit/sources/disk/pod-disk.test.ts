import { expect, onTestFinished, test } from "bun:test";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { MINUTE, SECOND } from "../../../../agent/base/clock.ts";
import { PodDisk } from "../../../../agent/node/sources/disk/pod-disk.ts";
import { WalkScheduler } from "../../../../agent/node/sources/disk/walk-scheduler.ts";
import { ZERO } from "../../../../agent/node/sources/usage/run-meter.ts";
import { ARGO, fakeSinks, stateOf } from "../../live/fake-sinks.ts";

const MI = 2 ** 20;
const inMi = (bytes) => Math.round(bytes / MI);

/** Real folders on virtual time. The disk's use is only what the test writes, so that other tests do not show in it. */
async function step(pod = {}, { readPodLogs = true, hasFolders = true } = {}) {
  const top = fs.mkdtempSync(`${tmpdir()}/disk-`);
  onTestFinished(() => fs.rmSync(top, { recursive: true }));
  const volumes = `${top}/pods/uid-a/volumes/kubernetes.io~empty-dir`;
  const logs = `${top}/logs/ci_a_uid-a/main`;
  for (const path of hasFolders ? [`${volumes}/scratch`, `${volumes}/var-run-argo`, logs] : [])
    fs.mkdirSync(path, { recursive: true });
  const { sinks, clock } = fakeSinks();
  const node = { usedBytes: 0, movedBytes: 0, read: () => 0 };
  const scheduler = new WalkScheduler(clock, node, sinks.onFault);
  await scheduler.load();
  const [facts, cgroup] = [[], { chargedBytes: 0, cpuMs: 0, reads: 0 }];
  const chargedBytes = () => ++cgroup.reads && cgroup.chargedBytes;
  const cpuMs = () => ++cgroup.reads && cgroup.cpuMs;
  const context = { config: { readPodLogs }, kubeletDir: top, podLogsDir: `${top}/logs`, sinks };
  const observe = ({ value }) => facts.push(value);
  const disk = new PodDisk(
    stateOf("a", { ...ARGO, ...pod }),
    { ...context, observe },
    { chargedBytes, cpuMs },
    scheduler,
  );
  const runs = (ids, sharedBytes = 0, ownBytes = 0) => {
    const containers = new Map(ids.map((id) => [id, { ...ZERO, sharedBytes: id === "main" ? ownBytes : 0 }]));
    disk.noteSample({ pod: { ...ZERO, sharedBytes }, containers }, "cgroup");
  };
  const move = (bytes) => {
    node.usedBytes += bytes;
    node.movedBytes += Math.abs(bytes);
  };
  const resize = (name, mi, isCached = true) => {
    const path = name.includes(".log") ? `${logs}/${name}` : `${volumes}/${name}`;
    const bytes = mi * MI - (fs.statSync(path, { throwIfNoEntry: false })?.size ?? 0);
    fs.writeFileSync(path, Buffer.alloc(mi * MI, 1));
    move(bytes);
    cgroup.cpuMs += 0.1;
    if (isCached) cgroup.chargedBytes += bytes;
  };
  const end = (waitMs = SECOND) => {
    runs(["sandbox"]);
    clock.advance(waitMs);
    disk.stop();
    return disk.fact;
  };
  runs(["sandbox", "main"]);
  clock.advance(MINUTE);
  return { clock, disk, facts, cgroup, volumes, runs, move, resize, end };
}

test("the peak outlasts its files, and is divided among the largest volume, the engine and the logs", async () => {
  const { clock, resize, end } = await step();
  for (const [name, mi] of Object.entries({ "scratch/a": 12, "var-run-argo/argoexec": 4, "0.log": 1, "0.log.1.gz": 2 }))
    resize(name, mi);
  clock.advance(2 * SECOND);
  resize("scratch/a", 0);
  const { bytes, shares, isLowerBound } = end().peak;
  const sizes = [bytes, shares.largestVolume.bytes, shares.engineBytes, shares.logBytes].map(inMi);
  expect([sizes, shares.largestVolume.name, isLowerBound]).toEqual([[19, 12, 4, 3], "scratch", undefined]);
  expect(clock.pending).toBe(0);
});

test("nothing is read while the disk stands still, and a file that no cgroup shows is found once it moves", async () => {
  const { clock, cgroup, facts, resize, move } = await step();
  resize("scratch/a", 10, false);
  clock.advance(2 * SECOND);
  expect(inMi(facts.at(-1).peak.bytes)).toBe(10);
  clock.advance(MINUTE);
  const before = [cgroup.reads, facts.length];
  clock.advance(10 * MINUTE);
  expect([cgroup.reads, facts.length]).toEqual(before);
  move(2 * MI);
  clock.advance(2 * SECOND);
  expect(cgroup.reads).toBeGreaterThan(before[0]);
});

test("a volume that is no longer walked, as when memory is mounted on it, is not taken for the pod's removal", async () => {
  const { volumes, resize, end } = await step();
  fs.rmdirSync(`${volumes}/var-run-argo`);
  fs.symlinkSync("elsewhere", `${volumes}/var-run-argo`);
  resize("scratch/a", 5);
  expect(inMi(end().peak.bytes)).toBe(5);
});

test("what a container writes in its last moment is counted", async () => {
  const { resize, end } = await step();
  resize("scratch/a", 5);
  expect(end(50).peak).toEqual({ bytes: expect.closeTo(5 * MI, -5), shares: expect.anything() });
});

test.each([
  [
    "it is deleted while it still grows",
    ({ clock, resize }) => {
      resize("scratch/a", 10);
      clock.advance(1100);
      resize("scratch/a", 0);
    },
  ],
  [
    "the kubelet removes the volumes before the last walk",
    ({ resize, volumes }) => {
      resize("scratch/a", 10);
      fs.rmSync(volumes, { recursive: true });
    },
  ],
  ["a folder is too deep", ({ volumes }) => fs.mkdirSync(`${volumes}/scratch${"/d".repeat(99)}`, { recursive: true })],
  [
    "the disk rises and falls while it rests from a long walk",
    ({ clock, volumes, resize }) => {
      resize("scratch/0", 0);
      for (let n = 1; n < 12_000; n++) fs.linkSync(`${volumes}/scratch/0`, `${volumes}/scratch/${n}`);
      for (const mi of [10, 20, 10]) {
        resize("scratch/a", mi);
        clock.advance(mi === 20 ? SECOND : 1500);
      }
    },
  ],
  ["the logs are not read", () => {}, {}, { readPodLogs: false }],
  ["it ran before the agent did", () => {}, { containers: [{ name: "main", id: "main", state: "running" }] }],
])("the peak is a lower bound if %s", async (_, act, pod = {}, options = {}) => {
  const rig = await step(pod, options);
  act(rig);
  expect(rig.end().peak.isLowerBound).toBe(true);
});

test("a pod that ends before its last walk has a lower bound, and one whose folder is elsewhere has no figure", async () => {
  const { resize, runs, disk } = await step();
  resize("scratch/a", 10);
  runs(["sandbox"]);
  disk.stop();
  expect(disk.fact.peak.isLowerBound).toBe(true);
  expect((await step({}, { hasFolders: false })).end()).toEqual({});
});

test.each([undefined, "scratch"])(
  "the limit of volume %p is told of when near, when passed and when left",
  async (volume) => {
    const { clock, facts, resize } = await step({ diskLimits: [{ volume, bytes: 20 * MI }] });
    const states = [15, 17, 19, 15, 21, 23, 13].map((mi) => {
      resize("scratch/a", mi);
      clock.advance(2 * SECOND);
      const { nearLimit } = facts.at(-1);
      return nearLimit && nearLimit.volume === volume && inMi(nearLimit.bytes);
    });
    expect(states).toEqual([undefined, 17, 17, 17, 21, 21, undefined]);
  },
);

test("/dev/shm stayed full if its size in shared memory outlives the container", async () => {
  const fullAfter = async (heldMi, leftMi) => {
    const { runs, disk } = await step();
    runs(["sandbox", "main"], heldMi * MI, heldMi * MI);
    runs(["sandbox"], leftMi * MI);
    runs([]);
    return disk.fact.fullVolumes;
  };
  const full = { name: "/dev/shm", bytes: 64 * MI };
  expect(await fullAfter(10, 64)).toEqual([{ ...full, stayedFull: true }]);
  expect(await fullAfter(64, 0)).toEqual([full]);
  expect([await fullAfter(50, 50), await fullAfter(200, 200)]).toEqual([undefined, undefined]);
});

test("/dev/shm stayed full although the container came and went between two samples, or the counters lagged", async () => {
  const fullAfter = async (...samples) => {
    const { runs, disk } = await step();
    for (const [ids, mi, ownMi = 0] of samples) runs(ids, mi * MI, ownMi * MI);
    return disk.fact.fullVolumes[0].stayedFull;
  };
  const [alone, both] = [["sandbox"], ["sandbox", "main"]];
  expect(await fullAfter([alone, 0], [alone, 64], [[], 0])).toBe(true);
  expect(await fullAfter([alone, 61], [alone, 64], [[], 0])).toBe(true);
  expect(await fullAfter([both, 64, 64], [[], 0])).toBeUndefined();
});
