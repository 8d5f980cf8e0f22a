import { expect, test } from "bun:test";
import { readRefusal } from "../../../agent/engines/refusal.ts";
import { ask, at, cause, event, exited, meta, pod, running, waiting } from "./objects.ts";

const answerFor = (phase, states, more?, events = []) =>
  ask("pod/p", {
    pods: [pod(meta("p", undefined, { labels: { "stepwarden/watch": "true" } }), phase, states, more)],
    events,
  });

const TOO_SMALL =
  "0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available: 3 Preemption is not helpful for scheduling.";
const unplaced = (message) => ({
  spec: { nodeName: undefined },
  status: { conditions: [{ type: "PodScheduled", status: "False", message }] },
});

test.each([
  [TOO_SMALL, "stuck"],
  [
    "0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available: 3 No preemption victims found for incoming pod.",
    "waiting",
  ],
  ["0/3 nodes are available: 3 Insufficient cpu.", "waiting"],
  ["0/3 nodes are available: 3 node(s) didn't match Pod's node affinity/selector.", "stuck"],
  ["0/1 nodes are available: 1 node(s) had untolerated taint {gpu: true}.", "stuck"],
  ["0/1 nodes are available: 1 node(s) had untolerated taint {node.kubernetes.io/not-ready: }.", "waiting"],
  ["0/3 nodes are available: 3 node(s) had volume node affinity conflict.", "stuck"],
  [
    '0/3 nodes are available: waiting for ephemeral volume controller to create the persistentvolumeclaim "p-v".',
    "waiting",
  ],
  ["0/3 nodes are available: 3 cannot allocate all claims.", "waiting"],
  ["0/3 nodes are available: 1 node(s) had untolerated taint {a: b}, 2 cannot allocate all claims.", "waiting"],
  ['running PreBind plugin "VolumeBinding": binding volumes: context deadline exceeded', "waiting"],
  ["pod group is not ready, 1 Pending, 4 minAvailable", "waiting"],
  ["0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims.", "waiting"],
])("the scheduler's %j is %s", async (message, verdict) => {
  expect(await answerFor("Pending", {}, unplaced(message))).toMatchObject({
    verdict,
    cause: cause("Unschedulable", "", message),
  });
});

test("a pod that no node fits only waits while an autoscaler adds one", async () => {
  const scaleUp = event("Pod/p", "TriggeredScaleUp", "pod triggered scale-up", 5, "Normal");
  expect(await answerFor("Pending", {}, unplaced(TOO_SMALL), [scaleUp])).toMatchObject({ verdict: "waiting" });
  const gaveUp = event("Pod/p", "NotTriggerScaleUp", "max node group size reached", 9, "Normal");
  expect(await answerFor("Pending", {}, unplaced(TOO_SMALL), [scaleUp, gaveUp])).toMatchObject({ verdict: "stuck" });
});

test("a pull that fails is stuck at once, with the reason that the back-off hides; one under way is a wait", async () => {
  const failure = [
    event("Pod/p", "Failed", 'Failed to pull image "app:1": app:1: not found'),
    event("Pod/p", "Failed", "Error: ImagePullBackOff", 8),
  ];
  const backOff = { main: waiting("ImagePullBackOff", 'Back-off pulling image "app:1"') };
  expect(await answerFor("Pending", backOff, {}, failure)).toMatchObject({
    verdict: "stuck",
    cause: cause("ImagePullFailed", "app:1", "not found"),
  });
  const pulling = [event("Pod/p", "Pulling", 'Pulling image "app:1"', 20, "Normal")];
  expect(await answerFor("Pending", backOff, {}, [...failure, ...pulling])).toMatchObject({ verdict: "waiting" });
  expect(await answerFor("Pending", { main: waiting("ContainerCreating") }, {}, pulling)).toMatchObject({
    verdict: "waiting",
    cause: cause("PullingImage"),
  });
});

test("a state that healthy pods pass through counts only once it has lasted", async () => {
  const created = (second) => {
    const object = pod(meta("p", undefined, { creationTimestamp: at(second) }), "Pending", { main: { waiting: {} } });
    object.status.containerStatuses[0].containerID = "containerd://1";
    return ask("pod/p", { pods: [object] });
  };
  expect(await created(80)).toMatchObject({ verdict: "waiting", trouble: false });
  expect(await created(-600)).toMatchObject({ verdict: "stuck", cause: cause("ContainerNotStarted") });
});

