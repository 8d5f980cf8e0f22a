import { expect } from "bun:test";
import { clusterTest, eventually, faults, type Json, nodeName, type Scene } from "../../harness/index.ts";
import { PodHistory } from "../../interop/pod-history.ts";
import { outcomeOf, Release } from "./release.ts";

const KUBELETS = "Pod was active on the node longer than the specified deadline";
const keyOf = (pod: Json) => `stepwarden/cause-${pod.metadata.uid}`;
const caused = (key: string, spec = {}) => ({ metadata: { annotations: { [key]: "our cause" } }, spec });
const DEADLINE = { activeDeadlineSeconds: 1 };

/** The message that the server would store, for a pod that no kubelet runs. */
async function stored(t: Scene, pod: Json, status: object): Promise<string> {
  const path = `${t.api.path(pod, "status")}?dryRun=All`;
  const patch = { status: { phase: "Failed", reason: "DeadlineExceeded", message: KUBELETS, ...status } };
  return (await t.api.request("PATCH", path, patch, "application/merge-patch+json")).status.message;
}

clusterTest(
  "a pod that the agent fails never shows the kubelet's message first, and no other pod is changed",
  async (t) => {
    const release = new Release(t);
    const rules = { ImagePullFailed: { action: "fail", after: "1s" } };
    await release.apply({ config: { rules, limits: { nodeWarmup: "0s", restateFor: "1s" } } });

    const [ours, copy, plain, alive] = await Promise.all(
      [1, 2, 3, 4].map(() => t.labelledPod({ spec: { schedulerName: "none" } })),
    );
    await t.api.patch(ours, caused(keyOf(ours), DEADLINE));
    await t.api.patch(copy, caused(keyOf(ours), DEADLINE));
    await t.api.patch(plain, { spec: DEADLINE });
    await t.api.patch(alive, caused(keyOf(alive)));
    await eventually(async () => (await stored(t, ours, {})) === "our cause", { what: "the policy to be in force" });
    for (const twin of [copy, plain, alive]) expect(await stored(t, twin, {})).toBe(KUBELETS);
    for (const other of [{ reason: "Evicted" }, { phase: "Running" }])
      expect(await stored(t, ours, other)).toBe(KUBELETS);

    const history = new PodHistory(t.api);
    t.defer(() => history.stop());
    const kept = await t.labelledPod({
      ...faults.missingImage("Invalid Name"),
      annotations: { "stepwarden/keep": "true" },
      spec: { nodeName },
    });
    const pod = await t.labelledPod(faults.missingImage("Invalid Name"));
    await t.waitForEnding(pod, { timeoutMs: 420_000 });
    const isGivenBack = ({ metadata, status }: Json) =>
      metadata.uid === pod.metadata.uid && status.message === KUBELETS;
    await eventually(() => history.all().some(isGivenBack), {
      what: "the kubelet's message, once the agent has let go",
    });
    const failedMs = (words: string) =>
      history.spentMs(
        pod,
        ({ metadata, status }) => keyOf(pod) in metadata.annotations && status.message?.startsWith(words),
      );
    expect(failedMs("ImagePullFailed: ")).toBeGreaterThan(0);
    expect(failedMs(KUBELETS)).toBe(0);
    expect(release.refusedCalls()).toEqual([]);

    const agent = await release.asAgent();
    expect(await outcomeOf(agent.patch(kept, caused(keyOf(kept))))).toContain("no metadata but its annotations");
    expect(await outcomeOf(agent.patch(pod, caused(keyOf(kept))))).toContain("no metadata but its annotations");
  },
);
