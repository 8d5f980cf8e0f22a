import { describe, expect, test } from "bun:test";
import { MINUTE } from "../../../agent/base/clock.ts";
import { HOUR, Rig } from "./rig.ts";
import { argo, exited, pod, running, SUCCEEDED, tekton, working } from "./snapshots.ts";

const MiB = 2 ** 20;
const [IDLE, BUSY] = [{ activity: "idle" }, { activity: "busy" }];
const THROTTLED = { ...BUSY, throttled: { share: 0.9 } };
const THRASHING = { ...THROTTLED, thrashing: { heldBytes: 60 * MiB, rereadBytesPerSecond: 40 * MiB } };
const main = running("main", "main", { cpuLimit: "100m", memoryLimit: "64Mi" });
const step = pod("a", working(main));

describe.each([
  ["CpuThrottled", THROTTLED, 2 * MINUTE, "its CPU limit of 100m for 90% of the time"],
  ["CpuStarved", { ...BUSY, starved: { share: 0.8 } }, 2 * MINUTE, "its node is busy. It waits for CPU for 80%"],
  ["MemoryThrashing", THRASHING, MINUTE, "holds 60Mi of its 64Mi limit"],
  ["StepIdle", IDLE, 15 * MINUTE, "next to no CPU or disk, and shown no progress, for 15m"],
])("%s", (reason, pace, afterMs, words) => {
  const slow = () => new Rig().see(step, { pace: { "id-main": pace } });

  test("is reported alone once it has lasted, and ends no pod", () => {
    const rig = slow().wait(afterMs - 1);
    expect(rig.reasons("a")).toEqual([]);
    expect(rig.wait(1).findings("a")).toMatchObject([{ reason, summary: expect.stringContaining(words) }]);
    expect([rig.wait(HOUR).history("a"), rig.acts]).toEqual([[`found ${reason}`], []]);
  });

  test("is not reported of a spell that passes, nor of a step that succeeds", () => {
    const briefly = () => slow().wait(afterMs / 2);
    expect(
      briefly()
        .tell("a", { pace: { "id-main": BUSY } })
        .wait(HOUR)
        .history("a"),
    ).toEqual([]);
    expect(briefly().see(pod("a", SUCCEEDED)).wait(HOUR).history("a")).toEqual([]);
  });
});

test.each([
  ["a daemon", [argo({ template: "daemon" }), working(main)], {}],
  ["a Tekton pod that has not been told to begin", [tekton(false), working(main)], {}],
  ["a step beside one that works", [tekton(), working(running("first", "main"), main)], { "id-first": {} }],
  ["a step whose sidecar works", [working(main, running("dind", "sidecar"))], { "id-dind": BUSY }],
])("StepIdle spares %s", (_, parts, others) => {
  const rig = new Rig().see(pod("a", ...parts), { pace: { "id-main": IDLE, ...others } });
  expect(rig.wait(HOUR).history("a")).toEqual([]);
});

test.each([
  [
    "container",
    0,
    /hit its 64Mi limit.* Its processes held 60Mi, and its memory grew by 30Mi in the last 10s\..* Try 128Mi/,
  ],
  ["container", 50, /Files in memory volume "cache" held 50Mi.*keep those files on disk/],
  ["node", 0, /below its 64Mi limit when the node ran short.*memory request.* Try 64Mi/],
])("an OOM kill at the %s's limit, with %d MiB in files, says so", (scope, files, words) => {
  const killed = exited("main", "main", 137, { reason: "OOMKilled", memoryLimit: "64Mi", memoryVolumes: ["cache"] });
  const memory = { scope, heldBytes: 60 * MiB, volumeBytes: files * MiB, grownBytes: 30 * MiB, grownInMs: 10_000 };
  const rig = new Rig().see(pod("a", working(killed)), { usageSoFar: { "id-main": { memory } } });
  expect(rig.findings("a")[0].message).toMatch(words);
});
