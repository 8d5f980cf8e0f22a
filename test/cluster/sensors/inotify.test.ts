import { expect } from "bun:test";
import { clusterTest, eventually, untilReleased } from "../../harness/index.ts";
import { InotifyLimit } from "./inotify-limit.ts";
import { quick, shows } from "./progress.ts";

clusterTest("with no inotify instance to be had, the agent polls and says so, until there is one", async (t) => {
  const limit = new InotifyLimit("max_inotify_instances");
  const agent = await t.startAgent({ ...quick, program: limit.program });
  const said = (message: string) => agent.logs(message).filter(({ part }) => part === "progress-files");

  const [pod, brief] = await Promise.all([
    t.labelledPod(),
    t.labelledPod({ script: `${untilReleased}; echo 5/5 >$PROGRESS_FILE` }),
  ]);
  for (const value of ["1/4", "2/4"]) {
    await t.writeProgress(pod, value);
    await shows(t, pod, value);
  }
  await t.release(brief);
  await shows(t, brief, "5/5");
  expect(said("degraded").map(({ detail }) => detail)).toEqual([expect.stringContaining("progress files are polled")]);
  expect(said("recovered")).toEqual([]);

  await limit.raise(agent);
  await eventually(() => said("recovered").length === 1);
  await t.writeProgress(pod, "3/4");
  await shows(t, pod, "3/4");
});
