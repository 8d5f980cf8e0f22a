import { describe, expect, test } from "bun:test";
import { MINUTE, SECOND } from "../../../agent/base/clock.ts";
import { ending, HOUR, POLL_MS, Rig } from "./rig.ts";
import {
  argo,
  CURRENT,
  exited,
  INITIALISING,
  job,
  pod,
  running,
  SUCCEEDED,
  SUPERSEDED,
  tekton,
  working,
} from "./snapshots.ts";

describe("ExecutorHung", () => {
  const killed = exited("main", "main", 137);
  const helper = running("wait", "helper");
  const noFile = { missingExitFiles: ["main"] };

  test("is reported after a minute, and cleared when the file appears", () => {
    const rig = new Rig().see(pod("a", argo(), working(killed, helper)), noFile);
    expect(rig.wait(MINUTE - 1).reasons("a")).toEqual([]);
    expect(rig.wait(HOUR).findings("a")[0].message).toMatch(/^ExecutorHung: container "main" ended without/);
    expect([rig.tell("a", { missingExitFiles: [] }).reasons("a"), rig.acts]).toEqual([[], []]);
  });

  test.each([
    ["the file is there", [killed, helper], { missingExitFiles: [] }],
    ["the files cannot be read", [killed, helper], {}],
    ["main still runs", [running("main", "main"), helper], noFile],
    ["the helper has ended", [killed, exited("wait", "helper")], noFile],
  ])("is not found when %s", (_, containers, facts) => {
    const rig = new Rig(ending("ExecutorHung")).see(pod("a", argo(), working(...containers)), facts);
    expect(rig.wait(HOUR).conclusions).toEqual([]);
  });

  test.each([
    ["fail", "an Argo step", argo(), [killed, helper]],
    ["refuse:main-succeeded", "an Argo step that exited 0", argo(), [exited("main", "main"), helper]],
    ["refuse:work-in-progress", "a containerSet with a member at work", argo(), [killed, running("b", "main"), helper]],
    ["fail", "a Tekton step", tekton(), [killed, running("b", "main")]],
    [
      "refuse:work-in-progress",
      "a Tekton step that exited 0",
      tekton(),
      [exited("main", "main"), running("b", "main")],
    ],
  ])("with `end`: %s for %s", (verdict, _, owner, containers) => {
    const rig = new Rig(ending("ExecutorHung")).see(pod("a", owner, working(...containers)), noFile);
    expect(rig.wait(5 * MINUTE - 1).acts).toEqual([]);
    expect(rig.wait(1).verdict("a")).toBe(verdict);
  });
});

describe("SidecarOutlivesStep", () => {
  const done = exited("main", "main");
  const proxy = running("istio-proxy", "sidecar");

  test("is reported after 2 min, never ended by default, and cleared when the pod succeeds", () => {
    const rig = new Rig().see(pod("a", job(), working(done, proxy)));
    expect(rig.wait(2 * MINUTE - 1).reasons("a")).toEqual([]);
    expect(rig.wait(HOUR).findings("a")[0].message).toContain('sidecar "istio-proxy" keeps the pod running');
    expect([rig.see(pod("a", job(), SUCCEEDED)).reasons("a"), rig.acts]).toEqual([[], []]);
  });

  test("with `end`, the pod is failed after 10 min", () => {
    const rig = new Rig(ending("SidecarOutlivesStep")).see(pod("a", job(), working(done, proxy)));
    expect(rig.wait(HOUR).acts).toMatchObject([{ remedy: "fail", at: 10 * MINUTE }]);
  });

  test.each([
    ["main runs", working(running("main", "main"), proxy)],
    ["the helper uploads", working(done, running("wait", "helper"), proxy)],
    ["the sidecar is native", working(running("proxy", "native-sidecar"), done)],
    ["main will run again", { ...working(exited("main", "main", 1), proxy), restartPolicy: "OnFailure" }],
    ["everything restarts", { ...working(done, proxy), restartPolicy: "Always" }],
  ])("is not found when %s", (_, state) => {
    expect(new Rig(ending("SidecarOutlivesStep")).see(pod("a", state)).wait(HOUR).conclusions).toEqual([]);
  });
});

