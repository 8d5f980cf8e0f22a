import { BINARY } from "../../scripts/build.ts";
import { PaperHistory } from "../harness/paper-history.ts";
import { installHistoryCrds } from "../harness/recorder.ts";
import { range, type Section } from "./section.ts";

const DAYS = 30;
const RUNS_A_DAY = 10_000;
const STEPS_A_RUN = 10;
const TEMPLATES = 500;
const FAILING_SHARE = 0.05;
const CAUSES = ["ContainerFailed", "ContainerFailed", "ContainerOOMKilled", "TimedOut"];
const TRIES = 5;
const MI = 2 ** 20;

const METER = `
  const start = performance.now();
  const { stdout, exitCode } = Bun.spawnSync(process.argv.slice(1), { stderr: "inherit" });
  console.log(JSON.stringify({ ms: performance.now() - start, exitCode, text: stdout.toString().slice(0, 8000) }));`;

/** The median, in seconds. */
export async function timeCommand(t, command: string[]) {
  const times = [];
  for (const _ of range(TRIES)) {
    const sample = JSON.parse(await t.node.run([process.execPath, "-e", METER, BINARY, ...command, "-n", t.namespace]));
    if (sample.exitCode !== 0 || !sample.text.includes("pipeline-"))
      throw new Error(`${command} fails: ${sample.text}`);
    times.push(sample.ms / 1000);
  }
  return times.sort((a, b) => a - b)[Math.floor(TRIES / 2)];
}

/** Four templates in five are in one namespace. A few run very often, and most seldom. Every failure leaves a log. */
export async function simulateMonth(namespace: string, days = DAYS) {
  const paper = await new PaperHistory({}, Date.now() - days * 86_400_000).start();
  const latestFailures = new Map();
  const random = (...seed) => Bun.hash.xxHash32(seed.join()) / 2 ** 32;
  let [busiestHour, writesBefore] = [0, 0];
  for (const n of range(days * RUNS_A_DAY)) {
    const index = Math.floor(TEMPLATES * random(n) ** 3);
    const [template, place] = [`pipeline-${index}`, index % 5 < 4 ? namespace : `${namespace}-${index % 25}`];
    const reason = random(n, "fails") < FAILING_SHARE ? CAUSES[n % CAUSES.length] : undefined;
    const run = paper.run(template, { namespace: place, reason, steps: STEPS_A_RUN });
    if (!(await paper.store.add(run)).ok) throw new Error("the store refuses a run");
    if (reason) paper.writeLog(template, place);
    if (reason) latestFailures.set(template, run.record.metadata.name);
    await paper.pass(86_400 / RUNS_A_DAY, 86_400 / RUNS_A_DAY / 2);
    if (n % Math.round(RUNS_A_DAY / 24) > 0) continue;
    busiestHour = Math.max(busiestHour, paper.writes - writesBefore);
    writesBefore = paper.writes;
  }
  const kept = new Set(paper.all("runrecords").map(({ metadata }) => metadata.name));
  return { paper, busiestHour, lostFailures: [...latestFailures.values()].filter((name) => !kept.has(name)).length };
}

/** The store runs on virtual time. All that it then holds is put into one namespace of the real API server. */
export const history: Section = async (t, show) => {
  const { paper, busiestHour, lostFailures } = await simulateMonth(
    t.namespace,
    Number(process.env.HISTORY_DAYS ?? DAYS),
  );
  const what = `A month of ${RUNS_A_DAY * STEPS_A_RUN} steps a day over ${TEMPLATES} templates`;
  show({ measure: `${what}: history at its largest`, value: paper.peakBytes / MI, unit: "MiB", target: 64 });
  show({ measure: "  writes in the busiest hour", value: busiestHour / 3600, unit: "a second", target: 2 });
  show({ measure: "  templates whose latest failure is gone", value: lostFailures, unit: "templates", target: 0 });

  await installHistoryCrds(t.cluster);
  const records = ["runrecords", "templaterecords"].flatMap((plural) => paper.all(plural));
  let growth = 0;
  const create = async (record) => {
    const sent = { ...record, metadata: { ...record.metadata, namespace: t.namespace, resourceVersion: undefined } };
    growth = Math.max(growth, JSON.stringify(await t.api.create(sent)).length - JSON.stringify(sent).length);
  };
  const queue = records.values();
  await Promise.all(range(8).map(() => Array.fromAsync(queue, create)));
  show({ measure: "  the most that the API server adds to a record", value: growth, unit: "bytes", target: 1100 });

  const failure = records.find(({ spec }) => spec.verdict === "failed").spec;
  const commands = [
    ["runs"],
    ["runs", "--failed"],
    ["runs", "pipeline-0", "--since", "12h"],
    ["explain", failure.name],
    ["explain", "pipeline-0"],
    ["explain", "@latest"],
    ["usage"],
    ["usage", "pipeline-0"],
  ];
  for (const command of commands) {
    const measure = `${command.join(" ")}, on ${records.length} records in one namespace, median of ${TRIES}`;
    show({ measure, value: await timeCommand(t, command), unit: "s", target: 1 });
  }
};
