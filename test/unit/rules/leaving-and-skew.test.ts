import { describe, expect, test } from "bun:test";
import { MINUTE, SECOND } from "../../../agent/base/clock.ts";
import { HOUR, Rig } from "./rig.ts";
import {
  argo,
  DEAD_BY_OOM,
  deleting,
  executor,
  exited,
  job,
  pod,
  RUNNING,
  running,
  SUCCEEDED,
  working,
} from "./snapshots.ts";

describe("StuckTerminating", () => {
  const stopped = { ...SUCCEEDED, sandboxReady: false };

  test.each([
    ["finalizer", stopped, 0, ["example.com/hold"], [], '"example.com/hold" holds it'],
    ["runtime", RUNNING, 30, ["example.com/hold"], ["data"], 'has not stopped container "main"'],
    ["runtime", { ...stopped, sandboxReady: true }, 30, [], ["data"], "has not stopped its sandbox"],
    ["mount", stopped, 30, [], ["data"], 'volume "data" is still mounted'],
  ])("says, 2 min past the deadline, that a %s holds the pod", (cause, state, grace, finalizers, mounts, words) => {
    const rig = new Rig();
    rig.see(pod("a", state, deleting(rig.clock.wall() + 30 * SECOND, grace, finalizers)), { mounts });
    expect(rig.wait(150 * SECOND - 1).reasons("a")).toEqual([]);
    expect(rig.wait(1).findings("a")).toMatchObject([{ cause, message: expect.stringContaining(words) }]);
    expect([rig.wait(HOUR).verdict("a"), rig.acts]).toEqual(["none", []]);
  });

  test("a pod that goes in time is never reported", () => {
    const rig = new Rig();
    rig.see(pod("a", deleting(rig.clock.wall() + 30 * SECOND)), { mounts: [] }).wait(MINUTE);
    expect(rig.remove("a").wait(HOUR).conclusions).toEqual([]);
  });

  test("a finalizer has its 2 min too when the end of a long grace period moves the deadline into the past", () => {
    const rig = new Rig();
    const [deletedAt, finalizers] = [rig.clock.wall(), ["batch.kubernetes.io/job-tracking"]];
    rig.see(pod("a", deleting(deletedAt + 12 * HOUR, 43_200, finalizers)), { mounts: [] }).wait(HOUR);
    rig.see(pod("a", stopped, deleting(deletedAt, 0, finalizers)));
    expect(rig.wait(2 * MINUTE - 1).reasons("a")).toEqual([]);
    expect(rig.wait(1).findings("a")).toMatchObject([{ cause: "finalizer" }]);
  });

  test("the agent's own hold is not blamed while it may last", () => {
    const rig = new Rig({ hold: { enabled: true, for: "10m" } });
    rig.see(pod("a", stopped, deleting(rig.clock.wall(), 0, ["stepwarden/hold"])), { mounts: [] });
    expect(rig.wait(12 * MINUTE - 1).reasons("a")).toEqual([]);
    expect(rig.wait(1).findings("a")).toMatchObject([{ cause: "finalizer" }]);
  });
});

