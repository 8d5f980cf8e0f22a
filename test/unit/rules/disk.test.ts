import { expect, test } from "bun:test";
import { findDiskLimits } from "../../../agent/model/snapshot/disk-limits.ts";
import { HOUR, Rig } from "./rig.ts";
import { argo, FAILED, pod, RUNNING, SUCCEEDED } from "./snapshots.ts";

const MI = 2 ** 20;
const LIMITED = { diskLimits: [{ bytes: 300 * MI }] };
const shares = { largestVolume: { name: "scratch", bytes: 400 * MI }, engineBytes: 108 * MI, logBytes: 4096 };
const peak = { bytes: 508 * MI, shares };
const near = (mi, volume?) => ({ disk: { peak, nearLimit: { volume, bytes: mi * MI, limitBytes: 300 * MI, shares } } });
const evicted = (cause, name?) => ({ ...FAILED, statusReason: "Evicted", eviction: { cause, name, limit: "300Mi" } });
const running = (facts) => new Rig().see(pod("a", argo(), RUNNING, LIMITED), facts);
const findingsAfter = (facts, end) =>
  running(facts)
    .see(pod("a", argo(), RUNNING, LIMITED, end))
    .findings("a");

test("a pod near a limit is warned at once and left alone, and one with room is not", () => {
  const rig = running(near(250, "scratch")).wait(HOUR);
  expect([rig.findings("a"), rig.acts]).toMatchObject([
    [
      {
        reason: "DiskNearLimit",
        summary: expect.stringContaining('"scratch" has reached 250Mi of its sizeLimit of 300Mi'),
      },
    ],
    [],
  ]);
  expect(running({ disk: { peak } }).wait(HOUR).history("a")).toEqual([]);
  expect(findingsAfter(near(250), SUCCEEDED)).toEqual([]);
});

test("the eviction takes the warning's place, with the peak and a limit to try", () => {
  expect(findingsAfter(near(310), evicted("pod-disk-limit"))).toMatchObject([
    {
      reason: "PodEvicted",
      summary: expect.stringContaining(
        `peaked at 508Mi (400Mi in volume "scratch", 108Mi of the engine's own files; the writable layer is not counted).`,
      ),
      fix: expect.stringMatching(/^Raise that limit to 1Gi if the namespace allows it,.*again\.$/),
    },
  ]);
  expect(findingsAfter(near(310), evicted("volume-size-limit", "scratch"))[0].fix).toContain("sizeLimit to 832Mi");
});

test("the writable layer is blamed only if a whole measurement leaves nothing else", () => {
  const fix = (more) =>
    findingsAfter({ disk: { peak: { bytes: MI, shares: { logBytes: 0 }, ...more } } }, evicted("pod-disk-limit"))[0]
      .fix;
  expect(fix({})).toMatch(/to 640Mi.*writable layer/);
  expect(fix({ isLowerBound: true })).not.toContain("writable layer");
});

test("a pod's limit is the sum that the kubelet goes by, and a memory volume's size evicts nobody", () => {
  const limited = (mi, more = {}) => ({ resources: { limits: { "ephemeral-storage": `${mi}Mi` } }, ...more });
  const volumes = [
    { name: "disk", emptyDir: { sizeLimit: "5Mi" } },
    { name: "memory", emptyDir: { sizeLimit: "5Mi", medium: "Memory" } },
    { name: "open", emptyDir: {} },
  ];
  const limitsWith = (initMi) => {
    const initContainers = [limited(1, { restartPolicy: "Always" }), limited(initMi)];
    return findDiskLimits({ spec: { initContainers, containers: [limited(10), limited(20), {}], volumes } });
  };
  expect(limitsWith(25)).toEqual([{ bytes: 31 * MI }, { volume: "disk", bytes: 5 * MI }]);
  expect([limitsWith(40)[0], findDiskLimits({ spec: { containers: [{}] } })]).toEqual([{ bytes: 41 * MI }, undefined]);
});
