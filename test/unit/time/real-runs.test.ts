import { expect, test } from "bun:test";
import { Terminal } from "../../../agent/cli/view/terminal.ts";
import { timeLines } from "../../../agent/cli/view/time.ts";
import { CAPTURED_RUNS } from "../../harness/capture.ts";
import { expectMeasured, namedShare, pathOf, spent } from "../../harness/delays.ts";
import { read } from "../docs/pages.ts";
import { captured } from "../explain/captured.ts";
import { fakeClusters } from "../recorder/fake-cluster.ts";
import { spansOf, timed } from "./runs.ts";

const newCluster = fakeClusters();
const nameOf = (fixture) => fixture.split("/")[1].replace(/-running$/, "");
const load = async (fixture, without = {}) => timed(nameOf(fixture), { ...(await captured(fixture)), ...without });

test("in every real run, the path and each step's spans leave no gap, and the chart fits the terminal", async () => {
  const fixtures = [...new Bun.Glob("{argo,tekton,job}/*.json").scanSync(CAPTURED_RUNS)];
  const answers = await Promise.all(fixtures.map((path) => load(path.replace(".json", "")).catch(() => undefined)));
  const withTime = answers.filter((answer) => answer?.timing?.seconds);
  expect(withTime.length).toBeGreaterThan(90);
  for (const answer of withTime) {
    namedShare(answer);
    for (const { spans = [] } of [...answer.steps, ...answer.history])
      expect(spans.slice(1).map(({ start }) => start)).toEqual(
        spans.slice(0, -1).map(({ start, seconds }) => start + seconds),
      );
    for (const width of [40, 80])
      expect(timeLines(answer, new Terminal(width, true)).filter((line) => Bun.stringWidth(line) > width)).toEqual([]);
  }
});

test("each delay that was put into a Workflow is named and measured", async () => {
  const answer = await load("argo/delays");
  expect(namedShare(answer)).toBe(1);
  expect(pathOf(answer)).toEqual(["locked", "pulled", "crowded", "prepared"]);
  expect([
    spent(answer, "locked", "queue", "mutex db"),
    spent(answer, "pulled", "pull", "slow:1"),
    spent(answer, "crowded", "scheduling", "memory"),
    spent(answer, "prepared", "init", "warm-up"),
  ]).toEqual([30, 20, 15, 12]);
  expect((await load("argo/in-line")).timing).toMatchObject({
    seconds: 83,
    phases: { queue: 63 },
    saving: { phase: "queue" },
  });
});

test("a pull that goes on is named, although the pod's status is older than it", async () => {
  const answer = await load("argo/delays-running");
  expect(answer.steps.find(({ name }) => name === "pulled").spans.at(-1)).toMatchObject({ phase: "pull", seconds: 11 });
});

test("the path leads through attempts, a fan-out's straggler, a nested template and the exit handler", async () => {
  const answer = await load("argo/shapes");
  expect(namedShare(answer)).toBe(1);
  expect(pathOf(answer)).toEqual(["flaky", "flaky", "load(2:25)", "approve", "send", "shapes.onExit"]);
  expect(answer.timing).toMatchObject({
    phases: { backoff: 15, suspended: 12 },
    saving: { phase: "backoff", step: "flaky" },
  });
  const sample = read("docs/time.md").split("$ stepwarden explain shapes --time\n...\n")[1].split("\n```")[0];
  expect(timeLines(answer, new Terminal(80, false)).slice(1).join("\n")).toBe(sample);
});

test("parallelism and a suspension are told from the controller's delay, and a daemon holds up only its start", async () => {
  const answer = await load("argo/limited");
  expect(pathOf(answer)).toEqual(["server", "item(1:b)", "last"]);
  expect(spansOf(answer, "item(1:b)")).toStartWith("queue 17, controller 9, sandbox");
  expect(spansOf(answer, "last")).toStartWith("controller 12, suspended 25, sandbox");
  expect(spansOf(await load("argo/limited", { events: [] }), "last")).toStartWith("unknown 40");
});

