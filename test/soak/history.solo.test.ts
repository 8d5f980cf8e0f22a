// `npm run soak`
import { expect } from "bun:test";
import * as fc from "fast-check";
import { readTemplateTotals } from "../../agent/runs/template-totals.ts";
import { HISTORY_API_VERSION } from "../../proto/history.ts";
import { TEMPLATE_ANNOTATION } from "../../proto/names.ts";
import { ignoring } from "../harness/api.ts";
import { clusterTest, eventually, eventuallyPasses, type Json, ref, type Scene } from "../harness/index.ts";
import { listRecords, parseLog, startRecorder } from "../harness/recorder.ts";
import { container, podTemplate } from "../harness/workloads/pod.ts";

const seed = Number(process.env.STEPWARDEN_SEED ?? 1);
const FAULTS_MS = 240_000;

const upTo = (most: number) => fc.noBias(fc.nat(most));
const FAULT = fc.record({
  afterMs: upTo(12_000),
  forMs: upTo(8000),
  victims: fc.noBias(
    fc.constantFrom(
      "recorder",
      "recorder",
      "recorder",
      "apiserver",
      "agent",
      "recorder agent",
      "recorder apiserver agent",
    ),
  ),
});
const PLAN = fc.record({ seconds: upTo(3), fails: fc.noBias(fc.boolean()), template: upTo(2) });

/** Repeats a call until the API server answers. 409 means that an earlier try arrived. */
const persist = (call: () => Promise<unknown>) =>
  eventually(() =>
    call()
      .catch(ignoring(409))
      .then(() => true),
  );

async function playJob(t: Scene, name: string, template: string, { seconds, fails }: Json, more = {}) {
  const metadata = { name, annotations: { [TEMPLATE_ANNOTATION]: template } };
  const containers = [container("main", `sleep ${seconds}; exit ${fails ? 3 : 0}`)];
  const spec = { backoffLimit: 0, template: podTemplate({ containers }, {}), ...more };
  await persist(() => t.api.create({ kind: "Job", metadata, spec }));
}

/** A run with no pod costs the node nothing, so there can be enough for a kill to fall into a write. */
async function playWorkflow(t: Scene, name: string, template: string, { seconds, fails }: Json) {
  const now = () => new Date().toISOString().replace(/\.\d+/, "");
  const metadata = { name, annotations: { [TEMPLATE_ANNOTATION]: template } };
  await persist(() =>
    t.api.create({ kind: "Workflow", metadata, spec: {}, status: { phase: "Running", startedAt: now() } }),
  );
  await Bun.sleep(seconds * 1000);
  const phase = fails ? "Failed" : "Succeeded";
  await persist(() => t.api.patch(ref("Workflow", name), { status: { phase, finishedAt: now() } }));
}

async function playFleetingJob(t: Scene, name: string, template: string, plan: Json) {
  await playJob(t, name, template, plan, { ttlSecondsAfterFinished: 0 });
  const isGone = async () => !(await t.api.list("Job")).some(({ metadata }) => metadata.name === name);
  await eventually(isGone, { what: `${name} to end`, timeoutMs: FAULTS_MS + 120_000 });
}

/** Their watches back off for up to a minute, so with an outage every half minute no pod would run. */
function restartControllers({ cluster }: Scene) {
  const daemons = ["controller-manager", "scheduler"] as const;
  return Promise.all(daemons.map((daemon) => cluster.stop(daemon).then(() => cluster.start(daemon))));
}