describe("SupersededAttempt", () => {
  test("is reported at once, and ended on a second reading 30 s later", () => {
    const rig = new Rig().see(pod("a", tekton(false)), { taskRun: SUPERSEDED });
    expect(rig.findings("a")).toMatchObject([
      { cause: "duplicate", message: expect.stringContaining('TaskRun "run" has moved on to pod "run-pod-retry1"') },
    ]);
    expect(rig.wait(HOUR).acts).toMatchObject([{ remedy: "evict", at: 30 * SECOND }]);
  });

  test.each([
    ["rolls back to this pod", CURRENT],
    ["drops its record of this pod", { attempt: "unrecorded", retriesLeft: 0 }],
    ["is in doubt", { attempt: "unknown", retriesLeft: 0 }],
    ["cannot be read", undefined],
  ])("the pod is spared if the TaskRun then %s", (_, later) => {
    let taskRun = SUPERSEDED;
    const rig = new Rig().see(pod("a", tekton(false)), { taskRun: () => taskRun }).wait(30 * SECOND - 1);
    taskRun = later;
    expect(rig.wait(HOUR).acts).toEqual([]);
  });

  const failed = exited("step-try", "main", 1);
  const skipped = exited("step-give", "main", 1);

  test.each([
    ["its sandbox", []],
    ["a native sidecar", [running("proxy", "native-sidecar")]],
  ])("an ordinary retry is no finding while the kubelet stops %s", (_, others) => {
    const rig = new Rig().see(pod("a", tekton(), working(...others, failed, skipped)), { taskRun: SUPERSEDED });
    expect([rig.wait(HOUR).conclusions, rig.acts]).toEqual([[], []]);
  });

  test("a sidecar that keeps such a pod running is reported at once, and ended", () => {
    const rig = new Rig().see(pod("a", tekton(), working(failed, skipped, running("sidecar-db", "sidecar"))), {
      taskRun: SUPERSEDED,
    });
    expect(rig.reasons("a")).toEqual(["SupersededAttempt"]);
    expect(rig.wait(HOUR).acts).toMatchObject([{ remedy: "fail", at: 30 * SECOND }]);
  });

  test("the steps after a failed one get 10 s to skip themselves", () => {
    const skipping = pod("a", tekton(), working(failed, running("step-give", "main")));
    const [rig, twin] = [0, 1].map(() => new Rig().see(skipping, { taskRun: SUPERSEDED }).wait(9 * SECOND));
    expect(twin.see(pod("a", tekton(), working(failed, skipped))).wait(HOUR).conclusions).toEqual([]);
    expect(rig.wait(HOUR).acts).toMatchObject([{ remedy: "fail", at: 40 * SECOND }]);
  });

  test("one reading never ends a pod, even with no wait", () => {
    const rig = new Rig({ rules: { SupersededAttempt: { after: "0s" } } });
    expect(rig.see(pod("a", tekton(false)), { taskRun: SUPERSEDED }).verdict("a")).toBe("wait:evidence");
    expect(rig.wait(POLL_MS).remedies).toEqual(["evict"]);
  });

  test("a pod that its TaskRun never names is reported after 3 min, and cleared once it is adopted", () => {
    const rig = new Rig().see(pod("a", tekton(false)), { taskRun: { attempt: "unrecorded", retriesLeft: 0 } });
    expect(rig.wait(3 * MINUTE - 1).reasons("a")).toEqual([]);
    expect(rig.wait(HOUR).findings("a")).toMatchObject([{ cause: "unrecorded" }]);
    expect([rig.tell("a", { taskRun: CURRENT }).reasons("a"), rig.acts]).toEqual([[], []]);
  });

  test("a pod that was unrecorded for a moment is not spared for that wait once it is superseded", () => {
    let taskRun = { attempt: "unrecorded", retriesLeft: 0 };
    const rig = new Rig().see(pod("a", tekton(false)), { taskRun: () => taskRun }).wait(10 * SECOND);
    taskRun = SUPERSEDED;
    expect(rig.tell("a", { taskRun }).reasons("a")).toEqual(["SupersededAttempt"]);
    expect(rig.wait(30 * SECOND - 1).acts).toEqual([]);
    expect(rig.wait(1 + POLL_MS).remedies).toEqual(["evict"]);
  });

  test("a current pod may wait for its ready signal for ever", () => {
    expect(new Rig().see(pod("a", tekton(false)), { taskRun: CURRENT }).wait(HOUR).conclusions).toEqual([]);
  });
});

