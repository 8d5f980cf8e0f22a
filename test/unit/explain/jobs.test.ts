import { expect, test } from "bun:test";
import { captured } from "./captured.ts";
import { ask, at, cause, event, exited, meta, NOW_MS, pod, running } from "./objects.ts";

const MINUTE = 60_000;

test.each([
  ["load", "failed", "QuotaExceeded", "resources"],
  ["image-timeout", "failed", "ImagePullFailed", "infrastructure"],
  ["job-room-timeout", "failed", "Unschedulable", "resources"],
  ["job-drained", "failed", "PodDisrupted", "infrastructure"],
  ["spread", "stuck", "Unschedulable", "definition"],
])("the real Job %s is %s for %s", async (name, verdict, reason, causeClass) => {
  expect(await ask(name, await captured(`job/${name}`))).toMatchObject({
    verdict,
    cause: { reason, class: causeClass },
  });
});

test("a Job that never had a pod is not told to take longer, even when its Events have expired", async () => {
  expect((await ask("load", { ...(await captured("job/load")), events: [] })).cause.reason).toBe("NoPod");
});

test("an index that has failed for good is not filed as retried", async () => {
  const objects = await captured("job/indexed");
  expect(await ask("indexed", objects)).toMatchObject({ history: [], notes: [cause("IndexFailed")] });
  delete objects.jobs[0].status.failedIndexes;
  expect(await ask("indexed", objects)).toMatchObject({ history: [{ name: "index 0" }], notes: [] });
});

const failedJob = (reason) => ({
  metadata: meta("load"),
  spec: { activeDeadlineSeconds: 60, template: {} },
  status: {
    startTime: at(0),
    failed: 1,
    conditions: [{ type: "Failed", status: "True", reason, lastTransitionTime: at(60) }],
  },
});

test("a deadline that ends a series of failures follows them, and one long after a failure does not", async () => {
  const reasonIf = async (second) => {
    const pods = [pod(meta("p", "Job/load"), "Failed", { main: exited(3, second) })];
    return (await ask("load", { jobs: [failedJob("DeadlineExceeded")], pods })).cause.reason;
  };
  expect([await reasonIf(40), await reasonIf(5)]).toEqual(["ContainerFailed", "TimedOut"]);
});

test.each([
  ["Preempted", "Preempted by pod 1 on node n1", "PodDisrupted"],
  ["TaintManagerEviction", "Marking for deletion Pod ci/p", "PodDisrupted"],
  ["TaintManagerEviction", "Cancelling deletion of Pod ci/p", "PodGone"],
  ["Evicted", "Evicted pod: Forceful Termination", "PodDisrupted"],
  ["Evicted", "The node was low on resource: memory.", "PodEvicted"],
  ["Killing", "Container main failed liveness probe", "PodGone"],
])("a vanished pod's Event %s (%s) gives %s", async (reason, message, expected) => {
  const events = [event("Job/load", "SuccessfulCreate", "Created pod: p", 1), event("Pod/p", reason, message, 55)];
  const { cause } = await ask("load", { jobs: [failedJob("BackoffLimitExceeded")], events });
  expect(cause).toMatchObject({ reason: expected, class: expected === "PodGone" ? "step" : "infrastructure" });
});

test("a pod that is being drained is infrastructure", async () => {
  const conditions = [{ type: "DisruptionTarget", status: "True", reason: "EvictionByEvictionAPI" }];
  const metadata = meta("p", "Job/load", { deletionTimestamp: at(100), deletionGracePeriodSeconds: 30 });
  const pods = [pod(metadata, "Running", { main: running }, { status: { conditions } })];
  const { cause } = await ask("load", { jobs: [{ metadata: meta("load"), status: { active: 1 } }], pods });
  expect(cause).toMatchObject({ reason: "Terminating", class: "infrastructure" });
});

function unplaced(message, events = [], laterMs = 0) {
  const spec = { nodeName: undefined, volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] };
  const status = {
    conditions: [{ type: "PodScheduled", status: "False", message: `0/1 nodes are available: ${message}.` }],
  };
  const pods = [pod(meta("p", "Job/load"), "Pending", {}, { spec, status })];
  return ask("load", {
    jobs: [{ metadata: meta("load"), status: { active: 1 } }],
    pods,
    events,
    nowMs: NOW_MS + laterMs,
  });
}

