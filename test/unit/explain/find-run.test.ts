import { expect, test } from "bun:test";
import { NoAnswerError, NotFoundError } from "../../../agent/base/errors.ts";
import { parseTarget } from "../../../agent/runs/target.ts";
import { ask, at, cause, exited, meta, pod } from "./objects.ts";

test.each([
  [["etl"], "Workflow CronWorkflow PipelineRun TaskRun Job CronJob Pod"],
  [["pipelinerun.tekton.dev/etl"], "PipelineRun"],
  [["wf/etl"], "Workflow"],
  [["workflow.argoproj.io/etl"], "Workflow"],
  [["Workflows", "etl"], "Workflow"],
  [["cwf/etl"], "CronWorkflow"],
  [["taskruns.v1.tekton.dev/etl"], "TaskRun"],
  [[" job.batch/etl\n"], "Job"],
  [["cronjobs.batch/etl"], "CronJob"],
  [["po/etl"], "Pod"],
])("%j names %s", (args, kinds) => {
  const subject = parseTarget(args);
  expect([subject.kinds.map(({ name }) => name).join(" "), subject.name]).toEqual([kinds, "etl"]);
});

test.each([
  ["worklow/etl", "did you mean workflow?"],
  ["staging/etl", "as in etl -n staging"],
  ["ci/pod/etl", "neither NAME nor KIND/NAME"],
  ["etl,x=y", "not the name of a Kubernetes object"],
  ["job/", "not the name of a Kubernetes object"],
])("%j is refused", (text, why) => {
  expect(() => parseTarget([text])).toThrow(why);
});

const workflows = [{ metadata: meta("etl") }];

test("one engine's broken webhook does not hide another's workflow, and is not taken for an absence", async () => {
  expect(await ask("etl", { taskruns: 500, workflows })).toMatchObject({ kind: "Workflow", warnings: [] });
  await expect(ask("etl", { taskruns: 500 })).rejects.toBeInstanceOf(NoAnswerError);
  await expect(ask("etl", { workflows, pods: 500 })).rejects.toBeInstanceOf(NoAnswerError);
  await expect(ask("etl", {})).rejects.toBeInstanceOf(NotFoundError);
});

test("a miss names what could not be read", async () => {
  await expect(ask("etl", { workflows: 403 })).rejects.toThrow("(workflows could not be read)");
});

test("another kind's object of the same name is pointed out", async () => {
  const { warnings } = await ask("etl", { workflows, jobs: workflows });
  expect(warnings).toEqual(["a Job has this name too; ask for job/etl"]);
});

test("a PipelineRun leaves out an earlier one of its name, and the affinity assistant", async () => {
  const labels = { "tekton.dev/pipelineRun": "release" };
  const unplaced = (name, owner) =>
    pod(meta(name, owner, { labels }), "Pending", {}, { spec: { nodeName: undefined } });
  const answer = await ask("pr/release", {
    pipelineruns: [{ metadata: meta("release") }],
    taskruns: [
      { metadata: meta("new", "PipelineRun/release") },
      { metadata: meta("old", "PipelineRun/release/before") },
    ],
    pods: [unplaced("a", "TaskRun/new"), unplaced("b", "TaskRun/old"), unplaced("c", "StatefulSet/s")],
  });
  expect(answer).toMatchObject({ podStates: { Pending: 1 }, unscheduled: ["a"] });
});

test("of runs with one name, the latest is meant even where the run itself may not be read", async () => {
  const pods = [
    pod(meta("old", "Job/load/before"), "Failed", { main: exited(1) }),
    pod(meta("new", "Job/load", { creationTimestamp: at(20) }), "Succeeded", { main: exited(0, 30) }),
  ];
  expect(await ask("load", { jobs: 403, pods })).toMatchObject({
    kind: "Job",
    verdict: "succeeded",
    history: [],
    deleted: false,
  });
});

