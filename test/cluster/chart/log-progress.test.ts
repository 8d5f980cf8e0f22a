import { expect } from "bun:test";
import { clusterTest, eventually } from "../../harness/index.ts";
import { Release } from "./release.ts";

const FROM_LOG = { "stepwarden/progress-from": "log" };
const STALLS = { ...FROM_LOG, "stepwarden/stall-after": "4s" };
const COUNTS = "for i in 1 2 3; do echo step $i/9; done; exec sleep 9000";
const REDRAWS = String.raw`while :; do printf '\r 10%%|#| 1/10 [00:01<00:09]'; sleep 0.5; done`;

clusterTest("a log's progress reaches a viewer and the engine, and a bar that is held back is no stall", async (t) => {
  const release = new Release(t);
  await release.apply({ config: { progress: { interval: "1s" } } });
  const [viewer] = await Promise.all([release.kubeconfigWith("view"), release.agent()]);
  const [held, step, plain, hung] = await Promise.all([
    t.job({ name: "held", script: REDRAWS, annotations: STALLS }).then((job) => t.podOf(job)),
    t.argoPod({ script: COUNTS, annotations: FROM_LOG }),
    t.job({ name: "plain", script: COUNTS }).then((job) => t.podOf(job)),
    t.job({ name: "hung", script: COUNTS, annotations: STALLS }).then((job) => t.podOf(job)),
  ]);
  const result = await t.executorResult(step);
  await t.waitForContainer(held, "main", "running");
  await Promise.all([
    t.api.waitFor(result, ({ progress }) => progress === "3/9"),
    eventually(async () => (await t.reasons(hung)).includes("ProgressStalled")),
    // Longer than its `stall-after`.
    Bun.sleep(6000),
  ]);

  const explain = async (name) => (await t.cli(["explain", name, "-n", t.namespace, "--kubeconfig", viewer])).stdout;
  const shown = await eventually(async () => (await explain("job/plain")).match(/, 3\/9 .*\n.*/)?.[0]);
  expect(shown).toMatch(/\nLog +\| step 3\/9 \(\w+ ago\)$/);
  expect(await explain("job/hung")).toMatch(/ProgressStalled[\s\S]*stayed at 3\/9[\s\S]*\| step 3\/9/);
  const progressOf = async (pod) => (await t.api.get(pod)).metadata.annotations?.["stepwarden/progress"];
  expect([await progressOf(hung), await progressOf(plain)]).toEqual(["3/9", undefined]);
  expect([await t.api.logs(held), await t.report(held)]).toEqual(["", undefined]);
  expect(release.refusedCalls()).toEqual([]);
});
