import { expect } from "bun:test";
import { readdirSync, readlinkSync, rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { PROGRESS_ANNOTATION } from "../../proto/names.ts";
import { clusterTest, executorResultOf, run, untilReleased } from "../harness/index.ts";

const progressOf = (pod) => pod.metadata.annotations[PROGRESS_ANNOTATION];
const shows = (t, pod, value) => t.api.waitFor(pod, (now) => progressOf(now) === value, { what: value });

clusterTest("a value written before the agent started is picked up, also after a restart", async (t) => {
  const pod = await t.labelledPod();
  await t.writeProgress(pod, "2/9");
  const agent = await t.startAgent();
  await shows(t, pod, "2/9");
  await agent.kill();
  await t.writeProgress(pod, "5/9");
  await agent.start();
  await shows(t, pod, "5/9");
});

clusterTest("a burst costs one write an interval, and its last value is sent though the step has ended", async (t) => {
  const agent = await t.startAgent();
  const script = `${untilReleased}; for n in $(seq 60); do echo $n/60 >$PROGRESS_FILE; sleep 0.1; done`;
  const pod = await t.argoPod({ script });
  await t.executorResult(pod);
  await t.release(pod);
  await t.waitForPhase(pod, "Succeeded");
  await t.api.waitFor(executorResultOf(pod), ({ progress }) => progress === "60/60");

  const times = agent.calls().flatMap(({ verb, time }) => (verb === "patch" ? Date.parse(time) : []));
  expect(times.length).toBeGreaterThan(1);
  expect(times.length).toBeLessThanOrEqual(2 + (times.at(-1) - times[0]) / 5000);
});

clusterTest("a symlink, a FIFO and a huge file neither leak, block nor stay open", async (t) => {
  const agent = await t.startAgent({ config: { progress: { interval: "1s" } } });
  const [linked, piped, huge] = await Promise.all([t.labelledPod(), t.labelledPod(), t.labelledPod()]);
  const [link, pipe, file] = await Promise.all([linked, piped, huge].map((pod) => t.progressFile(pod)));
  writeFileSync(`${t.dir}/outside`, "13/13\n");
  symlinkSync(`${t.dir}/outside`, link);
  await run(["mkfifo", pipe]);
  writeFileSync(file, "");
  truncateSync(file, 2 ** 30);
  await t.writeProgress(huge, "\n4/5");
  await shows(t, huge, "4/5");
  await Promise.all([linked, piped].map((pod) => t.api.stays(pod, (now) => progressOf(now) === undefined, 4000)));

  const open = readdirSync(`/proc/${agent.pid}/fd`).flatMap((fd) => {
    try {
      return readlinkSync(`/proc/${agent.pid}/fd/${fd}`);
    } catch {
      return [];
    }
  });
  expect(open.length).toBeGreaterThan(2);
  expect(open.filter((path) => path.includes("/volumes/"))).toEqual([]);

  for (const path of [link, pipe]) rmSync(path);
  for (const pod of [linked, piped]) {
    await t.writeProgress(pod, "1/5");
    await shows(t, pod, "1/5");
  }
});

clusterTest("only the canonical form reaches Argo", async (t) => {
  await t.startAgent({ config: { progress: { interval: "1s" } } });
  const pod = await t.argoPod();
  const result = await t.executorResult(pod);
  await t.writeProgress(pod, "30%");
  await t.api.waitFor(result, ({ progress }) => progress === "30/100");
  await t.waitForFinding(pod, "ProgressInvalid");
  await t.writeProgress(pod, "done");
  await t.api.stays(result, ({ progress }) => progress === "30/100", 4000);
});
