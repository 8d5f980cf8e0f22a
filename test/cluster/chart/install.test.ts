import { expect } from "bun:test";
import {
  clusterTest,
  eventually,
  executorResultOf,
  faults,
  type Json,
  nodeName,
  ownerOf,
  type Scene,
  untilReleased,
} from "../../harness/index.ts";
import { Release } from "./release.ts";

const oldContainerSet = { containerSet: { a: untilReleased }, executor: "v3.5.0" };
const isHeld = ({ metadata }: Json) => metadata.finalizers?.includes("stepwarden/hold") ?? false;

async function progress(t: Scene) {
  // A file that only its owner may read needs the agent's one capability.
  const script = "umask 077; echo 3/10 >$PROGRESS_FILE; sleep 9000";
  const plain = await t.labelledPod({ script, spec: { securityContext: { runAsUser: 1000 } } });
  const step = await t.argoPod({ annotations: { "workflows.argoproj.io/progress": "0/100" } });
  await t.executorResult(step);
  await t.writeProgress(step, "4/10");
  await t.api.waitFor(plain, ({ metadata }) => metadata.annotations["stepwarden/progress"] === "3/10");
  await t.api.waitFor(executorResultOf(step), (result) => result.progress === "4/10");
  await t.api.waitFor(step, ({ metadata }) => metadata.annotations["workflows.argoproj.io/progress"] === "4/10");
}

async function eviction(t: Scene) {
  const pod = await t.argoPod(faults.initOom());
  await t.api.waitGone(pod);
  expect(await t.report(pod)).toMatchObject({ via: "task-result", reason: "InitContainerOOMKilled" });
  await t.waitForEvent(ownerOf(pod), "InitContainerOOMKilled");
}

async function failure(t: Scene) {
  const pod = await t.podOf(await t.job(faults.initOom()));
  await t.api.waitFor(
    pod,
    ({ status }) => status.phase === "Failed" && status.message.includes("InitContainerOOMKilled"),
  );
  expect(await t.report(pod)).toMatchObject({ via: "annotation", reason: "InitContainerOOMKilled" });
}

/** Nothing in the pod's status shows this, so it proves the cgroup mount. */
async function hiddenOom(t: Scene) {
  await t.waitForFinding(await t.labelledPod(faults.childOom()), "ProcessOOMKilled");
}

async function hold(t: Scene) {
  const pod = await t.api.waitFor(await t.argoPod(oldContainerSet), isHeld);
  await t.api.delete(pod);
  await t.waitForFinding(pod, "PodDeletedWhileRunning");
  await t.api.waitGone(pod);
}

clusterTest("the installed agent does all its work under the policies, in its namespaces alone", async (t) => {
  const release = new Release(t);
  const config = { hold: { enabled: true, for: "2s" }, readWorkflows: true };
  await release.apply({ config });
  const agent = await release.agent();
  const other = await t.addNamespace();
  const outsider = await t.labelledPod(faults.initOom(), other);
  const kept = await t.labelledPod({ ...faults.initOom(), annotations: { "stepwarden/keep": "true" } });
  await Promise.all([progress, eviction, failure, hiddenOom, hold].map((work) => work(t)));
  await eventually(async () => (await t.report(kept))?.decision?.verdict === "refuse");
  expect(release.refusedCalls()).toEqual([]);
  expect(await t.events(outsider)).toEqual([]);

  expect(await release.exec("status")).toContain(nodeName);
  expect(await release.exec("timeline")).toContain("InitContainerOOMKilled");
  const { checks } = JSON.parse(await release.exec("doctor", "--json"));
  expect(checks).toContainEqual(expect.objectContaining({ name: "rbac", status: "ok" }));

  expect(await t.api.request("GET", t.api.path(agent, "proxy/metrics"))).toContain("stepwarden_watch_up 1");

  const token = await release.asAgent();
  await expect(token.in(outsider.metadata.namespace).list("Pod")).rejects.toThrow("403");
  await expect(token.request("GET", "/api/v1/pods")).rejects.toThrow("403");

  await release.apply({ config: { ...config, namespaces: [t.namespace, other.namespace] } });
  await release.agent(agent);
  await t.waitForPhase(outsider, "Failed");

  const running = await t.api.waitFor(await t.argoPod(oldContainerSet), isHeld);
  await release.uninstall();
  await t.api.stays(running, (pod) => !isHeld(pod), 3000);
  expect(await release.leftovers()).toEqual([]);
});
