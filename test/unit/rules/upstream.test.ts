import { describe, expect, test } from "bun:test";
import { MINUTE, SECOND } from "../../../agent/base/clock.ts";
import { SANDBOX } from "./error-texts.ts";
import { ended, event, eventSource, idOf, limited, OWNERS, podObject, runs, waits } from "./objects.ts";
import { ENDS_ALL, HOUR, Rig } from "./rig.ts";
import { deleting, exited, pod, working } from "./snapshots.ts";

/** Where kubelets, runtimes and plugins behave otherwise than those of the test cluster. */

const NO_SANDBOX = { sandbox: false, containers: [waits("main", "ContainerCreating")] };
const stopped = (init, more) => ({ sandbox: false, init: [init], containers: [waits("main")], ...more });

function watch(shape, { events = [], config, ...facts } = {}) {
  const rig = new Rig(config);
  return rig.show(podObject(shape), { events: eventSource(rig.clock, events), ...facts });
}

describe.each(["cri-o", "containerd"])("on %s, a pod whose status looks dead", (runtime) => {
  const shape = stopped(ended("prepare"), { runtime });

  test("is ended after a minute if it shows no sign of life", () => {
    const events = ["Pulling", "Pulled", "Started"].map((reason) => event(reason, ""));
    expect(watch(shape, { events, processes: "none" }).wait(HOUR).acts).toMatchObject([{ at: MINUTE }]);
  });

  test.each([
    ["its cgroup has processes", { processes: "some" }],
    ["an image is being pulled", { events: [event("Pulling", "", 20 * SECOND)] }],
    ["the kubelet keeps trying to build a sandbox", { events: [event("FailedCreatePodSandBox", "", 0, Infinity)] }],
  ])("is left while %s", (_, facts) => {
    expect(watch(shape, { processes: "none", ...facts }).wait(HOUR).acts).toEqual([]);
  });

  test("is left if a process appears just before the wait is over", () => {
    let processes = "none";
    const rig = watch(shape, { processes: () => processes }).wait(MINUTE - 1);
    processes = "some";
    expect([rig.wait(HOUR).acts, rig.reasons("a")]).toEqual([[], []]);
  });

  test("is not spared for the processes that it had while it ran", () => {
    const rig = new Rig().show(podObject(stopped(runs("prepare"), { runtime })));
    rig.observe({ kind: "fact", uid: "a", name: "processes", value: "some" }).wait(SECOND);
    expect(rig.show(podObject(shape), { events: eventSource(rig.clock, []) }).wait(HOUR).remedies).toEqual(["evict"]);
  });

  test("is left, on CRI-O alone, while its Events cannot be read", () => {
    const rig = new Rig().show(podObject(shape), { processes: "none" }).wait(HOUR);
    expect(rig.remedies).toEqual(runtime === "cri-o" ? [] : ["evict"]);
  });
});

describe("container restart rules", () => {
  const ruled = (action, operator, values) => ({
    restartPolicy: "Never",
    restartPolicyRules: [{ action, exitCodes: { operator, values } }],
  });

  test.each([
    ["a Restart rule", 0, ruled("Restart", "In", [42]), true],
    ["a Restart rule that matches", 42, ruled("Restart", "In", [42]), true],
    ["a restart policy of its own", 0, { restartPolicy: "OnFailure" }, true],
    ["a RestartAllContainers rule that does not match", 0, ruled("RestartAllContainers", "NotIn", [0]), true],
    ["a RestartAllContainers rule that matches", 0, ruled("RestartAllContainers", "In", [0]), false],
    ["a RestartAllContainers rule that matches by NotIn", 137, ruled("RestartAllContainers", "NotIn", [0]), false],
  ])("with %s and exit code %d, a pod with no sandbox", (_, exitCode, spec, isDead) => {
    const rig = watch(stopped(ended("prepare", exitCode, "OOMKilled", spec))).wait(HOUR);
    expect(rig.remedies).toEqual(isDead ? ["evict"] : []);
    expect(rig.findings("a")[0].message.includes("the kubelet runs it again")).toBe(!isDead);
  });
});

