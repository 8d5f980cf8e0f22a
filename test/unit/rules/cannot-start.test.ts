import { describe, expect, test } from "bun:test";
import { MINUTE, SECOND } from "../../../agent/base/clock.ts";
import { ending, HOUR, Rig } from "./rig.ts";
import {
  argo,
  exited,
  FAILED,
  INITIALISING,
  NO_SANDBOX,
  pod,
  QUIET,
  running,
  sandboxFails,
  starting,
  waiting,
} from "./snapshots.ts";

describe("SandboxFailed", () => {
  test.each([
    ["addresses-exhausted", "evict"],
    ["network-plugin", "evict"],
    ["name-reserved", "evict"],
    ["runtime-timeout", "evict"],
    ["pause-image", "evict"],
    ["memory-limit-too-low", "refuse:not-the-node"],
    ["invalid-spec", "refuse:not-the-node"],
    ["unknown", "refuse:not-the-node"],
  ])("%s is reported at once; with `end`, after 10 min: %s", (cause, verdict) => {
    const [plain, moving] = [{}, ending("SandboxFailed")].map((config) =>
      new Rig(config).see(pod("a", argo(), NO_SANDBOX), { events: sandboxFails(cause) }),
    );
    expect(plain.findings("a")).toMatchObject([{ reason: "SandboxFailed", cause }]);
    expect(plain.wait(HOUR).acts).toEqual([]);
    expect(moving.wait(10 * MINUTE - 1).acts).toEqual([]);
    expect(moving.wait(1).verdict("a")).toBe(verdict);
  });

  test("age alone is no evidence", () => {
    const rig = new Rig(ending("SandboxFailed")).see(pod("a", argo(), NO_SANDBOX), { events: QUIET });
    expect(rig.wait(24 * HOUR).conclusions).toEqual([]);
  });

  test.each([
    ["the pod's status", (rig) => rig.see(pod("a", argo(), INITIALISING))],
    ["a later Event", (rig) => rig.tell("a", { events: { pulling: true } })],
    ["a process in its cgroup", (rig) => rig.tell("a", { events: sandboxFails(undefined, 5000), processes: "some" })],
  ])("is cleared when %s shows a sandbox", (_, heal) => {
    const rig = new Rig(ending("SandboxFailed")).see(pod("a", argo(), NO_SANDBOX), { events: sandboxFails() });
    heal(rig.wait(9 * MINUTE));
    expect(rig.history("a")).toEqual(["found SandboxFailed", "cleared SandboxFailed"]);
    expect(rig.verdict("a")).toBe("none");
  });

  test.each([3, 9.9])("a pod whose last failure was at %d min may have recovered unseen, and is not moved", (min) => {
    const rig = new Rig(ending("SandboxFailed"));
    const events = () => sandboxFails(undefined, Math.max(0, rig.clock.now() - min * MINUTE));
    rig.see(pod("a", argo(), NO_SANDBOX), { events }).wait(HOUR);
    expect([rig.reasons("a"), rig.acts]).toEqual([["SandboxFailed"], []]);
  });

  test("a pod whose Events are throttled is moved at the first failure after the wait", () => {
    const rig = new Rig(ending("SandboxFailed"));
    const events = () => sandboxFails(undefined, rig.clock.now() % (6 * MINUTE));
    rig.see(pod("a", argo(), NO_SANDBOX), { events }).wait(HOUR);
    expect(rig.acts).toMatchObject([{ at: 12 * MINUTE }]);
  });

  test("a failure that has grown old during another delay does not move the pod", () => {
    const rig = new Rig(ending("SandboxFailed"));
    const events = () => sandboxFails(undefined, Math.max(0, rig.clock.now() - 11 * MINUTE));
    rig.see(pod("a", argo(), NO_SANDBOX), { events }).view(false);
    expect(
      rig
        .wait(15 * MINUTE)
        .view(true)
        .wait(HOUR).acts,
    ).toEqual([]);
  });

  test("a pod whose Events can no longer be read is not moved", () => {
    const rig = new Rig(ending("SandboxFailed")).see(pod("a", argo(), NO_SANDBOX), { events: sandboxFails() });
    rig.wait(9 * MINUTE).tell("a", { events: undefined });
    expect([rig.wait(HOUR).verdict("a"), rig.acts]).toEqual(["wait:next-failure", []]);
  });

  test("the wait starts over when the cause becomes the node's", () => {
    const rig = new Rig(ending("SandboxFailed"));
    rig.see(pod("a", argo(), NO_SANDBOX), { events: sandboxFails("unknown") }).wait(HOUR);
    expect(rig.tell("a", { events: sandboxFails() }).wait(HOUR).acts).toMatchObject([{ at: HOUR + 10 * MINUTE }]);
  });

  test("stays on a pod that fails, since it has not healed", () => {
    const rig = new Rig().see(pod("a", NO_SANDBOX), { events: sandboxFails() });
    expect(rig.see(pod("a", NO_SANDBOX, FAILED)).reasons("a")).toEqual(["SandboxFailed"]);
  });
});

