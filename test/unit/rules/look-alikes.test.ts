import { describe, expect, test } from "bun:test";
import { MINUTE, SECOND } from "../../../agent/base/clock.ts";
import { snapshotOf } from "../../../agent/engines/catalog.ts";
import { CONTAINER, NETWORK_NOT_READY, SANDBOX, VOLUME } from "./error-texts.ts";
import { ended, event, eventSource, idOf, OWNERS, podObject, runs, STRANGERS, template, waits } from "./objects.ts";
import { ENDS_ALL, HOUR, Rig } from "./rig.ts";

/** Pods that look stuck and are not. Unless a test says otherwise, every rule that can end a pod is set to. */

const NO_SANDBOX = { sandbox: false, containers: [waits("main", "ContainerCreating")] };
const STARTED = { phase: "Running", containers: [runs("main")] };
const blocked = (reason, message) => ({ containers: [waits("main", reason, message)] });
const active = (...containers) => ({ phase: "Running", containers });

/** The pod has this shape for so long, and then starts. */
function startsAfter(ms, shape, events = [], { nodeAgeMs, ...facts } = {}) {
  const rig = new Rig(ENDS_ALL, { nodeAgeMs });
  rig.show(podObject(shape), { events: eventSource(rig.clock, events), ...facts });
  return rig
    .wait(ms)
    .show(podObject(STARTED))
    .wait(20 * MINUTE);
}

describe("never reported", () => {
  const pulling = event("Pulling", 'Pulling image "app:1"');
  const walk = "Setting volume ownership for /var/lib/kubelet/pods/a is taking longer than expected, 40000 files";

  test.each([
    ["a slow start with no Event at all", 3 * HOUR, NO_SANDBOX, []],
    ["a small image queued behind a large one, or a pull that trickles", 3 * HOUR, NO_SANDBOX, [pulling]],
    ["a long download in an init container", 3 * HOUR, { init: [runs("fetch")], containers: [waits("main")] }, []],
    ["an ownership walk, on an old kubelet", HOUR, NO_SANDBOX, [event("FailedMount", VOLUME.slow, 2 * MINUTE, HOUR)]],
    [
      "an ownership walk after one failed mount",
      HOUR,
      NO_SANDBOX,
      [event("FailedMount", VOLUME.missingDriver), event("VolumePermissionChangeInProgress", walk, 30 * SECOND, HOUR)],
    ],
    [
      "a volume that moves between nodes in seconds",
      16 * SECOND,
      NO_SANDBOX,
      [event("FailedAttachVolume", VOLUME.multiAttach)],
    ],
    ["a registry's rate limit", 90 * SECOND, blocked("ErrImagePull", "pull QPS exceeded"), []],
    ["an overloaded runtime that catches up", 100 * SECOND, blocked("CreateContainerError", CONTAINER.reserved), []],
    [
      "a pod on CRI-O with no process between two containers",
      HOUR,
      { sandbox: null, runtime: "cri-o", init: [ended("init")], containers: [waits("main")] },
      [pulling],
    ],
  ])("%s", (_, ms, shape, events) => {
    expect(startsAfter(ms, shape, events, { processes: "none" }).conclusions).toEqual([]);
  });

  test("a storage driver that is not up yet on a new node", () => {
    const events = [event("FailedMount", VOLUME.missingDriver, 0, 4 * MINUTE)];
    expect(startsAfter(4 * MINUTE, NO_SANDBOX, events, { nodeAgeMs: 0 }).conclusions).toEqual([]);
  });

  const native = { restartPolicy: "Always" };
  const hoursAway = { deletionTimestamp: "2030-01-01T12:00:00Z", deletionGracePeriodSeconds: 43_200 };
  const debugging = { args: ["-breakpoint_on_failure"] };
  const tekton = OWNERS.tekton("run");

  test.each([
    ["a native sidecar that runs throughout", { ...STARTED, init: [runs("proxy", native)] }],
    [
      "a native sidecar that is killed at the end",
      { phase: "Succeeded", sandbox: false, init: [ended("proxy", 137, "Error", native)], containers: [ended("main")] },
    ],
    ["a pod at work in a 12 h grace period", { ...STARTED, metadata: hoursAway }],
    ["Argo's executor saving outputs through a proxy", active(runs("wait"), ended("main"), runs("istio-proxy"))],
    [
      "a daemon step",
      { ...active(runs("wait"), runs("main")), init: [ended("init", 0, "Completed", template({ daemon: true }))] },
    ],
    ["a resource template that waits for hours", STARTED],
    [
      "a containerSet member that waits for another",
      {
        ...active(runs("wait"), ended("a"), runs("b")),
        init: [
          ended("init", 0, "Completed", template({ containerSet: { containers: [{ name: "a" }, { name: "b" }] } })),
        ],
      },
    ],
    [
      "Tekton steps that wait their turn",
      active(ended("step-a"), runs("step-b"), runs("step-c"), runs("sidecar-db")),
      tekton,
    ],
    ["a Tekton breakpoint", active(ended("step-a", 1, "Error", debugging), runs("sidecar-db")), tekton],
    [
      "a Tekton pod kept on cancel",
      { ...active(ended("step-a", 1), runs("sidecar-db")), annotations: { "tekton.dev/cancel": "CANCEL" } },
      tekton,
    ],
  ])("%s", (_, shape, ...[owner]) => {
    const facts = { missingExitFiles: [], mounts: [], taskRun: { attempt: "current", retriesLeft: 1 } };
    const rig = new Rig(ENDS_ALL).show(podObject(shape, owner), facts).wait(3 * HOUR);
    expect([rig.reasons("a"), rig.conclusions]).toEqual([[], []]);
  });

  test("an Argo debug pause, however silent", () => {
    const mounted = { volumeMounts: [{ name: "v", mountPath: "/v" }] };
    const shape = (env) => ({
      ...active(runs("main", { ...mounted, env })),
      spec: { volumes: [{ name: "v", emptyDir: {} }] },
      annotations: { "stepwarden/stall-after": "1m", "stepwarden/progress-file": "/v/progress" },
    });
    const reasons = (env) =>
      new Rig()
        .show(podObject(shape(env)), { progressFault: null })
        .wait(HOUR)
        .reasons("a");
    expect(reasons([{ name: "ARGO_DEBUG_PAUSE_AFTER", value: "true" }])).toEqual([]);
    expect(reasons([])).toEqual(["ProgressStalled"]);
  });

  test.each(Object.keys(STRANGERS))("%s is not looked at", (name) => {
    expect(snapshotOf(podObject(STARTED, STRANGERS[name]("owner-uid")))).toBeUndefined();
  });
});

