import { expect } from "bun:test";
import { randomBytes } from "node:crypto";
import { HISTORY_API_VERSION } from "../../proto/history.ts";
import { Explainer } from "../harness/explainer.ts";
import { clusterTest, eventually, ref } from "../harness/index.ts";
import { startRecorder } from "../harness/recorder.ts";
import { outgrows, RAISE, sized, UP_TO_128 } from "./raise/steps.ts";

const range = (length) => Array.from({ length }, (_, n) => n);
const ENDINGS = {
  succeeded: { phase: "Succeeded" },
  exits: { phase: "Failed", step: { phase: "Failed", message: "Error (exit code 3)", outputs: { exitCode: "3" } } },
  invalid: { phase: "Failed", message: "invalid spec: no entrypoint", steps: 0 },
  cancelled: {
    phase: "Failed",
    message: "Stopped with strategy 'Terminate'",
    spec: { shutdown: "Terminate" },
    steps: 0,
  },
};

/** A Workflow that has just ended, as its controller would leave it. */
function endedRun(t, template, n, seconds, { phase, message = undefined, spec = {}, step = {}, steps = 1 }) {
  const name = `${template}-${n}`;
  const endMs = Math.floor(Date.now() / 1000) * 1000;
  const times = {
    startedAt: new Date(endMs - seconds * 1000).toISOString(),
    finishedAt: new Date(endMs).toISOString(),
  };
  const nodes = range(steps).map((index) => {
    const [id, displayName] = [
      `${name}-${index}`,
      steps > 1 ? `part(${index})${randomBytes(100).toString("hex")}` : "load",
    ];
    return [
      id,
      { id, name: `${name}.${displayName}`, displayName, type: "Pod", phase: "Succeeded", ...times, ...step },
    ];
  });
  return t.api.create({
    ...{ kind: "Workflow", metadata: { name, labels: { team: template } } },
    spec: { workflowTemplateRef: { name: template }, ...spec },
    status: { phase, message, ...times, nodes: Object.fromEntries(nodes) },
  });
}

clusterTest("a report counts each of 230 runs, and the same once most of their records are pruned", async (t) => {
  const recorder = await startRecorder(t.cluster, t.namespace, { history: { maxSize: "1Mi" } });
  const cli = new Explainer(t.node, t.namespace);
  const list = (kind) => t.api.list({ apiVersion: HISTORY_API_VERSION, kind });
  const reportOn = async (runs) => {
    const counted = async () => (await list("TemplateRecord")).reduce((sum, { spec }) => sum + spec.runs, 0);
    await eventually(async () => (await counted()) >= runs, { what: `totals of ${runs} runs` });
    return JSON.parse((await cli.run("report", "-o", "json")).stdout);
  };
  try {
    const plan = [
      ["etl", 70, 100, "succeeded"],
      ["etl", 20, 90, "exits"],
      ["etl", 10, 5000, "cancelled"],
      ["build", 85, 30, "succeeded"],
      ["build", 15, 10, "invalid"],
    ].flatMap(([template, count, seconds, ending]) => range(count).map(() => [template, seconds, ENDINGS[ending]]));
    const queue = plan.entries();
    const make = ([n, [template, seconds, ending]]) => endedRun(t, template, n, seconds, ending);
    await Promise.all(range(4).map(() => Array.fromAsync(queue, make)));

    const before = await reportOn(200);
    expect(await list("RunRecord")).toHaveLength(200);
    expect(before.rows).toMatchObject([
      {
        template: "etl",
        runs: 100,
        succeeded: 70,
        failed: 20,
        cancelled: 10,
        usualSeconds: 100,
        lost: { seconds: 1800 },
      },
      { template: "build", runs: 100, succeeded: 85, failed: 15, classes: { definition: 15 }, lost: { seconds: 150 } },
    ]);
    expect(before.rows[0].causes).toEqual([{ reason: "ContainerFailed", class: "step", runs: 20 }]);
    expect(before.total.cpu).toBeUndefined();

    // Their names do not compress, so these records fill history.
    for (const n of range(30)) await endedRun(t, "wide", n, 60, { ...ENDINGS.succeeded, steps: 200 });
    const after = await reportOn(230);
    expect((await list("RunRecord")).length).toBeLessThan(115);
    expect(after.rows).toEqual([...before.rows, expect.objectContaining({ template: "wide", runs: 30, failed: 0 })]);

    const [text, selected] = await Promise.all([
      cli.run("report", "--by", "namespace"),
      cli.run("runs", "-l", "team=build", "--failed", "--json"),
    ]);
    expect(text.stdout).toMatch(new RegExp(`^${t.namespace} +230 +35 +10 +84% `, "m"));
    expect(JSON.parse(selected.stdout).runs.map(({ template }) => template)).toEqual(Array(15).fill("build"));
    const port = Number(recorder.logs("started")[0].listen.split(":")[1]);
    const metrics = await (await t.node.fetch(port, "/metrics")).text();
    for (const line of [
      'runs_total{verdict="succeeded"} 185',
      'runs_total{verdict="failed"} 35',
      "failed_seconds_total 1950",
    ])
      expect(metrics).toContain(`stepwarden_recorder_${line}\n`);
  } finally {
    await recorder.kill();
  }
});

clusterTest("a report has a real retry, a real raise and real unused requests", async (t) => {
  const [recorder] = await Promise.all([startRecorder(t.cluster, t.namespace), t.startAgent(RAISE)]);
  try {
    await t.api.create({ ...ref("ConfigMap", "exit"), data: { CODE: "3" } });
    const main = {
      envFrom: [{ configMapRef: { name: "exit" } }],
      resources: { requests: { cpu: "20m", memory: "64Mi" } },
    };
    const [flaky] = await Promise.all([
      t.job({ name: "flaky", script: "sleep 3; exit $CODE", main, job: { backoffLimit: 3 } }),
      t.job({ name: "grows", script: outgrows(40), main: sized(), ...UP_TO_128 }),
    ]);
    await t.waitForPhase(await t.podOf(flaky), "Failed");
    await t.api.patch(ref("ConfigMap", "exit"), { data: { CODE: "0" } });
    await eventually(
      async () => (await t.api.list({ apiVersion: HISTORY_API_VERSION, kind: "TemplateRecord" })).length === 2,
    );
    const { stdout } = await new Explainer(t.node, t.namespace).run("report", "--json");
    const { total, flakySteps } = JSON.parse(stdout);
    expect(total).toMatchObject({ succeeded: 2, saved: { raisedSteps: 1, endedPods: 0 }, lost: { failedSeconds: 0 } });
    expect(total.lost.retriedSeconds).toBeGreaterThanOrEqual(3);
    expect(total.memory.unused).toBeWithin(Number.EPSILON, total.memory.requested);
    expect(flakySteps).toMatchObject([{ template: "flaky", cured: 1, failed: 0 }]);
  } finally {
    await recorder.kill();
  }
});
