import { expect } from "bun:test";
import { cp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import {
  clusterTest,
  eventually,
  faults,
  forever,
  loadAgentImage,
  nodeName,
  oldestVersion,
  stepwarden,
} from "../../harness/index.ts";
import { GROWS_UNTIL_RAISED, RAISE, sized } from "../raise/steps.ts";
import { deployDir, evict, outcomeOf, Release, readyAgent } from "./release.ts";

const ENDED_BY_DEFAULT = ["InitContainerOOMKilled", "SandboxLost", "SupersededAttempt"];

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
  expect(await t.node.run(["kubectl", "get", "clusterrole", "view", "-o=yaml"])).not.toContain("workflowtaskresults");
});

clusterTest("renamed by Kustomize, the agent stops before its first call, and says why", async (t) => {
  const renames = [{ namespace: `${t.namespace}-moved` }, { namePrefix: "our-" }, { nameSuffix: "-2" }];
  await loadAgentImage(t.cluster);
  for (const [n, rename] of renames.entries()) {
    const dir = join(t.dir, `overlay-${n}`);
    await cp(join(deployDir, "plain"), join(dir, "plain"), { recursive: true });
    await writeFile(join(dir, "kustomization.yaml"), JSON.stringify({ resources: ["plain"], ...rename }));
    const namespace = rename.namespace ?? "stepwarden";
    const account = `${rename.namePrefix ?? ""}stepwarden${rename.nameSuffix ?? ""}`;
    const kubectl = (...args) => t.node.run(["kubectl", ...args, "-k", dir]);
    // The namespace can be left over from the install before, and still terminating.
    await eventually(() => kubectl("apply"));
    try {
      const exit = await eventually(async () => {
        const pod = (await t.api.in(namespace).list("Pod")).find(({ spec }) => spec.serviceAccountName === account);
        const { state, lastState } = pod?.status.containerStatuses?.[0] ?? {};
        return state?.terminated ?? lastState?.terminated;
      });
      const user = `system:serviceaccount:${namespace}:${account}`;
      expect(exit).toMatchObject({ exitCode: 2, message: expect.stringContaining(`this pod runs as ${user},`) });
      expect(t.cluster.audit(user)).toEqual([]);
    } finally {
      await kubectl("delete", "--wait=false");
    }
  }
});

clusterTest("admission confines powers to a policy's pattern, and doctor warns of a second release", async (t) => {
  const other = await t.addNamespace();
  const release = new Release(t);
  const ends = (action) => Object.fromEntries(ENDED_BY_DEFAULT.map((reason) => [reason, { action }]));
  const rules = { ...ends("end"), MemoryNearLimit: { action: "raise" } };
  const policies = [{ namespaces: [`${other.namespace}*`] }, { namespaces: [`*${t.namespace.slice(2)}`], rules }];
  await release.apply({ config: { namespaces: [], rules: ends("report"), policies } });
  const token = await release.asAgent();
  const step = { script: forever, main: sized() };
  const pods = [await t.labelledPod(step), await t.labelledPod(step, other)];
  for (const pod of pods) await t.waitForPhase(pod, "Running");
  expect(t.cluster.audit(release.user).filter(({ verb }) => verb === "watch").length).toBeLessThanOrEqual(1);

  const resources = { requests: { memory: "48Mi", cpu: "10m" }, limits: { memory: "80Mi" } };
  const patch = [{ op: "replace", path: "/spec/containers/0/resources", value: resources }];
  const resize = (pod) => token.request("PATCH", token.path(pod, "resize"), patch, "application/json-patch+json");
  for (const act of [resize, (pod) => evict(token, pod)]) {
    expect(await Promise.all(pods.map((pod) => outcomeOf(act(pod))))).toEqual([
      "allowed",
      expect.stringContaining("no rule does so there"),
    ]);
  }

  const releases = async () =>
    JSON.parse(await release.exec("doctor", "--json")).checks.find(({ name }) => name === "releases");
  // The agent of the test before may still be on its way out.
  await eventually(async () => (await releases()).status === "ok");
  const chart = join(deployDir, "chart");
  const helm = (...args) => t.node.run(["helm", ...args, `--namespace=${other.namespace}`, "--no-hooks"]);
  t.defer(() => helm("uninstall", "second"));
  await helm("install", "second", chart, `--set=config.namespaces={${other.namespace}}`);
  await readyAgent(other);
  expect(await releases()).toMatchObject({
    status: "warn",
    detail: expect.stringContaining(`watch ${other.namespace}`),
  });
  const flags = [`--node=${nodeName}`, "--agent-release=second", "--json"];
  const { checks } = JSON.parse(await t.node.run([...stepwarden, "doctor", ...flags]));
  expect(checks.filter(({ name }) => name === "releases")).toMatchObject([{ status: "warn" }]);
});

clusterTest(
  "on the oldest Kubernetes the chart installs without policies, says so, and works",
  async (t) => {
    const release = new Release(t);
    const notes = await release.apply({ config: { ...RAISE.config, namespaces: [], hold: { enabled: true } } });
    expect(notes).toContain("No admission policies are installed");
    await release.agent();
    const dead = await t.labelledPod({ ...faults.initOom(), spec: { nodeName } });
    const growing = await t.labelledPod({ script: GROWS_UNTIL_RAISED, main: sized(), spec: { nodeName } });
    await t.waitForPhase(dead, "Failed");
    await eventually(async () => (await t.events(growing)).some(({ message }) => message.includes("cannot resize")));
    const calls = t.cluster.audit(release.user).filter(({ name }) => name === growing.metadata.name);
    expect(calls.filter(({ resource }) => resource === "pods/resize")).toHaveLength(1);
    await t.api.patch(dead, { metadata: { finalizers: ["stepwarden/hold"] } });
    await release.uninstall();
    expect((await t.api.get(dead)).metadata.finalizers).toBeUndefined();
  },
  { version: oldestVersion },
);