describe("VolumeStuck", () => {
  const fails = (obstacle) => ({
    events: { volume: { name: "data", obstacle, obstacleCode: "missing-secret", ageMs: 0 }, pulling: false },
  });
  const missing = fails('secret "token" does not exist');

  test("is reported after 2 min, and cleared when the pod starts", () => {
    const rig = new Rig().see(pod("a", NO_SANDBOX), missing);
    expect(rig.wait(2 * MINUTE - 1).reasons("a")).toEqual([]);
    expect(rig.wait(1).findings("a")[0].message).toBe(
      'VolumeStuck: volume "data" cannot be mounted: secret "token" does not exist. ' +
        "Create it, or correct the pod's reference.",
    );
    expect(rig.see(pod("a")).reasons("a")).toEqual([]);
  });

  test("a failure that ends within 2 min is never reported", () => {
    const rig = new Rig().see(pod("a", NO_SANDBOX), missing).wait(100 * SECOND);
    expect(rig.tell("a", { events: QUIET }).wait(HOUR).conclusions).toEqual([]);
  });

  test("is put off until the node is 5 min old", () => {
    const rig = new Rig({}, { nodeAgeMs: MINUTE }).see(pod("a", NO_SANDBOX), missing).wait(HOUR);
    expect(rig.conclusions).toMatchObject([{ kind: "found", at: 4 * MINUTE }]);
  });

  test("with `end`, a missing Secret is not moved, as it is missing everywhere", () => {
    const rig = new Rig(ending("VolumeStuck")).see(pod("a", argo(), NO_SANDBOX), missing);
    expect(rig.wait(HOUR).verdict("a")).toBe("refuse:not-the-node");
  });
});

describe("ImagePullFailed", () => {
  const pullFails = (reason) => waiting("main", "main", { reason, image: "app:1" });
  const backOff = starting(pullFails("ImagePullBackOff"));

  test("is reported after 2 min of failures of either name, and cleared when the image arrives", () => {
    const rig = new Rig().see(pod("a", starting(pullFails("ErrImagePull")))).wait(MINUTE);
    expect(
      rig
        .see(pod("a", backOff))
        .wait(MINUTE - 1)
        .reasons("a"),
    ).toEqual([]);
    expect(rig.wait(1).findings("a")[0].message).toMatch(/^ImagePullFailed: the image "app:1" of container "main"/);
    rig.see(pod("a", starting(pullFails("ErrImagePull")))).see(pod("a"));
    expect(rig.history("a")).toEqual(["found ImagePullFailed", "cleared ImagePullFailed"]);
  });

  test.each([
    ["evict", "it keeps failing", backOff, { ...QUIET, failureAgeMs: 0 }],
    ["wait:next-failure", "no Event shows a failure", backOff, QUIET],
    ["wait:grace", "a later pull is under way", backOff, { pulling: true }],
    ["refuse:not-the-node", "the name is invalid", starting(pullFails("InvalidImageName")), QUIET],
    [
      "refuse:work-in-progress",
      "another container works",
      starting(running("b", "main"), ...backOff.containers),
      QUIET,
    ],
    ["refuse:work-in-progress", "another has finished", starting(exited("b", "main"), ...backOff.containers), QUIET],
  ])("with `end`: %s when %s", (verdict, _, state, events) => {
    const rig = new Rig(ending("ImagePullFailed")).see(pod("a", argo(), state), { events });
    expect(rig.wait(HOUR).verdict("a")).toBe(verdict);
  });
});

describe("ContainerNotStarted", () => {
  const blocked = (reason, more) => starting(waiting("main", "main", { reason, ...more }));

  test.each([
    ["CreateContainerConfigError", undefined, "refuse:not-the-node"],
    ["CreateContainerError", undefined, "refuse:not-the-node"],
    ["RunContainerError", "id-main", "evict"],
    [undefined, "id-main", "evict"],
  ])("reason %p is reported after 2 min, and cleared by a start", (reason, id, verdict) => {
    const stuck = pod("a", argo(), blocked(reason, { id }));
    const rig = new Rig().see(stuck);
    expect(rig.wait(2 * MINUTE - 1).reasons("a")).toEqual([]);
    expect(rig.wait(1).reasons("a")).toEqual(["ContainerNotStarted"]);
    expect(rig.see(pod("a", argo())).reasons("a")).toEqual([]);
    expect(new Rig(ending("ContainerNotStarted")).see(stuck).wait(HOUR).verdict("a")).toBe(verdict);
  });

  test.each(["ContainerCreating", "PodInitializing", undefined])("reason %p is merely slow", (reason) => {
    expect(new Rig().see(pod("a", blocked(reason))).wait(HOUR).conclusions).toEqual([]);
  });

  test("a bad command is found through the back-offs of a pod that restarts, and is not the node's", () => {
    const rig = new Rig(ending("ContainerNotStarted"));
    const previous = { reason: "StartError", exitCode: 128 };
    for (let round = 0; round < 20; round++) {
      const reason = round % 2 ? "CrashLoopBackOff" : "RunContainerError";
      rig.see(pod("a", { restartPolicy: "OnFailure" }, blocked(reason, { id: `id-${round}`, previous }))).wait(MINUTE);
    }
    expect([rig.history("a"), rig.verdict("a")]).toEqual([["found ContainerNotStarted"], "refuse:not-the-node"]);
  });

  test("a program that starts and crashes is its owner's affair", () => {
    const state = blocked("CrashLoopBackOff", { id: "id-main", previous: { reason: "Error", exitCode: 1 } });
    expect(new Rig().see(pod("a", { restartPolicy: "OnFailure" }, state)).wait(HOUR).conclusions).toEqual([]);
  });
});