test("a taint that the scheduler does not name may be a new node's for five minutes", async () => {
  const message = "1 node(s) had untolerated taint(s)";
  expect((await unplaced(message)).verdict).toBe("waiting");
  expect((await unplaced(message, [], 5 * MINUTE)).verdict).toBe("stuck");
  expect((await unplaced(message, [event("Pod/p", "TriggeredScaleUp", "")], 5 * MINUTE)).verdict).toBe("waiting");
  expect((await unplaced("1 node(s) had untolerated taint {gpu: true}")).verdict).toBe("stuck");
});

test("a pod that must join another is told to wait for room only if that one's node is full", async () => {
  const apart = "node(s) didn't match pod affinity rules";
  expect((await unplaced(`1 ${apart}`)).cause.fix).toContain("must run beside");
  expect((await unplaced(`1 Insufficient cpu, 2 ${apart}`)).cause.fix).toContain("Wait for room");
});

const ofClaim = (reason, message, second = 5, uid = "data") =>
  event(`PersistentVolumeClaim/data/${uid}`, reason, message, second);
const NO_CLASS = ofClaim("ProvisioningFailed", 'storageclass.storage.k8s.io "fast" not found');
const UNBOUND = "pod has unbound immediate PersistentVolumeClaims";

test.each([
  ["stuck", [NO_CLASS]],
  ["waiting", [NO_CLASS, ofClaim("WaitForFirstConsumer", "", 9, "anew")]],
  [
    "waiting",
    [{ ...NO_CLASS, source: { component: "persistentvolume-controller" } }, ofClaim("ExternalProvisioning", "", 9)],
  ],
  ["stuck", [ofClaim("FailedBinding", "no persistent volumes available for this claim and no storage class is set")]],
  ["stuck", [ofClaim("ProvisioningFailed", "rpc error: code = Internal"), ofClaim("Provisioning", "", 9)]],
  ["waiting", [ofClaim("ProvisioningFailed", "rpc error: code = DeadlineExceeded")]],
  ["waiting", [ofClaim("ProvisioningFailed", "rpc error: code = Internal"), ofClaim("ProvisioningSucceeded", "", 9)]],
  ["waiting", []],
])("after ten minutes, a claim is %s (case %#)", async (verdict, events) => {
  expect((await unplaced(UNBOUND, events, 10 * MINUTE)).verdict).toBe(verdict);
});

test("a claim's old Event is not blamed once the pod waits for something else", async () => {
  expect((await unplaced("1 Insufficient cpu", [NO_CLASS])).cause.reason).toBe("Unschedulable");
});

test("a Job whose Workload Kueue has deactivated is stuck, by the Workload or by its Event", async () => {
  const metadata = meta("load", undefined, { labels: { "kueue.x-k8s.io/queue-name": "team" } });
  const verdictWith = async (objects) =>
    (await ask("load", { jobs: [{ metadata, spec: { suspend: true } }], ...objects })).verdict;
  const workloads = (active, owner = "Job/load") => [{ metadata: meta("w", owner), spec: { active } }];
  const events = [event("Job/load", "Stopped", "The workload is deactivated")];
  expect(await verdictWith({ workloads: workloads(false) })).toBe("stuck");
  expect(await verdictWith({ workloads: workloads(false, "Job/other") })).toBe("waiting");
  expect(await verdictWith({ workloads: workloads(true), events })).toBe("waiting");
  expect(await verdictWith({ workloads: 403, events })).toBe("stuck");
});

test.each([
  "skip schedule deleting pod: ci/huge",
  'running Bind plugin "DefaultBinder": pods "huge" not found',
  'running Bind plugin "DefaultBinder": pod huge is being deleted, cannot be assigned to a host',
])("what the scheduler says of a pod's deletion is not why it waited: %s", async (message) => {
  const objects = await captured("job/job-room-timeout");
  const before = await ask("job-room-timeout", objects);
  const refusal = objects.events.findLast(({ reason }) => reason === "FailedScheduling");
  const eventTime = new Date(objects.nowMs).toISOString();
  objects.events.push({ ...refusal, metadata: { uid: "later" }, series: undefined, eventTime, message });
  expect(before.cause.summary).toContain("Insufficient");
  expect((await ask("job-room-timeout", objects)).cause).toEqual(before.cause);
});
