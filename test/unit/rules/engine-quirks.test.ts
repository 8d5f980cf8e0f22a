import { describe, expect, test } from "bun:test";
import { engineOf, snapshotOf } from "../../../agent/engines/catalog.ts";
import { attemptOf } from "../../../agent/engines/tekton/attempt.ts";
import { HOLD_FINALIZER } from "../../../proto/names.ts";
import { OWNERS } from "./objects.ts";
import { HOUR, Rig } from "./rig.ts";
import {
  argo,
  DEAD,
  executor,
  exited,
  FAILED,
  INITIALISING,
  job,
  NO_SANDBOX,
  pod,
  RUNNING,
  running,
  tekton,
  waiting,
  working,
} from "./snapshots.ts";

describe("an eviction skips the grace period", () => {
  test.each([
    ["of a dead Argo pod", true, [argo(), DEAD]],
    ["of an Argo pod with no sandbox", true, [argo(), NO_SANDBOX]],
    ["of an Argo pod whose init container runs", false, [argo(), INITIALISING]],
    ["of a running Argo pod", false, [argo(), RUNNING]],
    ["of a Job's dead pod", false, [job(), DEAD]],
    ["of a Tekton pod with no sandbox", false, [tekton(false), NO_SANDBOX]],
  ])("%s: %p", (_, atOnce, parts) => {
    const snapshot = pod("a", ...parts);
    expect(engineOf(snapshot).evictsAtOnce?.(snapshot) ?? false).toBe(atOnce);
  });
});

describe("the cause is written to a failed pod", () => {
  test.each([
    ["v3.5.1", "waiting", false],
    ["v3.5.1", "ended", true],
    ["v3.5.6", "waiting", true],
    ["latest", "waiting", true],
  ])("on Argo %s, with `wait` %s: %p", (tag, state, written) => {
    const containers = [state === "ended" ? exited("wait", "helper", 137) : waiting("wait", "helper")];
    const snapshot = pod("a", argo(executor(tag)), FAILED, { containers });
    expect(!engineOf(snapshot).dropsCause(snapshot)).toBe(written);
  });
});

test.each([
  [undefined, undefined],
  [[HOLD_FINALIZER], undefined],
  [[HOLD_FINALIZER, "workflows.argoproj.io/status"], true],
])("an Argo pod with the finalizers %p lingers: %p", (finalizers, lingers) => {
  const metadata = { ...OWNERS.argo("wf"), name: "owner-1", namespace: "ci", uid: "a", finalizers };
  expect(snapshotOf({ metadata, spec: { containers: [] } })?.argo).toHaveProperty("template");
  expect(snapshotOf({ metadata, spec: { containers: [] } })?.argo?.lingers).toBe(lingers);
});

describe("a Tekton pod that its TaskRun neither names nor has archived", () => {
  const orphan = (twist = {}) => pod("a", tekton(false), { name: "run-pod-retry1" }, twist);

  test.each([
    ["Unknown", "run-pod", "unrecorded"],
    ["True", "run-pod", "superseded"],
    ["False", "run-pod", "superseded"],
    ["False", "", "unrecorded"],
    ["True", "run-pod-retry1", "current"],
  ])("when Succeeded is %s and the current pod is %p: %s", (status, podName, attempt) => {
    const taskRun = { metadata: { uid: "run-uid" }, status: { podName, conditions: [{ type: "Succeeded", status }] } };
    expect(attemptOf(orphan(), taskRun).attempt).toBe(attempt);
  });

  const status = { podName: "run-pod", conditions: [{ type: "Succeeded", status: "False" }] };
  const finished = { metadata: { uid: "run-uid" }, status };
  const watch = (snapshot) => new Rig().see(snapshot, { taskRun: attemptOf(snapshot, finished) }).wait(HOUR);

  test("is evicted once the TaskRun has finished, if it is a retry that still waits to begin", () => {
    const rig = watch(orphan());
    expect(rig.acts).toMatchObject([{ remedy: "evict", at: 30_000 }]);
    expect(rig.findings("a")[0].message).toContain('TaskRun "run" has finished with pod "run-pod"');
  });

  test.each([
    ["it was told to begin, and may be at work", tekton(true)],
    ["one of its steps has run", working(exited("step-a", "main"), running("step-b", "main"))],
    ["it is somebody's copy of an attempt", { name: "run-pod-debug" }],
    ["it has no steps, as a pod that a step has started", working(running("database", "sidecar"))],
  ])("is only reported if %s", (_, twist) => {
    const rig = watch(orphan(twist));
    expect([rig.findings("a").map(({ cause }) => cause), rig.acts]).toEqual([["unrecorded"], []]);
  });
});
