import { expect } from "bun:test";
import { ARGO_PROGRESS_ANNOTATION } from "../../proto/names.ts";
import { clusterTest, consistently, executorResultOf, faults, untilReleased } from "../harness/index.ts";

const config = { progress: { interval: "1s" } };
const annotationOf = (pod) => pod.metadata.annotations[ARGO_PROGRESS_ANNOTATION];
const annotated = (t, pod, value) => t.api.waitFor(pod, (now) => annotationOf(now) === value, { what: value });
const onResult = (t, pod, value, options) =>
  t.api.waitFor(executorResultOf(pod), ({ progress }) => progress === value, { what: value, ...options });

/** Writes new values until one reaches the task result, since the agent tries its first choice again only later. */
async function returnsToTaskResult(t, pod) {
  let done = 10;
  const timer = setInterval(() => t.writeProgress(pod, `${++done}/1000`), 2000);
  try {
    await t.api.waitFor(executorResultOf(pod), ({ progress }) => progress);
  } finally {
    clearInterval(timer);
  }
  await t.writeProgress(pod, "999/1000");
  await onResult(t, pod, "999/1000");
  await annotated(t, pod, "999/1000");
}

clusterTest("progress goes to the executor's task result, and nothing else on it changes", async (t) => {
  const agent = await t.startAgent({ config });
  const pod = await t.argoPod({ script: `${untilReleased}; echo 3/10 >>$PROGRESS_FILE; sleep 9000` });
  const before = await t.executorResult(pod, { phase: "Running", message: "mine", outputs: { result: "42" } });
  await t.release(pod);
  await onResult(t, pod, "3/10");
  await t.writeProgress(pod, "7/10");
  const after = await onResult(t, pod, "7/10");

  const rest = ({ progress, metadata: { resourceVersion, generation, managedFields, ...metadata }, ...fields }) => ({
    ...fields,
    metadata,
  });
  expect(rest(after)).toEqual(rest(before));
  expect(annotationOf(await t.api.get(pod))).toBeUndefined();
  expect(await t.report(pod)).toBeUndefined();
  expect(await agent.metric("fallback_namespaces", { kind: "progress" })).toBe(0);
});

clusterTest("an initial 0/100 annotation, which would mask the task result, is kept current", async (t) => {
  await t.startAgent({ config });
  const pod = await t.argoPod({ annotations: { [ARGO_PROGRESS_ANNOTATION]: "0/100" } });
  await t.executorResult(pod);
  for (const value of ["25/100", "60/100"]) {
    await t.writeProgress(pod, value);
    await Promise.all([onResult(t, pod, value), annotated(t, pod, value)]);
  }
});

clusterTest("where RBAC forbids task results, the annotation stands in until it allows them", async (t) => {
  const agent = await t.startAgent({ config, deny: ["workflowtaskresults"] });
  const pods = [await t.argoPod(), await t.argoPod()];
  for (const pod of pods) await t.executorResult(pod);
  for (const [index, pod] of [...pods, ...pods].entries()) {
    await t.writeProgress(pod, `${index + 1}/10`);
    await annotated(t, pod, `${index + 1}/10`);
  }
  expect((await t.api.get(executorResultOf(pods[0]))).progress).toBeUndefined();
  expect(await agent.metric("fallback_namespaces", { kind: "progress" })).toBe(1);
  // The refusal is remembered for the namespace, so the second pod never meets it.
  const refused = agent.calls().filter(({ code }) => code === 403);
  expect(refused.length).toBeGreaterThan(0);
  expect(refused.length).toBeLessThan(4);

  await agent.account.deny([]);
  await returnsToTaskResult(t, pods[0]);
});

clusterTest("a task result that is not there yet is never created, and gets the value when it comes", async (t) => {
  const agent = await t.startAgent({ config });
  const [early, other] = [await t.argoPod(), await t.argoPod()];
  await t.executorResult(other);
  await t.writeProgress(early, "1/4");
  await annotated(t, early, "1/4");
  await t.writeProgress(other, "2/4");
  await onResult(t, other, "2/4");
  expect(annotationOf(await t.api.get(other))).toBeUndefined();
  await consistently(async () => (await t.api.find(executorResultOf(early))) === undefined, 3000);

  await t.executorResult(early);
  await onResult(t, early, "1/4");
  expect(agent.calls().filter(({ verb, resource }) => verb === "create" && resource !== "events")).toEqual([]);
});

clusterTest("a finding goes on a task result of our own, which Argo cannot take for the executor's", async (t) => {
  await t.startAgent();
  const pod = await t.argoPod({ ...faults.initOom(), workflow: "train" });
  await t.api.waitGone(pod);
  const [ours, ...others] = await t.api.list("WorkflowTaskResult");
  expect(others).toEqual([]);
  expect(ours.metadata.name).toBe(`${executorResultOf(pod).metadata.name}-stepwarden`);
  expect(ours.metadata.labels).toEqual({ "stepwarden/workflow": "train" });
  expect(ours.metadata.ownerReferences).toMatchObject([{ kind: "Workflow", uid: pod.metadata.ownerReferences[0].uid }]);
  expect(ours.message).toStartWith("InitContainerOOMKilled: ");
});

clusterTest("where RBAC forbids task results, a finding goes in the pod's annotation", async (t) => {
  const agent = await t.startAgent({ deny: ["workflowtaskresults"] });
  const pod = await t.argoPod(faults.badSysctl());
  await t.waitForFinding(pod, "SandboxFailed");
  expect(await t.report(pod)).toMatchObject({ via: "annotation", uid: pod.metadata.uid, node: "node-1" });
  expect(await agent.metric("fallback_namespaces", { kind: "finding" })).toBe(1);
});