describe("PodDeletedWhileRunning", () => {
  const set = argo({ template: "containerSet" });
  const members = working(exited("a", "main"), running("b", "main"));
  const leaving = deleting(Number.MAX_SAFE_INTEGER);

  test("follows a deleted containerSet's containers to their last state", () => {
    const rig = new Rig().see(pod("p", set, members)).see(pod("p", set, members, leaving));
    rig.see(pod("p", set, working(exited("a", "main"), exited("b", "main", 143)), leaving, { phase: "Failed" }));
    expect(rig.findings("p")).toEqual([
      {
        reason: "PodDeletedWhileRunning",
        cause: "deleted",
        class: "cancelled",
        subject: "",
        message: expect.stringContaining('"a" exited 0 (Completed), "b" exited 143 (Error)'),
        summary: expect.stringMatching(/^the pod was deleted .*\(Error\)\.$/),
        fix: expect.stringMatching(/^Run the step again/),
        containers: [
          { name: "a", state: "terminated", reason: "Completed", exitCode: 0 },
          { name: "b", state: "terminated", reason: "Error", exitCode: 143 },
        ],
      },
    ]);
    expect(rig.remove("p").history("p")).toEqual(["found PodDeletedWhileRunning", "revised PodDeletedWhileRunning"]);
  });

  test("is found when the pod vanishes at once", () => {
    const rig = new Rig().see(pod("p", set, members)).remove("p");
    expect(rig.conclusions[0].finding.message).toContain('"b" was running');
  });

  test.each([
    ["EvictionByEvictionAPI", { ...leaving, disruption: "EvictionByEvictionAPI" }],
    ["Evicted", { phase: "Failed", statusReason: "Evicted" }],
  ])("is found for any pod disrupted by %s", (word, change) => {
    const rig = new Rig().see(pod("p", job())).see(pod("p", job(), change));
    expect(rig.findings("p")).toMatchObject([{ cause: "disrupted", message: expect.stringContaining(`(${word})`) }]);
  });

  test.each([
    ["a plain step is deleted", argo(), RUNNING, leaving],
    ["a finished containerSet is collected", set, SUCCEEDED, leaving],
    ["a containerSet finishes as it is deleted", set, members, { ...SUCCEEDED, ...leaving }],
    ["a disruption is announced and never comes", job(), RUNNING, { disruption: "PreemptionByScheduler" }],
  ])("is not found when %s", (_, owner, state, change) => {
    expect(new Rig().see(pod("p", owner, state)).see(pod("p", owner, state, change)).conclusions).toEqual([]);
  });

  test.each(["done", "unsure", undefined])("is not found for the agent's own eviction (answer: %p)", (outcome) => {
    const rig = new Rig();
    rig.answer = () => outcome;
    rig.see(pod("p", set, DEAD_BY_OOM)).wait(5 * SECOND);
    rig.see(pod("p", set, DEAD_BY_OOM, leaving, { disruption: "EvictionByEvictionAPI" })).remove("p");
    expect([rig.remedies, rig.history("p")]).toEqual([["evict"], ["found InitContainerOOMKilled"]]);
  });
});

describe("ExecutorSkew", () => {
  test("names both executors, on the first pod that differs", () => {
    const rig = new Rig().see(pod("a", argo(executor("v3.2.3"))));
    rig.see(pod("b", argo(executor("latest")))).see(pod("c", argo(executor("latest"))));
    expect(["a", "b", "c"].map((uid) => rig.reasons(uid))).toEqual([[], ["ExecutorSkew"], []]);
    expect(rig.findings("b")[0].message).toMatch(/argoexec:latest, but pod "pod-a" .* argoexec:v3\.2\.3/);
  });

  test("tells two builds of one tag apart", () => {
    const rig = new Rig().see(pod("a", argo(executor("latest")))).see(pod("b", argo(executor("latest"))));
    rig.see(pod("a", argo(executor("latest", "aaa")))).see(pod("b", argo(executor("latest", "bbb"))));
    expect(rig.findings("b")[0].message).toMatch(/latest \(bbb\), but .* argoexec:latest \(aaa\)/);
  });

  test("is not found for one build, or across workflows", () => {
    const other = { owner: { ...argo().owner, uid: "other" } };
    const rig = new Rig().see(pod("a", argo(executor("v3.7.2", "aaa")))).see(pod("b", argo(executor("v3.7.2"))));
    expect(rig.see(pod("c", argo(executor("v4.0.0")), other)).conclusions).toEqual([]);
  });
});

describe("PodMetadataMissing", () => {
  test("names the labels that the pod lacks, and is cleared when it has them", () => {
    const rig = new Rig().see(pod("a", argo({ labelKeys: ["team"] })), { wantedLabels: ["team", "cost"] });
    expect(rig.findings("a")[0].message).toContain('label "cost", which this pod lacks');
    expect(rig.see(pod("a", argo({ labelKeys: ["cost", "team"] }))).reasons("a")).toEqual([]);
  });

  test("is not found where nothing is asked for, or Workflows are not read", () => {
    const rig = new Rig().see(pod("a", argo()), { wantedLabels: [] });
    expect(rig.see(pod("b", argo())).conclusions).toEqual([]);
  });
});
