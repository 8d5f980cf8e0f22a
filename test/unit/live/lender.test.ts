import { expect, test } from "bun:test";
import { reservedMemory } from "../../../agent/model/pod-request.ts";
import { Lender } from "../../../agent/node/actions/lender.ts";
import { findQueuedOwner } from "../../../agent/node/catalog.ts";
import { job, pod } from "../rules/snapshots.ts";
import { ok, refusal } from "./fake-sinks.ts";

const MiB = 2 ** 20;
const quota = (name, hard, used, more = {}) => ({
  spec: { hard: { [name]: hard }, ...more },
  status: { used: { [name]: used } },
});
const forClass = (operator, values) => ({
  scopeSelector: { matchExpressions: [{ scopeName: "PriorityClass", operator, values }] },
});

/** Three pods of 256Mi on a node with `free` MiB left. Each asks to be doubled, and gets a limit or a refusal. */
function lender({ free = 9000, quotas = [], labels = {}, isDenied = false }) {
  const bodies = {
    nodes: { status: { allocatable: { memory: `${free + 768}Mi` } } },
    resourcequotas: { items: quotas },
    jobs: { metadata: { labels } },
  };
  const subject = new Lender({
    api: { send: async ({ resource }) => (isDenied ? refusal(403) : ok(bodies[resource.plural])) },
    clock: { now: () => 0 },
    node: "n1",
    findQueuedOwner,
    reservations: () => ["a", "b", "c"].map((uid) => [uid, 256 * MiB]),
  });
  return async (uid = "a", ofPod = {}) => {
    const offer = await subject.offer(pod(uid, ofPod), { fromBytes: 256 * MiB, toBytes: 512 * MiB }, 256 * MiB);
    return offer.refusal ?? offer.toBytes / MiB;
  };
}

test.each([
  ["plenty of room", {}, 512],
  ["200Mi left on the node", { free: 200 }, 356],
  ["too little on the node", { free: 60 }, "deferred"],
  ["a quota on limits", { quotas: [quota("limits.memory", "600Mi", "256Mi")] }, 428],
  ["the tighter of two", { quotas: [quota("memory", "9Gi", "0"), quota("requests.memory", "1Gi", "924Mi")] }, 306],
  ["a full quota", { quotas: [quota("requests.memory", "1Gi", "1Gi")] }, "quota"],
  ["a full quota on CPU", { quotas: [quota("cpu", "1", "1")] }, 512],
  ["a full quota for pods with a deadline", { quotas: [quota("memory", "0", "0", { scopes: ["Terminating"] })] }, 512],
  ["a full quota for another class", { quotas: [quota("memory", "0", "0", forClass("In", ["web"]))] }, 512],
  ["a full quota for its class", { quotas: [quota("memory", "0", "0", forClass("NotIn", ["web"]))] }, "quota"],
  ["nothing readable", { free: 0, isDenied: true }, 512],
])("with %s, the offer is %#", async (_, cluster, expected) => {
  expect(await lender(cluster)("a", { priorityClass: "batch" })).toBe(expected);
});

test.each([[{ free: 400 }], [{ quotas: [quota("memory", "400Mi", "0")] }]])(
  "raises at one moment each take half of what the others have left: %#",
  async (cluster) => {
    const ask = lender(cluster);
    expect(await Promise.all([ask("a"), ask("b"), ask("c")])).toEqual([456, 356, 306]);
  },
);

test.each([
  ["kueue.x-k8s.io/queue-name", "kueue"],
  ["team", 512],
])("a pod whose Job has the label %s gets %p", async (label, expected) => {
  expect(await lender({ labels: { [label]: "x" } })("a", job())).toBe(expected);
});

const asks = (memory, more = {}) => ({ name: memory, resources: { requests: { memory } }, ...more });

test.each([
  [
    "containers, sidecars and overhead",
    { initContainers: [asks("4Mi", { restartPolicy: "Always" })], overhead: { memory: "1Mi" } },
    {},
    35,
  ],
  ["a larger init container", { initContainers: [asks("50Mi")] }, {}, 50],
  ["a request of its own", { resources: { requests: { memory: "99Mi" } } }, {}, 99],
  ["a request that the kubelet has yet to lower", {}, { containerStatuses: [{ ...asks("40Mi"), name: "10Mi" }] }, 60],
  ["its work done", {}, { phase: "Succeeded" }, 0],
])("what a pod with %s reserves", (_, spec, status, expected) => {
  expect(reservedMemory({ spec: { containers: [asks("10Mi"), asks("20Mi")], ...spec }, status })).toBe(expected * MiB);
});
