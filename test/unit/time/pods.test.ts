import { expect, test } from "bun:test";
import { namedShare, pathOf } from "../../harness/delays.ts";
import { at, event, meta, waiting } from "../explain/objects.ts";
import { fakeClusters } from "../recorder/fake-cluster.ts";
import { kubeletSays, podOf, pulled, ran, spansOf, timed } from "./runs.ts";

const newCluster = fakeClusters();
const WATCHED = { labels: { "stepwarden/watch": "true" } };
const lone = async (pod, events = []) => spansOf(await timed("solo", { pods: [pod], events }), "solo");

function job(
  times,
  ended,
  { spec = {}, status = {}, conditions = [], metadata = {}, index = (_n): object => ({}) } = {},
) {
  const succeeded = times.filter((each) => !each[3]).length;
  const complete = { type: "Complete", status: "True", lastTransitionTime: at(ended) };
  return {
    jobs: [
      {
        ...{ metadata: meta("load", undefined, metadata), spec: { template: {}, ...spec } },
        status: {
          startTime: at(0),
          succeeded,
          failed: times.length - succeeded,
          conditions: [...conditions, complete],
          ...status,
        },
      },
    ],
    pods: times.map((each, n) => podOf(`load-${n}`, "Job/load", each, index(n))),
  };
}

test("the time before a container's start is a pull or the sandbox only as far as Events show", async () => {
  const pod = podOf("solo", undefined, [0, 70, 80], WATCHED);
  const present = kubeletSays("solo", "Pulled", 'Container image "app:1" already present on machine', 69);
  const old = kubeletSays("solo", "Pulled", 'Successfully pulled image "app:1" in 1m2.3s', 69);
  expect(await lone(pod, [pulled("solo", 69, "1m4.9s")])).toBe("sandbox 4, pull 65, startup 1, work 10");
  expect(await lone(pod, [old])).toBe("sandbox 7, pull 62, startup 1, work 10");
  expect(await lone(pod, [present])).toBe("sandbox 69, startup 1, work 10");
  expect(await lone(pod)).toBe("unknown 70, work 10");
});

test("a container that restarts shows its last two runs and the back-off, and the rest is unknown", async () => {
  const withStatus = (status) => {
    const pod = podOf("solo", undefined, [0, 1, undefined], WATCHED);
    pod.spec.restartPolicy = "OnFailure";
    Object.assign(pod.status.containerStatuses[0], status);
    return lone(pod);
  };
  expect(await withStatus({ restartCount: 1, lastState: ran(1, 10, 1), state: ran(30) })).toBe(
    "sandbox 1, work 9, backoff 20, work 60",
  );
  expect(await withStatus({ restartCount: 3, lastState: ran(50, 60, 1), state: waiting("CrashLoopBackOff") })).toBe(
    "unknown 50, work 10, backoff 30",
  );
});

test("a Job's back-off doubles, and what is left of a gap is the controller's", async () => {
  const answer = await timed(
    "load",
    job(
      [
        [0, 0, 5, 1],
        [16, 16, 20, 1],
        [43, 43, 50],
      ],
      52,
    ),
  );
  expect(spansOf(answer, "load")).toBe("work 5, backoff 10, controller 1, work 4, backoff 20, controller 3, work 7");
  expect(answer.timing.chart.rows[0]).toMatchObject({ name: "load", attempts: 3 });
});

test("a Job whose pods are gone blames no controller for their time", async () => {
  expect((await timed("load", { ...job([[0, 0, 20]], 22), pods: [] })).timing.phases).toEqual({ unknown: 22 });
});

test("a Job's wait in Kueue counts, and one that was suspended midway is not said to have waited all along", async () => {
  const phases = async (metadata, events = []) => {
    const conditions = [{ type: "Suspended", status: "False", lastTransitionTime: at(25) }];
    const objects = job([[25, 25, 35]], 35, { conditions, metadata, status: { startTime: at(25) } });
    return (await timed("load", { ...objects, events })).timing.phases;
  };
  expect(await phases({ generation: 2, labels: { "kueue.x-k8s.io/queue-name": "gpu" } })).toEqual({
    queue: 25,
    work: 10,
  });
  expect(await phases({ generation: 2 })).toEqual({ suspended: 25, work: 10 });
  expect(await phases({ generation: 3 })).toEqual({ unknown: 25, work: 10 });
  expect(await phases({ generation: 3 }, [event("Job/load", "Suspended", "", 15, "Normal")])).toEqual({
    unknown: 15,
    suspended: 10,
    work: 10,
  });
});

test("an Indexed Job is one row, and its later pods wait for a free slot", async () => {
  const index = (n) => ({ annotations: { "batch.kubernetes.io/job-completion-index": `${n}` } });
  const spec = { completions: 3, parallelism: 2 };
  const answer = await timed(
    "load",
    job(
      [
        [0, 0, 20],
        [0, 0, 25],
        [21, 21, 40],
      ],
      40,
      { spec, index },
    ),
  );
  expect(spansOf(answer, "index 2")).toBe("queue 20, controller 1, work 19");
  expect(answer.timing.chart.rows).toMatchObject([{ name: "load", fanOut: { steps: 3, median: 20 } }]);
});

const airflowPod = (name, times) =>
  podOf(name, undefined, times, {
    labels: { kubernetes_pod_operator: "True", dag_id: "etl", run_id: "r1", task_id: name },
  });

test("a declared engine's steps follow each other by their times, and the gaps are unknown", async () => {
  const pods = [airflowPod("fetch", [0, 1, 10]), airflowPod("aside", [0, 1, 5]), airflowPod("load", [20, 21, 40])];
  const answer = await timed("airflow/r1", { pods });
  expect(pathOf(answer)).toEqual(["fetch", "load"]);
  expect(answer.timing.phases).toEqual({ sandbox: 2, work: 28, unknown: 10 });
});

test("after the recorder's restart, such a run's record still has the times of its first steps", async () => {
  const c = newCluster(Date.parse(at(10)));
  const first = await c.startRecorder({ engines: ["airflow"] });
  c.put("pods", airflowPod("fetch", [0, 1, 10]));
  c.remove("pods", "fetch");
  await c.pass(40);
  first.kill();
  await c.startRecorder({ engines: ["airflow"] });
  c.put("pods", airflowPod("load", [20, 21, 40]));
  await c.pass(60);
  const [{ answer }] = c.records();
  expect(namedShare(answer)).toBe(0.75);
  expect([spansOf(answer, "fetch"), spansOf(answer, "load")]).toEqual([
    "sandbox 1, work 9",
    "unknown 10, sandbox 1, work 19",
  ]);
});
