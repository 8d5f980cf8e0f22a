import { expect } from "bun:test";
import { type Json, ref } from "../../harness/api.ts";
import { describeMeasured, expectMeasured, fillNode, pathOf, slowImage, spent } from "../../harness/delays.ts";
import type { Case, Side } from "../case.ts";
import { isAtLeast } from "../dist.ts";
import { startTiming } from "../time.ts";
import { IDLE, isFinished, nodesOf, oneStep, running, shell, submit } from "./workflows.ts";

const LONG = { timeoutMs: 480_000 };
const lock = ({ release }: Side, name: string) =>
  isAtLeast(release, "3.6.0") ? { mutexes: [{ name }] } : { mutex: { name } };
const task = (name: string, template = name, more = {}) => ({ name, template, ...more });

/** For how long a Workflow was seen in a state. */
async function timeState({ api }: Side, name: string, check: (workflow: Json) => unknown): Promise<number> {
  await api.waitFor(ref("Workflow", name), check, LONG);
  const fromMs = performance.now();
  await api.waitFor(ref("Workflow", name), (workflow) => !check(workflow), LONG);
  return (performance.now() - fromMs) / 1000;
}

const delays: Case = {
  name: "time-delays",
  wave: "timed",
  startsRecorder: true,
  agentOnly: true,
  async run(side) {
    const { api, scene } = side;
    const timing = await startTiming(side, "argoproj.io/v1alpha1", "Workflow");
    const [image, node] = await Promise.all([slowImage(scene, 20), fillNode(scene)]);
    const synchronization = lock(side, "db");
    await submit(side, "holder", oneStep({ container: shell("sleep 20") }, { synchronization }));
    await running(side, "holder");
    const stepWait = timeState(side, "delays", (workflow) =>
      nodesOf(workflow).some((node) => node.synchronizationStatus?.waiting),
    );
    await submit(side, "delays", {
      entrypoint: "main",
      templates: [
        { name: "main", steps: ["locked", "pulled", "crowded", "prepared"].map((name) => [task(name)]) },
        { name: "locked", synchronization, container: shell("sleep 2") },
        { name: "pulled", container: shell("sleep 3", { image }) },
        { name: "crowded", container: shell("sleep 2", { resources: node.resources }) },
        { name: "prepared", initContainers: [shell("sleep 12", { name: "warm-up" })], container: shell("sleep 5") },
      ],
    });
    await submit(side, "in-line", oneStep({ container: shell("sleep 2") }, { synchronization }));
    const runWait = timeState(side, "in-line", ({ status }) => status?.phase === "Pending");
    const noRoom = node.clearAfter(15);
    await api.waitFor(ref("Workflow", "delays"), (workflow) => nodesOf(workflow, "Pod").length === 2, LONG);
    await Bun.sleep(15_000);
    const meanwhile = await timing.whileRunning("delays");
    await api.waitFor(ref("Workflow", "delays"), isFinished, LONG);

    const [answer, inLine] = await Promise.all([timing.afterwards("delays"), timing.afterwards("in-line")]);
    const pairs = {
      "a step's mutex": [spent(answer, "locked", "queue", "mutex db"), await stepWait],
      "a Workflow's mutex": [inLine.timing.phases.queue, await runWait],
      pull: [spent(answer, "pulled", "pull", image), 20],
      "full node": [spent(answer, "crowded", "scheduling", "memory"), await noRoom],
      init: [spent(answer, "prepared", "init", "warm-up"), 12],
      work: [spent(answer, "prepared", "work"), 5],
    };
    side.note(describeMeasured(pairs));
    expectMeasured(pairs);
    expect(pathOf(answer)).toEqual(["locked", "pulled", "crowded", "prepared"]);
    expect(pathOf(meanwhile)).toEqual(["locked", "pulled"]);
    expect(spent(meanwhile, "pulled", "pull", image)).toBeGreaterThan(0);
  },
};

const shapes: Case = {
  name: "time-shapes",
  // Beside many other pods, the kubelet can take a minute to report a step's end, and no phase names that.
  wave: "races",
  startsRecorder: true,
  agentOnly: true,
  async run(side) {
    const { api, scene } = side;
    const timing = await startTiming(side, "argoproj.io/v1alpha1", "Workflow");
    const retryStrategy = { limit: 2, backoff: { duration: "15s" } };
    const seconds = { parameters: [{ name: "seconds", value: "{{item}}" }] };
    await submit(side, "shapes", {
      ...{ entrypoint: "main", onExit: "quick" },
      templates: [
        {
          name: "main",
          dag: {
            tasks: [
              task("flaky"),
              task("aside", "set"),
              task("load", "sleep", { depends: "flaky && aside", withItems: [1, 1, 25, 1], arguments: seconds }),
              task("publish", "nested", { depends: "load" }),
            ],
          },
        },
        { name: "nested", steps: [[task("approve")], [task("send", "quick")]] },
        { name: "flaky", retryStrategy, container: shell("sleep 2; [ {{retries}} = 1 ]") },
        {
          name: "sleep",
          inputs: { parameters: [{ name: "seconds" }] },
          container: shell("sleep {{inputs.parameters.seconds}}"),
        },
        {
          name: "set",
          containerSet: {
            containers: [shell("sleep 2", { name: "a" }), shell("sleep 2", { name: "main", dependencies: ["a"] })],
          },
        },
        { name: "approve", suspend: { duration: "12s" } },
        { name: "quick", container: shell("sleep 1") },
      ],
    });
    await submit(side, "limited", {
      entrypoint: "main",
      templates: [
        { name: "main", steps: [[task("server")], [task("each", "few")], [task("last", "quick")]] },
        { name: "few", parallelism: 1, steps: [[task("item", "quick", { withItems: ["a", "b"] })]] },
        { name: "server", daemon: true, container: shell(IDLE) },
        { name: "quick", container: shell("sleep 4") },
      ],
    });
    const limited = ref("Workflow", "limited");
    await api.waitFor(limited, (workflow) => nodesOf(workflow, "Pod").length === 3, LONG);
    await api.patch(limited, { spec: { suspend: true } });
    await api.waitFor(
      limited,
      (workflow) => nodesOf(workflow, "Pod").filter(({ phase }) => phase === "Succeeded").length === 2,
      LONG,
    );
    await Bun.sleep(25_000);
    await api.patch(limited, { spec: { suspend: false } });
    for (const name of ["shapes", "limited"]) await scene.api.waitFor(ref("Workflow", name), isFinished, LONG);

    const [answer, second] = await Promise.all([timing.afterwards("shapes"), timing.afterwards("limited")]);
    const pairs = {
      "back-off": [spent(answer, "flaky", "backoff"), 15],
      "straggler's work": [spent(answer, "load(2:25)", "work"), 25],
    };
    side.note(describeMeasured(pairs));
    expectMeasured(pairs);
    expect(pathOf(answer)).toEqual(["flaky", "flaky", "load(2:25)", "approve", "send", "shapes.onExit"]);
    expect(answer.timing.chart.rows.find(({ name }) => name === "load").fanOut).toMatchObject({
      steps: 4,
      straggler: { name: "load(2:25)", phase: "work" },
    });
    expect(spent(answer, "approve", "suspended")).toBeGreaterThanOrEqual(12);
    expect(spent(second, "item(1:b)", "queue", "parallelism of 1")).toBeGreaterThanOrEqual(4);
    expect(second.timing.phases.suspended).toBeGreaterThanOrEqual(23);
  },
};

export const timeCases = [delays, shapes];
