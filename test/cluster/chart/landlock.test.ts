import { expect } from "bun:test";
import { copyFile, mkdir, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { distinctOutcomes, hasLandlock, TRIAL_WRITES } from "../../harness/agent/landlock.ts";
import { clusterTest, eventually, forever } from "../../harness/index.ts";
import { Release } from "./release.ts";

const STATE = "/var/lib/stepwarden";

clusterTest("only Landlock keeps the installed agent from writing to a volume below its read-only mount", async (t) => {
  const volumes = [{ name: "data", emptyDir: { medium: "Memory" } }];
  const main = { volumeMounts: [{ name: "data", mountPath: "/data" }] };
  const tenant = await t.labelledPod({ script: forever, main, spec: { volumes } });
  await t.waitForPhase(tenant, "Running");
  const volume = `/var/lib/kubelet/pods/${tenant.metadata.uid}/volumes/kubernetes.io~empty-dir/data`;
  const stateDir = join(t.dir, "state");
  await mkdir(stateDir);
  await copyFile(TRIAL_WRITES, join(stateDir, "trial.js"));
  for (const folder of [t.node.path(volume), stateDir]) await writeFile(join(folder, "old"), "");

  const release = new Release(t);
  const extraEnv = [
    { name: "BUN_OPTIONS", value: `--preload=${STATE}/trial.js` },
    { name: "TRIAL_FOLDERS", value: `${volume}:${STATE}` },
  ];
  await release.apply({ stateDir, extraEnv });
  const agent = await release.agent();
  const { checks } = JSON.parse(await release.exec("doctor", "--json"));
  expect(checks.find(({ name }) => name === "landlock").status).toBe(hasLandlock ? "ok" : "warn");

  const id = agent.status.containerStatuses[0].containerID.split("//")[1];
  await t.node.ctr("tasks", "kill", "--signal=SIGUSR2", id);
  const logs = () => t.node.run(["kubectl", "logs", `--namespace=${t.namespace}`, agent.metadata.name]);
  const tried = await eventually(async () => /^.*"tried".*$/m.exec(await logs())?.[0]);
  expect(distinctOutcomes(JSON.parse(tried))).toEqual([[hasLandlock ? "EACCES" : "done"], ["done"]]);

  // A command that is run with `kubectl exec` has the same mounts, and is not confined.
  await release.exec("bundle", `--output=${volume}/bundle`);
  expect(await readdir(t.node.path(volume))).toContain("bundle");
});