describe("ProgressStalled", () => {
  const watched = { stallAfterMs: 5 * MINUTE, progressFile: { volume: "work", path: ["progress"] } };
  const ENDS = { rules: { ProgressStalled: { action: "end", after: "1m" } } };
  const readable = { progress: "3/10", progressFault: null };

  test("is reported after the pod's own allowance, and cleared by the next change", () => {
    const rig = new Rig().see(pod("a", watched), readable);
    expect(rig.wait(5 * MINUTE - 1).reasons("a")).toEqual([]);
    expect(rig.wait(1).findings("a")[0].message).toContain("has stayed at 3/10 for more than 5m");
    expect([rig.wait(HOUR).tell("a", { progress: "4/10" }).reasons("a"), rig.acts]).toEqual([[], []]);
  });

  test("slow progress, and silence with no allowance, are healthy", () => {
    const rig = new Rig(ENDS).see(pod("slow", watched), readable);
    rig.see(pod("silent", watched, { stallAfterMs: undefined }), readable);
    for (let done = 4; done <= 10; done++) rig.wait(5 * MINUTE - 1).tell("slow", { progress: `${done}/10` });
    expect(rig.conclusions).toEqual([]);
  });

  test.each([
    ["its init containers", INITIALISING],
    ["Tekton's ready signal", tekton(false)],
    ["a person", { paused: true }],
  ])("time spent waiting for %s does not count", (_, before) => {
    const rig = new Rig(ENDS).see(pod("a", tekton(), watched, before), readable);
    rig.wait(HOUR).see(pod("a", tekton(), watched));
    expect(rig.wait(HOUR).acts).toMatchObject([{ remedy: "fail", at: HOUR + 6 * MINUTE }]);
  });

  test("a container that is restarted has its whole allowance again", () => {
    const rig = new Rig(ENDS).see(pod("a", watched), readable).wait(4 * MINUTE);
    rig.see(pod("a", watched, working(running("main", "main", { id: "second" }))));
    expect(rig.wait(HOUR).acts).toMatchObject([{ at: 10 * MINUTE }]);
  });

  test("a step that ends gives the next one the whole allowance", () => {
    const second = running("second", "main");
    const rig = new Rig(ENDS).see(pod("a", tekton(), watched, working(running("first", "main"), second)), readable);
    rig.wait(4 * MINUTE).see(pod("a", tekton(), watched, working(exited("first", "main"), second)));
    expect(rig.wait(HOUR).acts).toMatchObject([{ at: 10 * MINUTE }]);
  });

  test("with `end`, a file that cannot be read or understood ends nothing", () => {
    const rig = new Rig(ENDS).see(pod("unread", watched));
    rig.see(pod("unwritten", watched), { progressFault: null });
    rig.see(pod("garbled", watched), { ...readable, progressFault: { cause: "unreadable", fatalToArgo: false } });
    expect(rig.wait(HOUR).findings("unwritten")[0].message).toContain("has not been written");
    expect([rig.reasons("unread"), rig.verdict("garbled"), rig.acts]).toEqual([[], "refuse:work-in-progress", []]);
  });

  test("is not found where progress is switched off", () => {
    const rig = new Rig({ ...ENDS, progress: { enabled: false } });
    expect(rig.see(pod("a", watched), { progressFault: null }).wait(HOUR).conclusions).toEqual([]);
  });
});

describe("ProgressInvalid", () => {
  test("is reported once for as long as the fault lasts, and cleared by a good value", () => {
    const progressFault = { cause: "bare-number", fatalToArgo: true };
    const rig = new Rig().see(pod("a", argo()), { progressFault }).wait(MINUTE).tell("a", { progressFault });
    expect(rig.findings("a")[0].message).toMatch(
      /a number with no total.*crashes Argo's executor and ends the step in Error/,
    );
    expect(rig.tell("a", { progressFault: null }).history("a")).toEqual([
      "found ProgressInvalid",
      "cleared ProgressInvalid",
    ]);
  });

  test("names an annotation that cannot be used", () => {
    const [{ message }] = new Rig().see(pod("a", { badAnnotation: "stall-after" })).findings("a");
    expect(message).toContain("stepwarden/stall-after is not a duration");
  });
});
