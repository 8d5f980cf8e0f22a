import { expect, test } from "bun:test";
import { MINUTE } from "../../../agent/base/clock.ts";
import { MOST_BATCHES } from "../../../agent/node/sinks/metrics/usage-metrics.ts";
import { VirtualClock } from "../virtual-clock.ts";
import { exporter } from "./exporter.ts";
import { containerUsage, GI, podUsage } from "./runs.ts";

function setUp() {
  const clock = new VirtualClock();
  const node = exporter(clock);
  const values = async (name) => (await node.lines(name)).map((line) => Number(line.split(" ").at(-1)));
  return { clock, ...node, values };
}

test("the runs of a step share their series, which name no run", async () => {
  const { observe, lines, values } = setUp();
  observe("ci", podUsage({ peakBytes: GI }));
  const count = (await lines()).length;
  for (let run = 0; run < 50; run++) observe("ci", podUsage({}, { owner: { kind: "Workflow", name: `etl-${run}` } }));
  expect(await lines()).toHaveLength(count);
  expect((await lines()).join()).not.toContain("etl-");
  expect([await values("runs_total"), await values("memory_peak_bytes")]).toEqual([[51], [GI]]);
});

test.each([
  ["Workflow", ["prepare", "main", "proxy"]],
  ["TaskRun", ["init", "main", "proxy"]],
  ["Job", ["init", "prepare", "main", "proxy"]],
])("a %s's pod is exported without its engine's own containers", async (kind, expected) => {
  const { observe, lines } = setUp();
  const roles = { init: "init", prepare: "init", main: "main", wait: "helper", proxy: "sidecar" };
  const containers = Object.entries(roles).map(([name, role]) => containerUsage({ name, role }));
  observe("ci", podUsage({}, { containers, owner: { kind, name: "a" } }));
  expect((await lines("runs_total")).map((line) => /step_container="(.*?)"/.exec(line)[1])).toEqual(expected);
});

test("series go two hours after their last run, and those of a busy step start afresh each day", async () => {
  const { clock, observe, values } = setUp();
  for (let hour = 0; hour < 24; hour++) {
    observe("ci", podUsage());
    clock.advance(60 * MINUTE);
  }
  observe("ci", podUsage());
  expect(await values("runs_total")).toEqual([24, 1]);
  clock.advance(60 * MINUTE);
  expect(await values("runs_total")).toEqual([1]);
  clock.advance(60 * MINUTE);
  expect(await values("runs_total")).toEqual([]);
});

test("at the cap, a step makes room only once it has had time to be scraped", async () => {
  const { clock, observe, lines, values } = setUp();
  const run = (step) => observe("ci", podUsage({}, { step }));
  for (let step = 0; step < MOST_BATCHES + 7; step++) run(`s${step}`);
  expect(await values("dropped_runs_total")).toEqual([7]);
  clock.advance(5 * MINUTE);
  run("s0");
  run("late");
  const steps = (await lines("runs_total")).map((line) => /,step="(.*?)"/.exec(line)[1]);
  expect(steps).toHaveLength(MOST_BATCHES);
  expect(["s0", "s1", "late"].map((step) => steps.includes(step))).toEqual([true, false, true]);
  expect(await values("dropped_runs_total")).toEqual([7]);
});
