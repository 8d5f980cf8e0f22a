import { expect, test } from "bun:test";
import { EXPECTED, SAMPLES } from "../../interop/tekton/samples.ts";
import { captured } from "./captured.ts";
import { ask, at, cause, meta, show } from "./objects.ts";

const MINUTE = 60_000;
const askReal = async (name, laterMs = 0) => ask(name, await captured(`tekton/${name}`, laterMs));
const fixWith = (part) => ({ fix: expect.stringContaining(part) });

test.each(Object.keys(SAMPLES))("the real run %s", async (name) => {
  expect(await askReal(name)).toMatchObject(EXPECTED[name]);
});

test("requests are summed only where the steps have their own, and the fix names the run's field", async () => {
  const objects = await captured("tekton/summed");
  expect((await ask("summed", objects)).cause).toMatchObject(fixWith("spec.computeResources"));
  objects.taskruns[0].spec.computeResources = { requests: { memory: "900Gi" } };
  expect((await show("summed", objects)).join()).not.toContain("in turn");
});

test("a refusal of Tekton's own containers names what its admin must set", async () => {
  expect((await askReal("pod-security")).cause).toMatchObject(fixWith("set-security-context"));
  const { cause } = await ask("quota-timeout", await captured("tekton/quota-for-own-containers"));
  expect(cause).toMatchObject(fixWith("default-container-resource-requirements"));
  const objects = await captured("tekton/pod-security");
  const [condition] = objects.taskruns[0].status.conditions;
  condition.message = condition.message.replaceAll('"prepare", "place-scripts"', '"step-prepare"');
  expect((await ask("pod-security", objects)).cause.fix).not.toContain("set-security-context");
});

test("a timeout follows what held the step up, with or without its Events", async () => {
  expect(await askReal("quota-timeout")).toMatchObject({
    cause: { ...cause("QuotaExceeded"), class: "resources" },
    notes: [{ ...cause("TimedOut"), fix: undefined }],
  });
  expect((await askReal("secret-timeout")).cause).toMatchObject({ ...cause("VolumeStuck"), class: "definition" });
  for (const name of ["room-timeout", "claim-timeout"])
    expect((await ask(name, { ...(await captured(`tekton/${name}`)), events: [] })).cause.reason).toBe("Unschedulable");
});

test("a run's timeout has the same cause before its task has been cancelled, unless that task was at work", async () => {
  const objects = await captured("tekton/claim-timeout");
  const { pods } = await captured("tekton/no-storage-class");
  const [{ metadata, status }] = objects.taskruns;
  const pod = pods.find((each) => each.metadata.ownerReferences[0].kind === "TaskRun");
  Object.assign(pod.metadata, { name: status.podName, labels: metadata.labels });
  Object.assign(pod.metadata.ownerReferences[0], { name: metadata.name, uid: metadata.uid });
  pod.spec.volumes = [{ name: "src", persistentVolumeClaim: { claimName: "pvc-e6e01b45a0" } }];
  objects.pods = [pod];
  Object.assign(status, { completionTime: undefined, conditions: [{ type: "Succeeded", status: "Unknown" }] });
  objects.taskruns[0].spec.status = undefined;
  expect(await ask("claim-timeout", objects)).toMatchObject(EXPECTED["claim-timeout"]);

  pod.spec.nodeName = "node-1";
  const containerStatuses = pod.spec.containers.map(({ name }) => ({ name, state: { running: {} } }));
  pod.status = { phase: "Running", containerStatuses };
  expect((await ask("claim-timeout", { ...objects, events: [] })).cause.reason).toBe("TimedOut");
});

test("a task that had only just begun to wait for a full quota is not what took the run's time", async () => {
  const objects = await captured("tekton/quota-timeout");
  const [condition] = objects.taskruns[0].status.conditions;
  condition.message = condition.message.replace("used: pods=0, limited: pods=0", "used: pods=1, limited: pods=1");
  expect((await ask("quota-timeout", objects)).cause.reason).toBe("QuotaExceeded");
  objects.pipelineruns[0].status.startTime = new Date(objects.nowMs - 60 * MINUTE).toISOString();
  expect((await ask("quota-timeout", objects)).cause.reason).toBe("TimedOut");
});

test("the agent's clean-up of a pod that a later step keeps alive is not the cause", async () => {
  const objects = await captured("tekton/oom-with-a-later-step");
  for (const pod of objects.pods) {
    const { name, uid, annotations } = pod.metadata;
    const findings = [{ reason: "SupersededAttempt", message: "", summary: "nothing watches this pod." }];
    const time = new Date(objects.nowMs).toISOString();
    annotations["stepwarden/finding"] = JSON.stringify({
      version: 1,
      node: "n1",
      pod: name,
      uid,
      time,
      findings,
      ended: "fail",
    });
    Object.assign(pod.status, { phase: "Failed", reason: "DeadlineExceeded" });
  }
  const killed = { cause: cause("ContainerOOMKilled"), findings: [cause("SupersededAttempt")] };
  expect(await ask("t13-pr", objects)).toMatchObject({ cause: killed.cause, steps: [killed], history: [killed] });
});

