import { expect, test } from "bun:test";
import { pathOf } from "../../harness/delays.ts";
import { at, meta } from "../explain/objects.ts";
import { ran, spansOf, timed } from "./runs.ts";

/** Its pod is gone. `steps` has each step's true start and end. */
function attempt(started, steps, ended, reason = "Succeeded") {
  return {
    ...{ podName: `pod-${started}`, startTime: at(started), completionTime: at(ended) },
    conditions: [{ type: "Succeeded", status: reason === "Succeeded" ? "True" : "False", reason }],
    steps: steps.map((times, n) => ({
      ...{ name: `s${n}`, ...ran(...times) },
      terminationReason: reason.startsWith("TaskRun") ? reason : undefined,
    })),
  };
}

const taskRun = (task, created, status) => ({
  metadata: meta(`ci-${task}`, "PipelineRun/ci", {
    creationTimestamp: at(created),
    labels: { "tekton.dev/pipelineTask": task },
  }),
  status,
});

function pipeline(pipelineSpec, taskruns, ended, unread = []) {
  const childReferences = [...taskruns, ...unread].map(({ metadata: { name, labels } }) => ({
    ...{ kind: "TaskRun", name },
    pipelineTaskName: labels["tekton.dev/pipelineTask"],
  }));
  const status = { ...attempt(0, [], ended), pipelineSpec, childReferences };
  return { pipelineruns: [{ metadata: meta("ci"), status }], taskruns };
}

test("a task follows the one whose result it uses, although another ended later, and finally follows all", async () => {
  const tasks = [
    { name: "build" },
    { name: "lint" },
    { name: "ship", params: [{ value: "$(tasks.build.results.id)" }] },
  ];
  const taskruns = [
    taskRun("build", 0, attempt(0, [[4, 10]], 11)),
    taskRun("lint", 0, attempt(0, [[4, 12]], 13)),
    taskRun("ship", 14, attempt(14, [[18, 30]], 31)),
    taskRun("tell", 32, attempt(32, [[35, 38]], 39)),
  ];
  const answer = await timed("ci", pipeline({ tasks, finally: [{ name: "tell" }] }, taskruns, 40));
  expect(pathOf(answer)).toEqual(["build", "ship", "tell"]);
  expect(spansOf(answer, "ship")).toBe("controller 3, unknown 4, work 12, controller 1");
});

test("the time of a task that cannot be read is not the controller's", async () => {
  const [first, second] = [taskRun("a", 0, attempt(0, [[0, 10]], 10)), taskRun("b", 10, attempt(10, [[10, 30]], 30))];
  const tasks = [{ name: "a" }, { name: "b", runAfter: ["a"] }];
  expect((await timed("ci", pipeline({ tasks }, [first], 30, [second]))).timing.phases).toEqual({
    work: 10,
    unknown: 20,
  });
});

test("a TaskRun that timed out did work only if all its containers had started", async () => {
  const spans = async (...steps) =>
    spansOf(await timed("ci-a", { taskruns: [taskRun("a", 0, attempt(0, steps, 60, "TaskRunTimeout"))] }), "a");
  expect(await spans([5, 60, 1], [8, 60, 1])).toBe("unknown 8, work 52");
  expect(await spans([5, 60, 1], [0, 60, 1])).toBe("unknown 60");
});

test("a pod that a quota refused for a minute waited in a queue", async () => {
  const objects = pipeline({ tasks: [{ name: "a" }] }, [taskRun("a", 0, attempt(61, [[61, 70]], 70))], 70);
  expect(spansOf(await timed("ci", objects), "a")).toBe("queue 61, work 9");
});
