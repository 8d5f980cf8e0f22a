import { expect } from "bun:test";
import { type Json, ref } from "../../harness/api.ts";
import { describeMeasured, expectMeasured, fillNode, pathOf, slowImage, spent } from "../../harness/delays.ts";
import { eventually } from "../../harness/wait.ts";
import type { Case } from "../case.ts";
import { startTiming } from "../time.ts";
import { step } from "./task-runs.ts";

const LONG = { timeoutMs: 480_000 };
const isDone = ({ status }: Json) => ["True", "False"].includes(status?.conditions?.[0].status);
const task = (name: string, steps: object[], more: Json = {}) => ({
  name,
  ...more,
  taskSpec: { steps, ...more.taskSpec },
});

export const time: Case = {
  name: "time-pipeline",
  wave: "timed",
  startsRecorder: true,
  agentOnly: true,
  async run(side) {
    const { api, scene } = side;
    const timing = await startTiming(side, "tekton.dev/v1", "PipelineRun");
    const [image, node] = await Promise.all([slowImage(scene, 20), fillNode(scene)]);
    const text = (name: string) => [{ name, type: "string" }];
    const probe = { exec: { command: ["test", "-e", "/tmp/up"] }, periodSeconds: 1 };
    const tasks = [
      // The first step's container runs during the second's pull, and only waits.
      task(
        "pulled",
        [step("first", "sleep 4"), { ...step("second", "sleep 3; printf x >$(results.id.path)"), image }],
        {
          taskSpec: { results: text("id") },
        },
      ),
      task("aside", [step("work", "sleep 1")], {
        taskSpec: { sidecars: [{ ...step("db", "sleep 8; touch /tmp/up; sleep 900"), readinessProbe: probe }] },
      }),
      task("crowded", [{ ...step("work", "sleep 2"), computeResources: node.resources }], {
        params: [{ name: "id", value: "$(tasks.pulled.results.id)" }],
        taskSpec: { params: text("id") },
      }),
      task("flaky", [step("work", "sleep 2; [ $(context.task.retry-count) = 1 ]")], {
        runAfter: ["crowded", "aside"],
        retries: 1,
      }),
      task("skipped", [step("work", "true")], {
        runAfter: ["flaky"],
        when: [{ input: "a", operator: "in", values: ["b"] }],
      }),
      task("shard", [step("work", "sleep $(params.seconds)")], {
        runAfter: ["skipped"],
        matrix: { params: [{ name: "seconds", value: ["1", "2", "20", "3"] }] },
        taskSpec: { params: text("seconds") },
      }),
    ];
    const pipelineSpec = { tasks, finally: [task("report", [step("work", "sleep 1")])] };
    const run = await api.create({
      apiVersion: "tekton.dev/v1",
      ...ref("PipelineRun", "timed"),
      spec: { pipelineSpec },
    });
    const noRoom = node.clearAfter(15);
    await eventually(async () => (await api.list("Event", { fieldSelector: "reason=Pulling" })).length > 0, LONG);
    await Bun.sleep(8000);
    const meanwhile = await timing.whileRunning("timed");
    await api.waitFor(run, isDone, LONG);

    const answer = await timing.afterwards("timed");
    const pairs = {
      pull: [spent(answer, "pulled", "pull", image), 20],
      "first step": [spent(answer, "pulled", "work", "first"), 4],
      "second step": [spent(answer, "pulled", "work", "second"), 3],
      "full node": [spent(answer, "crowded", "scheduling", "memory"), await noRoom],
      "work behind a sidecar": [spent(answer, "aside", "work"), 1],
    };
    side.note(describeMeasured(pairs));
    expectMeasured(pairs);
    expect(pathOf(answer)).toEqual(["pulled", "crowded", "flaky", "flaky", "shard", "report"]);
    expect(answer.timing.chart.rows.find(({ name }) => name === "shard").fanOut).toMatchObject({
      steps: 4,
      straggler: { name: "shard(2)", phase: "work" },
    });
    expect(spent(meanwhile, "pulled", "pull", image)).toBeGreaterThanOrEqual(7);
    expect(spent(meanwhile, "pulled", "work")).toBe(0);
  },
};
