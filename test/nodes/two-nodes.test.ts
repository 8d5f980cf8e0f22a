import { expect } from "bun:test";
import { readFile } from "node:fs/promises";
import { evict, outcomeOf } from "../cluster/chart/release.ts";
import { failedFor } from "../cluster/findings/pods.ts";
import { faults, type Json, nodeName } from "../harness/index.ts";
import { nodeTest } from "./node-test.ts";

nodeTest("an Argo step's eviction budget follows it from node to node", async (t, { vm }) => {
  // Each node has evicted the step once when the third pod dies, so only a shared count can be spent.
  const attempts = [
    [nodeName, t.node, "evict"],
    [vm.name, vm, "evict"],
    [nodeName, t.node, "fail"],
  ] as const;
  for (const [name, node, remedy] of attempts) {
    const pod = await t.argoPod({ ...faults.sandboxLost(), workflow: "flow", spec: { nodeName: name } });
    await t.waitForContainer(pod, "prepare", "running");
    await node.killSandbox(pod);
    expect(await t.waitForEnding(pod)).toMatchObject({ node: name, reason: "SandboxLost", ended: remedy });
    await (remedy === "evict" ? t.api.waitGone(pod) : failedFor(t, pod, "SandboxLost"));
  }
});

function tokenFile({ metadata, spec }: Json): string {
  const volume = spec.volumes.find(({ projected }: Json) => projected).name;
  return `/var/lib/kubelet/pods/${metadata.uid}/volumes/kubernetes.io~projected/${volume}/token`;
}

nodeTest("each agent can write to the pods of its own node, and not to the other's", async (t, nodes) => {
  const { vm } = nodes;
  const tokens = {
    [nodeName]: await readFile(t.node.path(tokenFile(await nodes.agentOn(nodeName))), "utf8"),
    [vm.name]: await vm.run(`cat ${tokenFile(await nodes.agentOn(vm.name))}`),
  };
  const writes = [
    (api, pod) => api.patch(pod, { metadata: { annotations: { "stepwarden/progress": "1/2" } } }),
    (api, pod) => api.patch(pod, { status: { message: "why" } }, { subresource: "status" }),
    (api, pod) => api.patch(pod, { spec: { activeDeadlineSeconds: 1 } }),
    evict,
  ];
  for (const [own, other] of [
    [nodeName, vm.name],
    [vm.name, nodeName],
  ]) {
    // A pod that waits for its volume costs the node no container.
    const waiting = faults.missingSecret();
    const pod = await t.labelledPod({ ...waiting, spec: { ...waiting.spec, nodeName: own } });
    // The policy on evictions reads pods from the server's cache.
    await t.waitForEvent(pod, "FailedMount", { component: "kubelet" });
    for (const write of writes) {
      expect(await outcomeOf(write(t.api.as(tokens[other]), pod))).toContain(
        "only pods on the node that its token is bound to",
      );
    }
    for (const write of writes) expect(await outcomeOf(write(t.api.as(tokens[own]), pod))).toBe("allowed");
  }
});
