import { expect } from "bun:test";
import { expectMeasured, slowImage, spent } from "../harness/delays.ts";
import { Explainer } from "../harness/explainer.ts";
import { clusterTest } from "../harness/index.ts";
import { recordOf, startRecorder } from "../harness/recorder.ts";
import { container } from "../harness/workloads/pod.ts";

clusterTest("a Job's suspension, slow pull and slow init container are named, live and from history", async (t) => {
  const [recorder, image] = await Promise.all([startRecorder(t.cluster, t.namespace), slowImage(t, 6)]);
  t.defer(() => recorder.kill());
  const explainer = new Explainer(t.node, t.namespace);
  const init = [container("warm-up", "sleep 5")];
  const job = await t.job({ name: "load", script: "sleep 3", main: { image }, init, job: { suspend: true } });
  await explainer.says("load", { timing: { phases: { suspended: expect.any(Number) } } });
  await t.api.patch(job, { spec: { suspend: false } });
  const { status } = await t.api.waitFor(job, ({ status }) => status.completionTime);
  const live = await explainer.says("load", { verdict: "succeeded" });
  const suspended = (Date.parse(status.startTime) - Date.parse(job.metadata.creationTimestamp)) / 1000;
  expectMeasured({ suspension: [spent(live, "load", "suspended"), suspended] });
  // A busy node makes each of these longer, and never shorter.
  expect(spent(live, "load", "pull", image)).toBeGreaterThanOrEqual(6);
  expect(spent(live, "load", "init", "warm-up")).toBeGreaterThanOrEqual(5);
  expect(spent(live, "load", "work")).toBeGreaterThanOrEqual(3);

  await recordOf(t.api, "load");
  await t.api.delete(job, { propagationPolicy: "Foreground" });
  await t.api.waitGone(job);
  const { stdout } = await explainer.run("explain", "load", "--time");
  expect(stdout).toContain("from history");
  expect(stdout).toMatch(/\* load +\S*p\S* +\d/);
  expect(stdout).toMatch(new RegExp(`p image pull +${live.timing.phases.pull}s`));
});
