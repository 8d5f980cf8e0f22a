import { expect } from "bun:test";
import { HOLD_FINALIZER } from "../../../proto/names.ts";
import { clusterTest, consistently, container, eventually, forever, ownerOf, ref } from "../../harness/index.ts";
import { failedFor, refused, suspects, uidsOf, wasEnded } from "./pods.ts";

const SUPERSEDED = { config: { rules: { SupersededAttempt: { after: "4s" } } } };

clusterTest("a TaskRun's duplicate attempt is evicted, but not while a disruption budget forbids it", async (t) => {
  const agent = await t.startAgent(SUPERSEDED);
  const labels = { guarded: "true" };
  const spec = { minAvailable: 1, selector: { matchLabels: labels } };
  const budget = await t.api.create({ ...ref("PodDisruptionBudget", "guard"), spec });
  const duplicate = await t.tektonPod({ taskRun: "run", retries: 1, ready: false, labels });
  await t.waitForPhase(duplicate, "Running");
  // The retry waits for its ready signal too, and differs only in what the TaskRun says.
  const retry = await t.tektonPod({ taskRun: "run", attempt: 1, ready: false });

  const finding = await t.waitForFinding(duplicate, "SupersededAttempt");
  expect(finding).toMatchObject({ cause: "duplicate", message: expect.stringContaining('pod "run-pod-retry1"') });
  await refused(t, duplicate, "disruption-budget");
  await eventually(async () => (await t.events(ownerOf(duplicate))).some((e) => /disruption budget/.test(e.message)));
  expect(await wasEnded(t, duplicate)).toBe(false);

  await t.api.delete(budget);
  await t.api.waitGone(duplicate);
  expect(await wasEnded(t, retry)).toBe(false);
  expect(suspects(agent)).toEqual(uidsOf(duplicate));
  expect(agent.calls().filter(({ verb }) => verb === "delete")).toEqual([]);
});

clusterTest("a TaskRun's attempt that its sidecar keeps alive is failed, and its logs stay", async (t) => {
  const agent = await t.startAgent(SUPERSEDED);
  const fails = { script: "echo first try; exit 1", sidecars: [container("sidecar-db")] };
  const leftover = await t.tektonPod({ ...fails, taskRun: "run", retries: 1 });
  const lastTry = await t.tektonPod({ ...fails, taskRun: "other" });
  for (const pod of [leftover, lastTry]) await t.waitForContainer(pod, "step-main", "terminated");
  const retry = await t.tektonPod({ taskRun: "run", attempt: 1 });

  await failedFor(t, leftover, "SupersededAttempt");
  expect(await t.waitForFinding(leftover, "SupersededAttempt")).toMatchObject({ cause: "leftover" });
  expect(await t.api.logs(leftover, "step-main")).toBe("first try\n");
  expect([await wasEnded(t, retry), await wasEnded(t, lastTry)]).toEqual([false, false]);
  expect(suspects(agent)).toEqual(uidsOf(leftover));
});

clusterTest("a finished TaskRun's orphaned retry is evicted, but not one that was told to begin", async (t) => {
  await t.startAgent(SUPERSEDED);
  const orphan = await t.tektonPod({ taskRun: "run", attempt: 1, ready: false });
  const twin = await t.tektonPod({
    taskRun: "run",
    attempt: 2,
    steps: { first: "exit 1" },
    sidecars: [container("sidecar-db")],
  });
  const status = { podName: "run-pod", retriesStatus: null, conditions: [{ type: "Succeeded", status: "False" }] };
  await t.api.patch(ownerOf(orphan), { status }, { subresource: "status" });

  await t.api.waitGone(orphan);
  expect((await t.waitForEvent(ownerOf(orphan), "SupersededAttempt")).message).toContain('finished with pod "run-pod"');
  await t.waitForContainer(twin, "step-first", "terminated");
  await consistently(async () => !(await wasEnded(t, twin)), 12_000);
});

const containerSet = { done: "true", busy: forever };
const isHeld = ({ metadata }) => !!metadata.finalizers?.includes(HOLD_FINALIZER);

