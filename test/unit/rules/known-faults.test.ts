import { describe, expect, test } from "bun:test";
import { MINUTE } from "../../../agent/base/clock.ts";
import { CONTAINER, SANDBOX, VOLUME } from "./error-texts.ts";
import { created, ended, event, eventSource, idOf, limited, OWNERS, podObject, runs, waits } from "./objects.ts";
import { ENDS_ALL, Rig } from "./rig.ts";

/** Faults in the shapes that public bug reports show, from the Pod and its Events to the decision. */

const NO_SANDBOX = { sandbox: false, containers: [waits("main", "ContainerCreating")] };
const ARGO_WAITS = [waits("wait"), waits("main")];
const oomInit = (name) => ended(name, 0, "OOMKilled");
const always = (reason, message) => event(reason, message, 0, Infinity);

function watch(shape, { events = [], owner, config, ...facts } = {}) {
  const rig = new Rig(config);
  return rig.show(podObject(shape, owner), { events: eventSource(rig.clock, events), ...facts }).wait(20 * MINUTE);
}

describe("a pod that can never start is ended by default", () => {
  const initialized = [{ type: "Initialized", status: "True" }];

  test.each([
    [
      "an init container OOM-killed with exit code 0, on a kubelet with no sandbox condition",
      "InitContainerOOMKilled",
      { sandbox: null, conditions: initialized, init: [ended("init"), oomInit("prepare")], containers: ARGO_WAITS },
    ],
    [
      "the same in the second of three init containers",
      "InitContainerOOMKilled",
      { sandbox: false, init: [ended("init"), oomInit("driver"), waits("third")], containers: ARGO_WAITS },
    ],
    [
      "a container left created by a reboot",
      "SandboxLost",
      { sandbox: false, init: [created("init")], containers: ARGO_WAITS },
    ],
    [
      "a sandbox that a loaded kubelet judged changed",
      "SandboxLost",
      { sandbox: false, init: [ended("init")], containers: ARGO_WAITS },
    ],
  ])("%s", (_, reason, shape) => {
    const rig = watch(shape, { processes: "none" });
    expect(rig.history("a")).toEqual([`found ${reason}`]);
    expect(rig.acts).toMatchObject([{ reason, remedy: "evict" }]);
  });
});

describe("a sandbox that cannot be created", () => {
  test.each([
    ["awsAddresses", "addresses-exhausted", "evict"],
    ["hostLocalAddresses", "addresses-exhausted", "evict"],
    ["ciliumThrottled", "network-plugin", "evict"],
    ["pluginTimeout", "network-plugin", "evict"],
    ["timeout", "runtime-timeout", "evict"],
    ["reserved", "name-reserved", "evict"],
    ["pauseImage", "pause-image", "evict"],
    ["newRuncOom", "memory-limit-too-low", "refuse:not-the-node"],
    ["oldRuncOom", "memory-limit-too-low", "refuse:not-the-node"],
    ["crunOom", "memory-limit-too-low", "refuse:not-the-node"],
    ["sysctl", "invalid-spec", "refuse:not-the-node"],
    ["runtimeClass", "invalid-spec", "refuse:not-the-node"],
    ["novel", "unknown", "refuse:not-the-node"],
  ])("%s has the cause %s; with `end`: %s", (text, cause, verdict) => {
    const events = [always("FailedCreatePodSandBox", SANDBOX[text])];
    expect(watch(NO_SANDBOX, { events }).acts).toEqual([]);
    const rig = watch(NO_SANDBOX, { events, config: ENDS_ALL });
    expect([rig.findings("a")[0].cause, rig.verdict("a")]).toEqual([cause, verdict]);
  });

  test("new sandbox ids and combined Events are not news", () => {
    const again = `(combined from similar events): ${SANDBOX.awsAddresses.replaceAll("5f", "a0")}`;
    const events = [
      event("FailedCreatePodSandBox", SANDBOX.awsAddresses),
      event("FailedCreatePodSandBox", again, MINUTE, Infinity),
    ];
    expect(watch(NO_SANDBOX, { events }).history("a")).toEqual(["found SandboxFailed"]);
  });

  test.each(["apparmor-check", "hostname-probe", "sysctl-tuner", "cni-upgrade", "oom-drill", "timeout-test"])(
    "the pod's own name, %s, does not decide the cause",
    (name) => {
      const message = SANDBOX.novel.replace("desc = ", `desc = failed to start sandbox container for pod "${name}": `);
      const rig = watch(NO_SANDBOX, { events: [always("FailedCreatePodSandBox", message)] });
      expect(rig.findings("a")).toMatchObject([{ cause: "unknown" }]);
    },
  );
});

test("with `end`, a pull that goes on failing is moved at its first failure after the wait", () => {
  const events = [event("Failed", "Error: ImagePullBackOff", 0, Infinity, 4 * MINUTE)];
  const rig = watch({ containers: [waits("main", "ImagePullBackOff")] }, { events, config: ENDS_ALL });
  expect(rig.acts).toMatchObject([{ reason: "ImagePullFailed", remedy: "evict", at: 16 * MINUTE }]);
});

test.each([
  ["pvc-2", ["VolumeStuck"]],
  ["pvc-1", []],
])("after the one Event that says that pvc-1 is attached elsewhere, %s is attached: %p", (name, reasons) => {
  const events = [
    event("FailedAttachVolume", VOLUME.multiAttach),
    event("SuccessfulAttachVolume", `AttachVolume.Attach succeeded for volume "${name}" `, 5000),
  ];
  expect(watch(NO_SANDBOX, { events }).reasons("a")).toEqual(reasons);
});