test("a drained pod is infrastructure, and one that failed by itself and was deleted later is not", async () => {
  const objects = await captured("tekton/drained");
  expect((await ask("drained", objects)).cause).toMatchObject({ reason: "PodDisrupted", class: "infrastructure" });
  objects.events = objects.events.filter(({ reason }) => reason !== "Killing");
  expect((await ask("drained", objects)).cause).toMatchObject({ reason: "ContainerFailed", class: "step" });
});

test("a TaskRun that was cancelled by hand, a graceful stop and a custom task are named", async () => {
  expect(await askReal("by-hand")).toMatchObject({ cause: cause("Stopped", "TaskRun"), steps: [{ name: "slow" }] });
  expect(await askReal("graceful", 60 * MINUTE)).toMatchObject({ verdict: "running", notes: [cause("Stopped")] });
  const failed = { verdict: "failed", steps: [{ name: "approve" }] };
  expect(await askReal("custom")).toMatchObject({ ...failed, cause: cause("StepFailed", "ada rejected") });
  expect(await ask("custom", { ...(await captured("tekton/custom")), customruns: 403 })).toMatchObject(failed);
});

test.each([
  ["custom-waits", "CustomTask"],
  ["remote", "Resolving"],
])("%s, which nothing answers, is stuck after five minutes", async (name, reason) => {
  expect(await askReal(name)).toMatchObject({ verdict: "waiting", cause: { reason } });
  expect(await askReal(name, 5 * MINUTE)).toMatchObject({ verdict: "stuck", cause: { reason } });
});

test("a cancel that has no effect is stuck after a minute, and a misspelt one at once", async () => {
  const askAfter = async (command, seconds) => {
    const objects = await captured("tekton/graceful");
    const [run] = objects.pipelineruns;
    const time = new Date(objects.nowMs - seconds * 1000).toISOString();
    run.metadata.managedFields = [{ time, fieldsV1: { "f:spec": { "f:status": {} } } }];
    run.spec.status = command;
    run.status.conditions[0].reason = "Running";
    return ask("graceful", objects);
  };
  expect(await askAfter("Cancelled", 5)).toMatchObject({ verdict: "running" });
  expect(await askAfter("Cancelled", 90)).toMatchObject({ verdict: "stuck", cause: cause("CommandIgnored") });
  expect(await askAfter("cancelled", 5)).toMatchObject({ verdict: "stuck", cause: fixWith("to Cancelled") });
});

test("a line of the step's own that looks like the entrypoint's is not Tekton's failure", async () => {
  const objects = await captured("tekton/no-command");
  objects.logs["no-command-pod/step-a"] += "2 tests failed\n";
  expect((await ask("no-command", objects)).cause.class).toBe("step");
});

test.each([
  ["The node was low on resource: memory. Threshold quantity: 100Mi", "PodEvicted"],
  ["Pod was terminated in response to imminent node shutdown.", "PodDisrupted"],
])("with only Tekton's message left, %s is infrastructure", async (message, reason) => {
  const status = { podName: "p", completionTime: at(9), conditions: [{ type: "Succeeded", status: "False", message }] };
  const answer = await ask("t", { taskruns: [{ metadata: meta("t"), status }] });
  expect(answer.cause).toMatchObject({ reason, class: "infrastructure" });
});

test.each([
  ["big-result", "False", "failed", "ResultTooLarge"],
  ["no-storage-class", "Unknown", "stuck", "ClaimUnbound"],
])("a child PipelineRun's cause is its parent's: %s", async (name, status, verdict, reason) => {
  const objects = await captured(`tekton/${name}`);
  objects.pipelineruns[0].metadata.ownerReferences = meta(name, "PipelineRun/parent").ownerReferences;
  const conditions = [{ type: "Succeeded", status, reason: status === "False" ? "Failed" : "Running" }];
  const childReferences = [{ kind: "PipelineRun", name, pipelineTaskName: "child" }];
  objects.pipelineruns.push({ metadata: meta("parent"), status: { conditions, childReferences } });
  expect(await ask("parent", objects)).toMatchObject({ verdict, cause: { reason }, steps: [{ name: "child" }] });
});

test("every task of a fan-out that Tekton fails alike gets that cause", async () => {
  const objects = await captured("tekton/big-result");
  const twin = (part) => JSON.parse(JSON.stringify(part).replaceAll("big-result-list", "big-result-twin"));
  const [taskRun, pod] = [twin(objects.taskruns[0]), twin(objects.pods[0])];
  [taskRun.metadata.uid, pod.metadata.ownerReferences[0].uid, pod.metadata.uid] = ["twin", "twin", "twin-pod"];
  objects.taskruns.push(taskRun);
  objects.pods.push(pod);
  Object.assign(objects.logs, twin(objects.logs));
  const { steps } = await ask("big-result", objects);
  expect(steps.map(({ cause }) => cause.reason)).toEqual(["ResultTooLarge", "ResultTooLarge"]);
});