clusterTest("a deleted containerSet's last states outlive its pod; a finished one leaves none", async (t) => {
  const agent = await t.startAgent();
  const pod = await t.argoPod({ containerSet, executor: "v3.5.0" });
  const twin = await t.argoPod({ containerSet: { done: "true" }, executor: "v3.5.0" });
  await t.api.delete(await t.waitForPhase(twin, "Succeeded"));
  await t.waitForContainer(pod, "done", "terminated");
  expect(isHeld(await t.waitForContainer(pod, "busy", "running"))).toBe(false);
  await t.api.delete(pod);
  await t.api.waitGone(pod);

  const hasEnded = ({ containers }) => containers?.every(({ state }) => state === "terminated");
  const finding = await t.waitForFinding(pod, hasEnded);
  expect(finding).toMatchObject({ reason: "PodDeletedWhileRunning", cause: "deleted" });
  expect(finding.message).toMatch(/"done" exited 0 \(Completed\), "busy" exited (143|137) \(Error\)/);
  expect(suspects(agent)).toEqual(uidsOf(pod));
});

const beforeTheFix = { containerSet: { busy: forever }, executor: "v3.5.0" };

clusterTest("the hold keeps a deleted containerSet until Argo has seen it end", async (t) => {
  await t.startAgent({ config: { hold: { enabled: true, for: "1h" } } });
  const [pod, fixed] = [await t.argoPod(beforeTheFix), await t.argoPod({ ...beforeTheFix, executor: "v3.7.2" })];
  await t.waitForPhase(fixed, "Running");
  await t.api.delete(await t.api.waitFor(pod, isHeld));
  await t.waitForPhase(pod, "Failed");
  await consistently(async () => isHeld(await t.api.get(pod)), 3000);
  await t.api.patch(pod, { metadata: { labels: { "workflows.argoproj.io/completed": "true" } } });
  await t.api.waitGone(pod);
  expect(isHeld(await t.api.get(fixed))).toBe(false);
});

clusterTest("a hold that Argo never answers ends when its time is up", async (t) => {
  await t.startAgent({ config: { hold: { enabled: true, for: "5s" } } });
  const pod = await t.argoPod(beforeTheFix);
  await t.api.delete(await t.api.waitFor(pod, isHeld));
  await t.api.waitGone(pod);
  expect(await t.reasons(pod)).toEqual(["PodDeletedWhileRunning"]);
});

clusterTest("any pod that someone else evicts is reported; one that is simply deleted is not", async (t) => {
  const agent = await t.startAgent();
  const [pod, twin] = [await t.podOf(await t.job()), await t.labelledPod()];
  for (const each of [pod, twin]) await t.waitForPhase(each, "Running");
  await t.api.delete(twin);
  await t.api.waitGone(twin);
  await t.api.evict(pod);
  const { message } = await t.waitForEvent(ownerOf(pod), "PodDeletedWhileRunning");
  expect(message).toContain("disrupted (EvictionByEvictionAPI) before its work had ended");
  expect(suspects(agent)).toEqual(uidsOf(pod));
});

clusterTest("a second executor is named, and so are the labels that its pod lacks", async (t) => {
  const agent = await t.startAgent({ config: { readWorkflows: true } });
  const labels = { team: "data", "cost-centre": "7" };
  const flow = { workflow: "flow", workflowSpec: { podMetadata: { labels } }, script: "true" };
  await t.argoPod({ ...flow, step: "first", labels });
  await t.argoPod({ ...flow, step: "twin", labels });
  const odd = await t.argoPod({ ...flow, step: "odd", labels: { team: "data" }, executor: "v3.5.0" });

  expect((await t.waitForFinding(odd, "ExecutorSkew")).message).toMatch(/v3\.5\.0, but pod "flow-first-.*v3\.7\.2/);
  expect((await t.waitForFinding(odd, "PodMetadataMissing")).message).toContain('label "cost-centre", which');
  for (const reason of ["ExecutorSkew", "PodMetadataMissing"]) await t.waitForEvent(ownerOf(odd), reason);
  expect(suspects(agent)).toEqual(uidsOf(odd));
  expect(agent.calls().filter(({ resource }) => resource === "workflows")).toHaveLength(1);
});