describe("other faults are named, and not ended by default", () => {
  const wait = runs("wait");
  const active = (...containers) => ({ phase: "Running", containers });
  const over = (phase, ...containers) => ({ phase, sandbox: false, containers });
  const blocked = (reason, message) => ({ containers: [waits("main", reason, message)] });
  const leaving = (shape, deletionGracePeriodSeconds, finalizers = []) => ({
    ...shape,
    metadata: { deletionTimestamp: "2030-01-01T00:00:30Z", deletionGracePeriodSeconds, finalizers },
  });
  const oomKills = { [idOf("main")]: { count: 1 } };
  const tekton = OWNERS.tekton("run");
  const lost = ended("main", 137, "ContainerStatusUnknown");
  const startError = ended("main", 128, "StartError", {}, { message: CONTAINER.frozen, startedAt: new Date(0) });
  const mount = (text) => ({ events: [always("FailedMount", text)] });

  test.each([
    [
      "a success that was OOM-killed",
      over("Succeeded", ended("main", 0, "OOMKilled")),
      {},
      [/^ContainerOOM.*incomplete/],
    ],
    ["an OOM that the runtime missed", over("Failed", ended("main", 137)), { oomKills }, [/^ContainerOOMKilled/]],
    [
      "a Tekton step OOM-killed while the next one waits",
      active(ended("step-a", 137, "OOMKilled"), runs("step-b")),
      { owner: tekton, missingExitFiles: ["step-a"] },
      [/^ContainerOOMKilled: container "step-a"/, /^ExecutorHung/],
    ],
    [
      "an init OOM in a pod that has failed",
      { ...over("Failed", waits("step-a")), init: [ended("prepare", 137, "OOMKilled", limited("64Mi"))] },
      { owner: tekton },
      [/^InitContainerOOMKilled.*64Mi limit and exited 137/],
    ],
    [
      "a Secret missing from the environment",
      blocked("CreateContainerConfigError", 'secret "token" not found'),
      {},
      [/^ContainerNotStarted.*Secret "token" does not exist/],
    ],
    [
      "a missing command, in the back-off between two tries",
      active({
        ...waits("main", "CrashLoopBackOff", "back-off 10s restarting failed container=main pod=subpath-test"),
        lastState: {
          terminated: { reason: "StartError", exitCode: 128, message: "executable file not found in $PATH" },
        },
      }),
      {},
      [/^ContainerNotStarted.*its command is not in the image/],
    ],
    [
      "a runtime blocked on a mount",
      blocked("CreateContainerError", CONTAINER.reserved),
      {},
      [/^ContainerNotStarted.*name is reserved/],
    ],
    [
      "a main container that could not be started",
      active(wait, startError),
      { missingExitFiles: ["main"] },
      [/^ContainerNotStarted.*StartError/, /^ExecutorHung/],
    ],
    [
      "an init container that stays created in a good sandbox",
      { init: [created("init")], containers: ARGO_WAITS },
      {},
      [/^ContainerNotStarted.*created, never started/],
    ],
    [
      "a kubelet's eviction, whose exit code 137 is invented",
      { ...over("Failed", lost), status: { reason: "Evicted" } },
      { first: active(runs("main")) },
      [/^PodEvicted: /],
    ],
    [
      "an init container's image that does not exist",
      { init: [waits("fetch", "ImagePullBackOff")], containers: ARGO_WAITS },
      {},
      [/^ImagePullFailed: the image "app:1" of container "fetch"/],
    ],
    [
      "a Secret missing from a volume",
      NO_SANDBOX,
      mount(VOLUME.missingSecret),
      [/"creds".*"deploy-key" does not exist/],
    ],
    ["a mount whose options are not repeated", NO_SANDBOX, mount(VOLUME.withOptions), [/^VolumeStuck(?!.*hunter2)/]],
    [
      "an OOM that took the executor with it",
      active(wait, ended("main", 137, "OOMKilled")),
      { missingExitFiles: ["main"] },
      [/^ContainerOOMKilled/, /^ExecutorHung/],
    ],
    ["an injected proxy that never stops", active(ended("main"), runs("istio-proxy")), {}, [/^SidecarOutlivesStep/]],
    [
      "a finalizer that nobody removes",
      leaving(over("Succeeded", ended("main")), 0, ["batch.kubernetes.io/job-tracking"]),
      { mounts: [] },
      [/^StuckTerminating.*job-tracking/],
    ],
    [
      "a network that cannot be torn down",
      leaving(active(ended("main", 143)), 30),
      { mounts: ["token"] },
      [/^StuckTerminating.*not stopped its sandbox/],
    ],
    [
      "a process that cannot be killed",
      leaving(active(runs("main")), 30),
      { mounts: [] },
      [/^StuckTerminating.*not stopped container "main"/],
    ],
    [
      "a busy mount",
      leaving(over("Failed", ended("main", 143)), 30),
      { mounts: ["data"] },
      [/^StuckTerminating.*"data" is still mounted/],
    ],
  ])("%s", (_, shape, { first, ...facts }, messages) => {
    const rig = first ? watch(first).show(podObject(shape)) : watch(shape, facts);
    expect(rig.findings("a").map(({ message }) => message)).toEqual(messages.map((m) => expect.stringMatching(m)));
    expect(rig.acts).toEqual([]);
  });
});
