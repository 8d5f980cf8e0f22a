import { expect } from "bun:test";
import { clusterTest, container, faults, type Json, type Scene, statusOf } from "../../harness/index.ts";
import { failedFor, refused, wasEnded } from "./pods.ts";

/** Every state in which a watcher, such as an engine, can meet the pod from now until it has gone. */
async function statesOf(t: Scene, pod: Json): Promise<Json[]> {
  const states: Json[] = [];
  for await (const state of t.api.states(pod, 180_000)) {
    if (!state) return states;
    states.push(state);
  }
  throw new Error(`${pod.metadata.name} has not gone`);
}

clusterTest("an evicted Argo pod is never seen as Failed, which would end its step; a Job's pod is", async (t) => {
  await t.startAgent();
  const step = await t.argoPod(faults.initOom());
  const twin = await t.podOf(await t.job({ ...faults.initOom(), ignoresDisruption: true }));
  const seen = await Promise.all([statesOf(t, step), statesOf(t, twin)]);
  expect(seen.map((states) => states.some(({ status }) => status.phase === "Failed"))).toEqual([false, true]);
});

clusterTest("a dead Argo pod that a finalizer would keep is failed, not evicted", async (t) => {
  const pod = await t.argoPod(faults.initOom());
  await t.api.patch(pod, { metadata: { finalizers: ["workflows.argoproj.io/status"] } });
  await t.startAgent();
  expect((await failedFor(t, pod, "InitContainerOOMKilled")).metadata.deletionTimestamp).toBeUndefined();
});

clusterTest("old Argo fails no step before `wait` has ended, and the agent allows for that", async (t) => {
  await t.startAgent({ config: { limits: { evictionsPerStep: 0 } } });
  const early = { init: [...(faults.initOom().init ?? []), container("later", "true")] };
  const withheld = await t.argoPod({ ...early, executor: "v3.5.1" });
  const twin = await t.argoPod(early);
  const initialised = await t.argoPod({ ...faults.initOom(), executor: "v3.5.1" });

  const [told, twinTold] = await Promise.all(
    [initialised, twin].map((pod) => failedFor(t, pod, "InitContainerOOMKilled")),
  );
  expect(statusOf(told, "wait").state).toHaveProperty("terminated");
  expect(statusOf(twinTold, "wait").state).toHaveProperty("waiting");
  await refused(t, withheld, "engine-cannot-take-it");
  expect(await wasEnded(t, withheld)).toBe(false);
});
