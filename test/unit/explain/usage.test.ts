import { expect, test } from "bun:test";
import { ask, at, event, exited, meta, pod, show } from "./objects.ts";

const main = { name: "main", role: "main", samples: 4, peakBytes: 200 * 2 ** 20, requests: {}, limits: {} };
const annotationsOf = (uid) => {
  const owner = { kind: "TaskRun", name: "build", uid };
  return { "stepwarden/usage": JSON.stringify({ version: 1, template: "t", step: "s", containers: [main], owner }) };
};

test.each([
  ["Succeeded", 0],
  ["Failed", 1],
])("a pod that has %s shows what it used", async (phase, code) => {
  const pods = [pod(meta("p", undefined, { annotations: annotationsOf("") }), phase, { main: exited(code) })];
  expect((await show("pod/p", { pods })).join("\n")).toMatch(/^Used .*"main" peaked at 200Mi/m);
});

test.each([
  ["its own run", "build", 200 * 2 ** 20],
  ["an earlier run of that name", "earlier", undefined],
])("a deleted pod's usage is taken from an Event of %s: %s, %p", async (_, uid, peakBytes) => {
  const conditions = [{ type: "Succeeded", status: "True", reason: "Succeeded" }];
  const taskruns = [{ metadata: meta("build"), status: { podName: "build-pod", conditions, completionTime: at(9) } }];
  const told = event("Pod/build-pod", "StepUsage", "", 9, "Normal");
  const events = [{ ...told, source: { component: "stepwarden" }, metadata: { annotations: annotationsOf(uid) } }];
  const { steps } = await ask("taskrun/build", { taskruns, events });
  expect(steps.map(({ usage }) => usage?.containers[0].peakBytes)).toEqual([peakBytes]);
});

test.each([
  ["ProcessOOMKilled", { verdict: "succeeded", trouble: true }],
  ["ProgressInvalid", { verdict: "succeeded", trouble: false }],
])("a Job whose deleted pod succeeded with %s is %j", async (reason, expected) => {
  const source = { component: "stepwarden" };
  const ofPod = { "stepwarden/pod": "p", "stepwarden/pod-uid": "p", "stepwarden/kind": "found" };
  const usage = JSON.stringify({ version: 1, template: "t", step: "s", containers: [main], succeeded: true });
  const events = [
    { ...event("Job/load", reason, `${reason}: it happened.`), source, metadata: { annotations: ofPod } },
    { ...event("Pod/p", "StepUsage", ""), source, metadata: { annotations: { "stepwarden/usage": usage } } },
  ];
  const jobs = [{ metadata: meta("load"), spec: {}, status: { conditions: [{ type: "Complete", status: "True" }] } }];
  for (const objects of [{ jobs, events }, { events }]) expect(await ask("job/load", objects)).toMatchObject(expected);
});
