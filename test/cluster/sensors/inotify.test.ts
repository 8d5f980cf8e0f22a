import { expect } from "bun:test";
import { writeFileSync } from "node:fs";
import { clusterTest, eventually, nodeName, run, stepwarden, untilReleased } from "../../harness/index.ts";
import { linesOf } from "../../harness/process.ts";
import { quick, shows } from "./progress.ts";

for (const limit of ["max_inotify_watches", "max_inotify_instances"]) {
  clusterTest(`with no room under ${limit}, the agent polls and says so, until there is`, async (t) => {
    // Each user namespace has limits of its own, so the host's stay as they are.
    const setLimit = (value: number) => `echo ${value} >/proc/sys/user/${limit}`;
    const { account, configFile, stateDir, lines } = await t.prepareAgent();
    writeFileSync(configFile, JSON.stringify({ ...quick.config, namespaces: [t.namespace] }));
    const flags = ["--node-name", nodeName, "--state-dir", stateDir, "--config", configFile, "--listen", "127.0.0.1:0"];
    const confined = ["unshare", "--user", "--map-root-user", "sh", "-c", `${setLimit(0)} && exec "$@" 2>&1`, "sh"];
    const agent = t.node.spawn([...confined, ...stepwarden, "run", ...flags], {
      env: { KUBECONFIG: account.kubeconfig },
    });
    t.defer(() => agent.kill("SIGKILL"));
    void (async () => {
      for await (const line of linesOf(agent.stdout)) lines.push(line);
    })();
    const said = (message: string) => t.agents[0].logs(message).filter(({ part }) => part === "progress-files");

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
    expect(said("degraded").map(({ detail }) => detail)).toEqual([
      expect.stringContaining("progress files are polled"),
    ]);
    expect(said("recovered")).toEqual([]);

    await run(["nsenter", "--user", `--target=${agent.pid()}`, "sh", "-c", setLimit(100)]);
    await eventually(() => said("recovered").length === 1);
    await t.writeProgress(pod, "3/4");
    await shows(t, pod, "3/4");
  });
}
