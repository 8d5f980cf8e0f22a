import { expect } from "bun:test";
import { Explainer } from "../../harness/explainer.ts";
import { clusterTest, eventually, untilReleased } from "../../harness/index.ts";
import { Release } from "./release.ts";

const FROM_LOG = { "stepwarden/progress-from": "log" };
const COUNTS = "for i in 1 2 3; do echo step $i/9; done";

clusterTest("an install without the pods' logs loses only what needs them", async (t) => {
  const release = new Release(t);
  await release.apply({ mountPodLogs: false, config: { progress: { interval: "1s" } } });
  await release.agent();
  const start = async (name, script, annotations) => t.podOf(await t.job({ name, script, annotations }));
  const [logs, writes] = await Promise.all([
    start("logs", `${COUNTS}; ${untilReleased}`, { ...FROM_LOG, "stepwarden/stall-after": "1s" }),
    start("writes", `dd if=/dev/zero of=/scratch/data bs=1M count=20; echo 1/2 >/scratch/progress; ${untilReleased}`, {
      ...FROM_LOG,
      "stepwarden/progress-file": "/scratch/progress",
    }),
  ]);
  const progressOf = async (pod) => (await t.api.get(pod)).metadata.annotations?.["stepwarden/progress"];
  const user = new Explainer(t.node, t.namespace, await release.kubeconfigWith("view"));
  await eventually(async () => /, 3\/9 .*\nLog +\| step 3\/9/.test(await user.text("logs")));
  await eventually(async () => (await progressOf(writes)) === "1/2");
  await t.release(writes);
  await t.podUsageOf(writes);
  expect(await user.text("writes")).toMatch(
    /disk peaked at 20Mi or more .*logs and the writable layer are not counted/,
  );
  expect([await progressOf(logs), await t.reasons(logs)]).toEqual([undefined, []]);
  expect(JSON.parse(await release.exec("doctor", "--json")).ok).toBe(true);
});
