import { expect } from "bun:test";
import { join } from "node:path";
import { clusterTest, faults, loadAgentImage, nodeName, oldestVersion } from "../../harness/index.ts";
import { deployDir, outcomeOf, Release, readyAgent } from "./release.ts";

clusterTest("`kubectl apply -k` gives an agent for every namespace, under the policies", async (t) => {
  const kubectl = (verb: string, ...flags: string[]) =>
    t.node.run(["kubectl", verb, "-k", join(deployDir, "plain"), ...flags]);
  await loadAgentImage(t.cluster);
  t.defer(() => kubectl("delete", "--wait=false"));
  await kubectl("apply");
  await readyAgent(t.api.in("stepwarden"));
  const [healthy, dead] = await Promise.all([t.argoPod(), t.argoPod(faults.initOom())]);
  await t.api.waitGone(dead);
  await t.waitForPhase(healthy, "Running");

  const as = "--as=system:serviceaccount:stepwarden:stepwarden";
  const annotate = ["kubectl", as, "-n", t.namespace, "annotate", "pod", healthy.metadata.name, "a=b"];
  expect(await outcomeOf(t.node.run(annotate))).toContain("ValidatingAdmissionPolicy 'stepwarden-pods'");
});

clusterTest(
  "on the oldest Kubernetes the chart installs without policies, says so, and works",
  async (t) => {
    const release = new Release(t);
    const notes = await release.apply({ config: { namespaces: [], hold: { enabled: true } } });
    expect(notes).toContain("No admission policies are installed");
    await release.agent();
    const dead = await t.labelledPod({ ...faults.initOom(), spec: { nodeName } });
    await t.waitForPhase(dead, "Failed");
    await t.api.patch(dead, { metadata: { finalizers: ["stepwarden/hold"] } });
    await release.uninstall();
    expect((await t.api.get(dead)).metadata.finalizers).toBeUndefined();
  },
  { version: oldestVersion },
);