describe("reported, cleared, and never ended", () => {
  const failing = (text, untilMs) => event("FailedCreatePodSandBox", text, 0, untilMs);

  test.each([
    [
      "an address pool that warms up",
      "SandboxFailed",
      90 * SECOND,
      NO_SANDBOX,
      [failing(SANDBOX.awsAddresses, 80 * SECOND)],
    ],
    [
      "a slow pull after a failed sandbox",
      "SandboxFailed",
      HOUR,
      NO_SANDBOX,
      [failing(SANDBOX.awsAddresses, 9 * MINUTE), event("Pulling", "Pulling image", 9.5 * MINUTE)],
    ],
    [
      "the same, with the Event of the pull dropped",
      "SandboxFailed",
      HOUR,
      NO_SANDBOX,
      [failing(SANDBOX.awsAddresses, 9 * MINUTE)],
    ],
    [
      "a network plugin that is not up yet",
      "SandboxFailed",
      4 * MINUTE,
      NO_SANDBOX,
      [event("NetworkNotReady", NETWORK_NOT_READY, 0, 4 * MINUTE)],
    ],
    [
      "a volume still attached to a lost node",
      "VolumeStuck",
      HOUR,
      NO_SANDBOX,
      [event("FailedAttachVolume", VOLUME.multiAttach, 0, HOUR)],
    ],
    [
      "an overloaded runtime",
      "ContainerNotStarted",
      HOUR,
      blocked("CreateContainerError", "context deadline exceeded"),
      [],
    ],
    [
      "an SELinux relabel of hours",
      "ContainerNotStarted",
      4 * HOUR,
      blocked("CreateContainerError", CONTAINER.relabelling),
      [],
    ],
    [
      "a name reserved after the clock went back",
      "ContainerNotStarted",
      HOUR,
      blocked("CreateContainerError", CONTAINER.reserved),
      [],
    ],
    [
      "an ownership walk after one failed mount, on an old kubelet",
      "VolumeStuck",
      HOUR,
      NO_SANDBOX,
      [event("FailedMount", VOLUME.missingDriver), event("FailedMount", VOLUME.slow, 2 * MINUTE, HOUR, 2 * MINUTE)],
    ],
    [
      "a long pull after a failed one",
      "ImagePullFailed",
      HOUR,
      blocked("ErrImagePull", "pull QPS exceeded"),
      [event("Failed", "pull QPS exceeded"), event("Pulling", "Pulling image", 15 * SECOND)],
    ],
    [
      "a long pull after failed ones, with the Event of the pull dropped",
      "ImagePullFailed",
      HOUR,
      blocked("ImagePullBackOff", "Back-off pulling image"),
      [event("Pulling", "Pulling image"), event("Failed", "Error: ImagePullBackOff", SECOND, 14 * MINUTE)],
    ],
  ])("%s", (_, reason, ms, shape, events) => {
    const rig = startsAfter(ms, shape, events);
    expect([rig.history("a"), rig.acts]).toEqual([[`found ${reason}`, `cleared ${reason}`], []]);
  });
});

test("by default, a worker that its supervisor replaces after an OOM is only reported", () => {
  const rig = new Rig().show(podObject(STARTED), { oomKills: { [idOf("main")]: { count: 3 } } }).wait(3 * HOUR);
  expect([rig.reasons("a"), rig.acts]).toEqual([["ProcessOOMKilled"], []]);
});

test("a replacement that lands on the same node all night is evicted twice", () => {
  const rig = new Rig(ENDS_ALL);
  const events = eventSource(rig.clock, [event("FailedCreatePodSandBox", SANDBOX.pauseImage, 0, Infinity)]);
  for (let n = 0; n < 30; n++)
    rig
      .show(podObject(NO_SANDBOX, undefined, `p${n}`), { events })
      .wait(15 * MINUTE)
      .remove(`p${n}`);
  expect(rig.remedies).toEqual(["evict", "evict"]);
});

test("a node whose runtime does not answer is reported once, and no pod is moved", () => {
  const rig = new Rig(ENDS_ALL);
  const events = eventSource(rig.clock, [event("FailedCreatePodSandBox", SANDBOX.timeout, 0, Infinity, 4 * MINUTE)]);
  for (let n = 0; n < 8; n++) rig.show(podObject(NO_SANDBOX, OWNERS.argo(`wf${n}`), `p${n}`), { events });
  expect([rig.wait(HOUR).history(), rig.acts]).toEqual([["found NodeUnhealthy"], []]);
});

test.each([HOUR, -HOUR])("a step of the wall clock by %d ms moves no deadline", (stepMs) => {
  const rig = new Rig().show(podObject({ sandbox: false, init: [ended("init")], containers: [waits("main")] }));
  rig.wait(SECOND).clock.jumpWall(stepMs);
  expect(rig.view(true).wait(HOUR).acts).toMatchObject([{ at: MINUTE }]);
});
