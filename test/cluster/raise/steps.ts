import { expect } from "bun:test";
import { join } from "node:path";
import { parseSize } from "../../../agent/base/units.ts";
import { consistently, eventually, nodeName, ref } from "../../harness/index.ts";

export const RAISE = { config: { rules: { MemoryNearLimit: { action: "raise" } } } };

/** Holds this much more memory, until the container ends. */
export const take = (mib: number | string) => `(dd if=/dev/zero bs=${mib}M count=1 2>/dev/null | sleep 9000) & sleep 1`;

export const READS_ITS_LIMIT =
  "limit() { cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null; }; first=$(limit)";

/** Waits for the container's own cgroup to get another limit, so that no test rests on the machine's speed. */
export const limitChanges = 'while [ "$(limit)" = "$first" ]; do sleep 0.2; done';

/**
 * Grows to 54Mi, again and again, until its limit changes, and then holds that. Only growth earns a raise, so this
 * gets one however late the agent can act.
 */
export const GROWS_UNTIL_RAISED = `${READS_ITS_LIMIT}; ${takeUntilRaised(54)}`;

export function takeUntilRaised(mib: number | string) {
  return [
    'isRaised() { [ "$(limit)" != "$first" ]; }',
    `while :; do dd if=/dev/zero bs=${mib}M count=1 2>/dev/null | sleep 9000 & n=0`,
    "until isRaised || [ $n = 40 ]; do sleep 0.1; n=$((n + 1)); done",
    "isRaised && break; kill $!; sleep 1; done",
  ].join("; ");
}

/** Under a limit of 64Mi it comes close, and then needs `more`. */
export const outgrows = (more: number | string) =>
  `${GROWS_UNTIL_RAISED}; dd if=/dev/zero of=/dev/null bs=${more}M count=1`;

/** A first raise is larger where the step was seen to climb, which depends on the machine's load. */
export const UP_TO_128 = { annotations: { "stepwarden/memory-ceiling": "128Mi" } };

export const sized = (request = "32Mi", more = {}) => ({
  resources: { requests: { memory: request, cpu: "10m" }, limits: { memory: "64Mi" } },
  ...more,
});

export const resizesOf = (agent) => agent.logs("resized the pod").concat(agent.logs("did not resize the pod"));
export const resourcesOf = async (t, pod) => (await t.api.get(pod)).spec.containers.at(-1).resources;

export async function expectRefusal(t, agent, pod, code, mostRequests) {
  await eventually(() => agent.logs("decided").some((line) => line.verdict === "refuse" && line.code === code));
  await consistently(() => resizesOf(agent).length <= mostRequests, 4000);
  const { spec, status } = await t.api.get(pod);
  const { resources } = (spec.initContainers ?? spec.containers).at(-1);
  expect([resources.requests.memory, resources.limits.memory]).toEqual(["32Mi", "64Mi"]);
  expect([status.phase, (await t.events(pod)).at(-1)?.reason]).toEqual([
    expect.not.stringMatching("Failed"),
    "MemoryNearLimit",
  ]);
}

/** Leaves pods only so much memory. The kubelet caps the cgroup of all pods at that. */
export async function shrinkNode(t, mib: number) {
  const sizeOf = async (name) => parseSize((await t.api.get(ref("Node", nodeName))).status[name].memory) / 2 ** 20;
  const file = Bun.file(join(t.cluster.dir, "kubelet.json"));
  const systemReserved = { memory: `${Math.floor((await sizeOf("capacity")) - mib)}Mi` };
  await file.write(JSON.stringify({ ...(await file.json()), systemReserved }));
  await t.cluster.stop("kubelet");
  await t.cluster.start("kubelet");
  await eventually(async () => (await sizeOf("allocatable")) < mib + 1);
}