test.each([
  ["FailedCreatePodSandBox", 'plugin type="azure-vnet" failed (add): not enough IPs available', "addresses-exhausted"],
  ["FailedCreatePodSandBox", 'plugin type="azure-vnet" failed (add): No available addresses', "addresses-exhausted"],
  [
    "FailedCreatePodSandBox",
    'plugin type="cilium-cni" failed (add): all CIDR ranges are exhausted',
    "addresses-exhausted",
  ],
  [
    "FailedCreatePodSandBox",
    "set memory limit 102400 too low; should be at least 12582912 bytes",
    "memory-limit-too-low",
  ],
  ["FailedCreatePodSandBox", "runtime does not support user namespaces", "invalid-spec"],
  [
    "FailedPrepareDynamicResources",
    "Failed to prepare dynamic resources: context deadline exceeded",
    "dynamic-resources",
  ],
  ["FailedCreatePodSandBox", SANDBOX.pluginTimeout, "network-plugin"],
])("%s: %j has the cause %s", (reason, message, cause) => {
  const rig = watch(NO_SANDBOX, { events: [event(reason, message, 0, Infinity)] }).wait(MINUTE);
  expect(rig.findings("a")).toMatchObject([{ reason: "SandboxFailed", cause }]);
});

test("a volume that waits to be detached elsewhere is reported as such, and its pod is left", () => {
  const message = 'Waiting for detach for volume "pvc-1" Volume is already exclusively attached to one node';
  const rig = watch(NO_SANDBOX, { config: ENDS_ALL, events: [event("FailedAttachVolume", message, 0, Infinity)] }).wait(
    HOUR,
  );
  expect(rig.findings("a")[0].summary).toBe('volume "pvc-1" cannot be mounted: it is still attached to another node.');
  expect(rig.acts).toEqual([]);
});

test("CRI-O's refusal of a container's memory limit is named", () => {
  const main = waits(
    "main",
    "CreateContainerError",
    "set memory limit 102400 too low; should be at least 12582912 bytes",
  );
  expect(
    watch({ containers: [main] })
      .wait(HOUR)
      .findings("a")[0].summary,
  ).toContain("memory limit is too low");
});

test.each([
  [
    'failed to pull and unpack image "docker.io/library/model:2": gone',
    'the image "model:2" of volume "weights" in container',
  ],
  ['Back-off pulling image "model:2"', 'the image "model:2" of volume "weights" in container'],
  ['Back-off pulling image "app:1"', 'the image "app:1" of container'],
  ['Back-off pulling image "big-model:2"', 'the image "app:1" of container'],
])("with an image volume, %j is about %s", (message, words) => {
  const main = waits("main", "ErrImagePull", message, { volumeMounts: [{ name: "weights", mountPath: "/w" }] });
  const spec = { volumes: [{ name: "weights", image: { reference: "model:2" } }] };
  expect(
    watch({ containers: [main], spec })
      .wait(HOUR)
      .findings("a")[0].summary,
  ).toStartWith(words);
});

test.each([
  [{}, undefined, "hit the pod's 1Gi limit", "Raise the pod's memory limit"],
  [limited("512Mi"), "pod", "hit the pod's 1Gi limit", "Raise the pod's memory limit"],
  [limited("512Mi"), "container", "hit its 512Mi limit and", "and the pod's"],
  [limited("512Mi"), undefined, "hit its 512Mi limit or the pod's 1Gi", "and the pod's"],
  [{}, "node", "when the node ran short", "request"],
])("under a pod-level limit, a container with %j killed in scope %s", (spec, scope, what, fix) => {
  const shape = { phase: "Failed", containers: [ended("main", 137, "OOMKilled", spec)], spec: limited("1Gi") };
  const rig = new Rig().show(podObject(shape, OWNERS.labelled()), {
    oomKills: { [idOf("main")]: { count: 1, scope } },
  });
  expect(rig.findings("a")).toMatchObject([
    { summary: expect.stringContaining(what), fix: expect.stringContaining(fix) },
  ]);
});

test.each([
  [null, "unknown"],
  [[], "runtime"],
])("a terminating pod whose mounts read as %j has the cause %s", (mounts, cause) => {
  const rig = new Rig();
  rig.see(pod("a", working(exited("main", "main")), { sandboxReady: false }, deleting(rig.clock.wall())), { mounts });
  expect(rig.wait(HOUR).findings("a")).toMatchObject([{ reason: "StuckTerminating", cause }]);
});