clusterTest(
  "history equals what ran, although the recorder, the API server and the agent are killed at random",
  async (t) => {
    const agent = await t.startAgent();
    const recorders = [await startRecorder(t.cluster, t.namespace)];
    t.defer(() => recorders.at(-1).kill("SIGKILL"));
    t.defer(() => t.cluster.start("apiserver"));
    const endAt = performance.now() + FAULTS_MS;
    const killed = [];
    const ran = new Map<string, Json>();

    async function causeFaults() {
      for (const { afterMs, forMs, victims } of await fc.sample(FAULT, { seed, numRuns: 1000 })) {
        await Bun.sleep(afterMs);
        if (performance.now() > endAt) return;
        const hits = (victim) => victims.includes(victim);
        killed.push(...victims.split(" "));
        await Promise.all([
          hits("recorder") && recorders.at(-1).kill("SIGKILL"),
          hits("agent") && agent.kill(),
          hits("apiserver") && t.cluster.stop("apiserver"),
        ]);
        await Bun.sleep(forMs);
        await t.cluster.start("apiserver");
        await Promise.all([
          hits("recorder") && startRecorder(t.cluster, t.namespace).then((recorder) => recorders.push(recorder)),
          hits("agent") && agent.start(),
          hits("apiserver") && restartControllers(t),
        ]);
      }
    }

    async function startRuns(kind: string, gapMs: number, play: typeof playWorkflow) {
      const plays = [];
      for (const plan of await fc.sample(PLAN, { seed: seed + gapMs, numRuns: FAULTS_MS / gapMs })) {
        if (performance.now() > endAt) break;
        const [name, template] = [`${kind}-${plays.length}`, `${kind}-t${plan.template}`];
        const run = {
          name,
          template,
          verdict: plan.fails ? "failed" : "succeeded",
          fromMs: Date.now(),
          toMs: Infinity,
        };
        ran.set(name, run);
        plays.push(play(t, name, template, plan).then(() => Object.assign(run, { toMs: Date.now() })));
        await Bun.sleep(gapMs);
      }
      await Promise.all(plays);
    }

    await Promise.all([
      causeFaults(),
      startRuns("job", 6000, playJob),
      startRuns("workflow", 500, playWorkflow),
      startRuns("fleeting", 8000, playFleetingJob),
    ]);
    expect(new Set(killed)).toEqual(new Set(["recorder", "apiserver", "agent"]));

    const describe = ({ name, template, verdict }: Json) => `${name} ${template} ${verdict}`;
    let recorded: Json[];
    await eventuallyPasses(
      async () => {
        recorded = (await listRecords(t.api)).map(({ spec }) => spec);
        const names = new Set(recorded.map(({ name }) => name));
        const due = [...ran.values()].filter(({ name }) => names.has(name) || !name.startsWith("fleeting"));
        expect(recorded.map(describe).sort()).toEqual(due.map(describe).sort());
        expect(await countTotals(t)).toEqual(countRuns(due));
      },
      { timeoutMs: 90_000 },
    );

    // A run that came and went unseen is lost, and history must own up to that time.
    const { gaps } = JSON.parse((await t.cli(["runs", "-n", t.namespace, "--since=1h", "--json"])).stdout).history;
    const lost = [...ran.values()].filter((run) => !recorded.some(({ name }) => name === run.name));
    const isInGap = ({ fromMs, toMs }) =>
      gaps.some(({ from, to }) => Date.parse(from) <= toMs && fromMs <= Date.parse(to));
    expect(lost.filter((run) => !isInGap(run))).toEqual([]);
    const logged = parseLog(recorders.flatMap(({ lines }) => lines).join("\n"), "run").map(({ name }) => name);
    expect(logged).toEqual([...new Set(logged)]);
    console.log(
      `seed ${seed}: ${ran.size} runs, ${killed.length} kills, ${lost.length} runs deleted within ${gaps.length} gaps`,
    );
  },
  { timeoutMs: 900_000 },
);

function countRuns(runs: Json[]) {
  const count = (some: Json[]) => {
    const failed = some.filter(({ verdict }) => verdict === "failed").length;
    return { runs: some.length, failed, byDay: some.length, failedByDay: failed, tallied: some.length };
  };
  return Object.fromEntries(
    [...Map.groupBy(runs, ({ template }) => template)].map(([name, some]) => [name, count(some)]),
  );
}

async function countTotals({ api }: Scene) {
  const records = await api.list({ apiVersion: HISTORY_API_VERSION, kind: "TemplateRecord" });
  const count = (record: Json) => {
    const sum = (pick) => readTemplateTotals(record).days.reduce((total, day) => total + pick(day), 0);
    const { runs, failed } = record.spec;
    return {
      runs,
      failed,
      byDay: sum((day) => day.runs),
      failedByDay: sum((day) => day.failed),
      tallied: sum((day) => day.tally.runs),
    };
  };
  return Object.fromEntries(records.map((record) => [record.spec.template, count(record)]));
}