test("a PipelineRun's path follows results, retries, a skipped task, a matrix and finally", async () => {
  const answer = await load("tekton/timed");
  expect(namedShare(answer)).toBe(1);
  expect(pathOf(answer)).toEqual(["pulled", "crowded", "flaky", "flaky", "shard", "report"]);
  expect(spansOf(answer, "pulled")).toBe("startup 1, pull 20, controller 3, work 4, work 3, controller 1");
  expect(spent(answer, "crowded", "scheduling", "memory")).toBe(15);
  expect(spansOf(answer, "aside")).toBe("startup 1, startup 10, work 1, controller 1");
  expect(answer.timing.chart.rows.find(({ fanOut }) => fanOut).fanOut.straggler).toMatchObject({ name: "shard(2)" });
  // Its first step's container runs by then, and only waits for the second's image.
  expect(spansOf(await load("tekton/timed-running"), "pulled")).toBe("startup 1, pull 9");
});

test("without its Events a pull is unknown, and without its pod so is all of a step", async () => {
  const expired = await load("argo/delays", { events: [] });
  expect(expired.timing.phases).not.toHaveProperty("pull");
  expect(spent(expired, "pulled", "unknown")).toBeGreaterThanOrEqual(20);
  const gone = await load("argo/delays", { events: [], pods: [] });
  expect(Object.keys(gone.timing.phases)).toEqual(["controller", "unknown"]);
  expect(gone.timing.saving).toBeUndefined();
  expect(pathOf(gone)).toEqual(["locked", "pulled", "crowded", "prepared"]);
});

test("a deleted pod's Events and usage still show its phases", async () => {
  const { events } = await captured("argo/delays");
  const measured = await load("argo/delays", { pods: [] });
  expectMeasured({
    pull: [spent(measured, "pulled", "pull"), 20],
    init: [spent(measured, "prepared", "init", "warm-up"), 12],
    work: [spent(measured, "prepared", "work"), 5],
  });
  const unmeasured = await load("argo/delays", {
    pods: [],
    events: events.filter(({ reason }) => reason !== "StepUsage"),
  });
  expectMeasured({ init: [spent(unmeasured, "prepared", "init", "warm-up"), 12] });
  expect(unmeasured.timing.phases).not.toHaveProperty("work");
});

test("plain explain reads the Events of the pods that were slowest to start", async () => {
  expect((await timed("delays", await captured("argo/delays"), false)).timing.phases.pull).toBe(20);
});

test.each(["argo/delays", "tekton/timed"])(
  "the record of %s has its times, once its Events or the run are gone",
  async (fixture) => {
    const { logs: _, nowMs, ...objects } = await captured(fixture);
    const c = newCluster(nowMs);
    for (const [plural, all] of Object.entries(objects)) for (const object of all) c.put(plural, object);
    await c.startRecorder();
    await c.pass(8);
    const { timing } = await load(fixture);
    const runrecords = c.all("runrecords");
    const expired = await load(fixture, { events: [], runrecords });
    expect([expired.timing, expired.recorded, spent(expired, "pulled", "pull")]).toEqual([timing, undefined, 20]);
    expect((await timed(nameOf(fixture), { runrecords, nowMs })).timing).toEqual(timing);
  },
);

test("a run that is broken gets no advice on its speed", async () => {
  for (const fixture of [
    ...["job/image-timeout", "job/spread", "tekton/secret-timeout", "tekton/remote", "tekton/by-hand"],
    ...["argo/no-plugin", "argo/http-unreachable", "argo/stop-misspelt"],
  ])
    expect((await load(fixture)).timing.saving).toBeUndefined();
  expect((await load("job/image-timeout")).timing.phases.pull).toBe(44);
  expect((await load("tekton/secret-timeout")).timing.phases.sandbox).toBeGreaterThan(30);
});
