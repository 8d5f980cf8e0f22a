import { expect } from "bun:test";
import { clusterTest, eventually, type Json, type Scene, statusOf, untilReleased } from "../../harness/index.ts";
import { Release } from "./release.ts";

const wakesOf = ({ metadata }: Json) => metadata.annotations?.["stepwarden/wake"];

/** A running step whose executor has been killed, and the task result that this leaves unfinished. */
async function loseExecutor(t: Scene) {
  const pod = await t.waitForContainer(await t.argoPod({ script: untilReleased }), "main", "running");
  const result = await t.executorResult(pod);
  await t.node.ctr("tasks", "kill", "--signal=KILL", statusOf(pod, "wait").containerID.split("://")[1]);
  return { pod, result };
}

clusterTest("the chart lets the agent wake Argo for a dead executor, and a healthy step is left alone", async (t) => {
  const release = new Release(t);
  await release.apply();
  await release.agent();
  const [healthy, failed, deleted] = await Promise.all([
    t.argoPod({ script: "exit 1" }).then((pod) => t.waitForPhase(pod, "Failed")),
    loseExecutor(t),
    loseExecutor(t),
  ]);
  await t.release(failed.pod);
  await t.api.delete(deleted.pod, { gracePeriodSeconds: 0 });

  await t.api.waitFor(failed.pod, wakesOf);
  const { metadata, ...fields } = await t.api.waitFor(deleted.result, wakesOf);
  expect(deleted.result).toMatchObject({ ...fields, metadata: { labels: metadata.labels } });
  for (const twin of [healthy, failed.result]) expect(wakesOf(await t.api.get(twin))).toBeUndefined();
  expect(release.refusedCalls()).toEqual([]);
  const timeline = () => release.exec("timeline", failed.pod.metadata.name);
  await eventually(async () => (await timeline()).includes("woke the engine's controller"));
});