test.each([
  [{ a: exited(1, 20), b: exited(139, 10) }, /"b" exited 139 \(SIGSEGV/],
  [{ a: exited(2), b: exited(1) }, '"a" exited 2'],
  [{ "istio-proxy": exited(143, 9), main: exited(126) }, /"main" exited 126 \(its command cannot be executed/],
  [{ a: exited(137, 1, "ContainerStatusUnknown"), b: exited(137) }, /"b" exited 137 \(SIGKILL, with no OOM kill/],
])("the container that failed first is blamed: %#", async (states, summary) => {
  expect(await answerFor("Failed", states)).toMatchObject({
    verdict: "failed",
    cause: cause("ContainerFailed", summary),
  });
});

test("a pod's deadline and its node's refusal are told as such", async () => {
  const late = { spec: { activeDeadlineSeconds: 60 }, status: { reason: "DeadlineExceeded" } };
  expect((await answerFor("Failed", { main: exited(137) }, late)).cause).toMatchObject(cause("TimedOut", "1m"));
  const refused = { status: { reason: "OutOfcpu", message: "Pod was rejected" } };
  expect((await answerFor("Failed", {}, refused)).cause).toMatchObject(cause("PodFailed", "OutOfcpu", "rejected"));
});

test("a sidecar that outlasts the work is named, and is not called stuck without an agent's word", async () => {
  const states = { main: exited(0, -900), sidecar: { running: { startedAt: at(-999) } } };
  const pods = [pod(meta("p", undefined, { creationTimestamp: at(-999) }), "Running", states)];
  expect(await ask("p", { pods })).toMatchObject({
    verdict: "running",
    steps: [{ progress: 'only sidecar "sidecar" is left' }],
  });
});

test("a success that only an Event shows to be an eviction is trouble", async () => {
  const evicted = event(
    "Pod/p",
    "Evicted",
    "Pod ephemeral local storage usage exceeds the total limit of containers 10Mi. ",
  );
  expect(await answerFor("Succeeded", { main: exited(0) }, {}, [evicted])).toMatchObject({
    verdict: "succeeded",
    trouble: true,
    cause: cause("PodEvicted", "10Mi"),
  });
});

test("a pod whose sandbox has died is stuck, with no agent", async () => {
  const status = {
    conditions: [{ type: "PodReadyToStartContainers", status: "False" }],
    initContainerStatuses: [{ name: "prepare", containerID: "containerd://1", state: exited(0, 10, "Completed") }],
  };
  const more = { spec: { initContainers: [{ name: "prepare" }] }, status };
  expect(await answerFor("Pending", { main: waiting("PodInitializing") }, more)).toMatchObject({
    verdict: "stuck",
    cause: cause("SandboxLost"),
  });
});

test("a healthy pod has a verdict and no cause", async () => {
  expect(await answerFor("Running", { main: running })).toMatchObject({
    verdict: "running",
    trouble: false,
    cause: undefined,
  });
  expect(await answerFor("Succeeded", { main: exited(0) })).toMatchObject({
    verdict: "succeeded",
    trouble: false,
    cause: undefined,
  });
});

test.each([
  ["requests.cpu=500m", "requests.cpu=1", undefined],
  ["requests.cpu=1500m", "requests.cpu=1", true],
  ["requests.memory=1000Mi", "requests.memory=1Gi", undefined],
  ["pods=1,requests.memory=1Gi", "pods=9,requests.memory=1G", true],
  ["pods=1", "pods=0", true],
])("a request of %s under a quota of %s can never fit: %p", (requested, limited, isStuck) => {
  const message = `pods "p" is forbidden: exceeded quota: team, requested: ${requested}, used: ${limited}, limited: ${limited}`;
  expect(readRefusal(message).isStuck).toBe(isStuck);
});

test("a webhook's refusal names the webhook and not the pod, so that its runs are listed together", () => {
  const { summary } = readRefusal(
    'Error creating: admission webhook "policy.example.com" denied the request: no latest tags',
  );
  expect(summary).toBe(
    'no pod can be created: admission webhook "policy.example.com" denied the request: no latest tags.',
  );
  expect(readRefusal("Error (exit code 1)")).toBeUndefined();
});

test("a pod on a node that has stopped reporting is not running, whatever its last status says", async () => {
  const answerWith = (ready, containersReady, more = {}) => {
    const conditions = [
      { type: "Ready", status: ready, lastTransitionTime: at(30), ...more },
      { type: "ContainersReady", status: containersReady },
    ];
    return answerFor("Running", { main: running }, { status: { conditions } });
  };
  expect(await answerWith("False", "True")).toMatchObject({
    verdict: "waiting",
    since: at(30),
    cause: cause("NodeNotReady", '"n1"'),
  });
  expect(await answerWith("False", "True", { lastTransitionTime: at(-600) })).toMatchObject({ verdict: "stuck" });
  for (const healthy of [
    ["True", "True"],
    ["False", "False"],
    ["False", "True", { reason: "ReadinessGatesNotReady" }],
  ])
    expect(await answerWith(...healthy)).toMatchObject({ verdict: "running", cause: undefined });
});

test("a container that the kubelet has restarted says so while it runs", async () => {
  const progressIn = async (phase, state, restartCount) => {
    const containerStatuses = [{ name: "main", state, restartCount, lastState: restartCount ? exited(3, 5) : {} }];
    const more = { spec: { restartPolicy: "OnFailure" }, status: { containerStatuses } };
    return (await answerFor(phase, { main: state }, more)).steps[0].progress;
  };
  expect(await progressIn("Running", running, 4)).toBe('"main" restarted 4 times, last after exit code 3');
  expect(await progressIn("Running", running, 0)).toBeUndefined();
});

test("a success after restarts in place says so, and is no trouble", async () => {
  const answerAfter = (restartCount) => {
    const lastState = restartCount ? exited(137, 5, "OOMKilled") : {};
    const containerStatuses = [{ name: "main", state: exited(0, 20, "Completed"), restartCount, lastState }];
    return answerFor(
      "Succeeded",
      { main: {} },
      { spec: { restartPolicy: "OnFailure" }, status: { containerStatuses } },
    );
  };
  expect(await answerAfter(2)).toMatchObject({
    trouble: false,
    notes: [cause("Restarted", /2 times.*137 \(OOMKilled/)],
  });
  expect((await answerAfter(0)).notes).toEqual([]);
});

test("a pod that is deleted from a lost node is not blamed on the runtime", async () => {
  const causeWith = async (containersReady) => {
    const conditions = [
      { type: "Ready", status: "False", lastTransitionTime: at(-900) },
      { type: "ContainersReady", status: containersReady },
    ];
    const metadata = meta("p", undefined, { creationTimestamp: at(-999), deletionTimestamp: at(-600) });
    return (await ask("p", { pods: [pod(metadata, "Running", { main: running }, { status: { conditions } })] })).cause;
  };
  expect(await causeWith("True")).toMatchObject(cause("NodeNotReady"));
  expect(await causeWith("False")).toMatchObject(cause("StuckTerminating"));
});