test("a Job whose Events may not be read is not blamed on its controller", async () => {
  const jobs = [
    { metadata: meta("load", undefined, { creationTimestamp: at(-900) }), status: { startTime: at(-900) } },
  ];
  expect(await ask("load", { jobs, events: 403 })).toMatchObject({ verdict: "waiting", cause: cause("NoPod") });
});

test("a schedule whose latest run is deleted is not judged by an older one", async () => {
  const conditions = [{ type: "Failed", status: "True" }];
  const jobs = [{ metadata: meta("nightly-1", "CronJob/nightly"), status: { conditions } }];
  const cronjobs = (second) => [
    { metadata: meta("nightly"), spec: { schedule: "@daily" }, status: { lastScheduleTime: at(second) } },
  ];
  expect(await ask("nightly", { jobs, cronjobs: cronjobs(0) })).toMatchObject({ verdict: "failed" });
  expect(await ask("nightly", { jobs, cronjobs: cronjobs(60) })).toMatchObject({
    verdict: "waiting",
    cause: cause("NotDue", "deleted"),
  });
});

test("a PipelineRun that a custom task failed is not blamed on an attempt that was retried", async () => {
  const ended = (status, reason, message?) => ({ conditions: [{ type: "Succeeded", status, reason, message }] });
  const steps = [{ container: "step-build", terminated: { exitCode: 1 } }];
  const retriesStatus = [{ ...ended("False", "Failed"), podName: "build-pod", steps }];
  const answerFor = (last) =>
    ask("pr/release", {
      pipelineruns: [{ metadata: meta("release"), status: ended("False", "Failed", "Tasks Completed: 2 (Failed: 1)") }],
      taskruns: [{ metadata: meta("build", "PipelineRun/release"), status: { ...last, retriesStatus } }],
    });
  expect(await answerFor(ended("True", "Succeeded"))).toMatchObject({
    cause: cause("RunFailed", "Failed: 1"),
    history: [{ name: "build", attempt: 1 }],
  });
  expect((await answerFor(retriesStatus[0])).cause).toMatchObject(cause("ContainerFailed"));
});

test("a run whose kind is given and may not be read is not said to be absent", async () => {
  await expect(ask("wf/etl", { workflows: 403 })).rejects.toBeInstanceOf(NoAnswerError);
  await expect(ask("pod/etl", { pods: 403 })).rejects.toBeInstanceOf(NoAnswerError);
  await expect(ask("wf/etl", { pods: 403 })).rejects.toBeInstanceOf(NotFoundError);
});

test("a verdict that rests on pods alone says so", async () => {
  const pods = [pod(meta("etl-1", "Workflow/etl"), "Succeeded", { main: exited(0) })];
  expect((await ask("etl", { workflows: 403, pods })).notes).toMatchObject([cause("StatusUnreadable", "Workflow")]);
  expect((await ask("etl", { workflows, pods })).notes).toEqual([]);
});

test("a CronWorkflow that its stopStrategy has ended is not said to be due later", async () => {
  const causeIn = async (phase) =>
    (await ask("cwf/nightly", { cronworkflows: [{ metadata: meta("nightly"), status: { phase } }] })).cause;
  const stopped = await causeIn("Stopped");
  expect(stopped).toMatchObject(cause("Suspended", "stopStrategy"));
  expect(stopped.fix).toContain("--cascade=orphan");
  expect(await causeIn("Active")).toMatchObject(cause("NotDue"));
});

test("a schedule whose runs may not be listed answers if it is suspended, and not if it is merely not due", async () => {
  const cronjobs = (suspend) => [{ metadata: meta("nightly"), spec: { schedule: "@daily", suspend } }];
  expect(await ask("cronjob/nightly", { jobs: 403, cronjobs: cronjobs(true) })).toMatchObject({
    cause: cause("Suspended"),
    warnings: [expect.stringContaining("cannot be listed")],
  });
  await expect(ask("cronjob/nightly", { jobs: 403, cronjobs: cronjobs(false) })).rejects.toBeInstanceOf(NoAnswerError);
});
