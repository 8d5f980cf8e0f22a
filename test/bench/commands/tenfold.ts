import { join } from "node:path";
import { stringify } from "yaml";
import { eventually, ref, type Scene } from "../../harness/index.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import { installHistoryCrds } from "../../harness/recorder.ts";
import { inLanes } from "../../harness/suite.ts";
import { IDLE, shell } from "../../interop/argo/workflows.ts";
import { fillJournal, WORKLOADS } from "../fill-journal.ts";
import { STEPS_A_RUN, simulateTemplates } from "../report.ts";
import { launch, PATIENCE, range, type Section } from "../section.ts";
import { compareTenfold, installPrograms, meter, startPeer } from "./timing.ts";

const ROUNDS = 5;

interface Input {
  unit: string;
  usual: number;
  /** Makes an input of that size. Gives each command's arguments, after the words that it must print. */
  make(size: number): Promise<Record<string, [says: string, ...args: string[]]>>;
}

async function fanOut(t: Scene, name: string, steps: number, work: object, phase: string) {
  const tasks = [{ name: "part", template: "work", withSequence: { count: String(steps) } }];
  const templates = [
    { name: "main", dag: { tasks } },
    { name: "work", ...work },
  ];
  await t.api.create({ ...ref("Workflow", name), spec: { entrypoint: "main", templates } });
  const selectors = { labelSelector: `workflows.argoproj.io/workflow=${name}`, fieldSelector: `status.phase=${phase}` };
  // A list of thousands each second would slow the controller.
  await eventually(
    () => Bun.sleep(5000).then(async () => (await t.api.list("Pod", selectors)).length === steps),
    PATIENCE,
  );
  // Argo reads a workflow 10 s after a change.
  await Bun.sleep(20_000);
}

/** What `simulateTemplates` pretends to have run. */
function manifestOf(name: string) {
  const resources = () => ({ requests: { memory: "512Mi", cpu: "1" }, limits: { memory: "512Mi" } });
  const templates = range(STEPS_A_RUN).map((n) => ({
    name: `step-${n}`,
    container: shell("true", { resources: resources() }),
  }));
  return stringify({
    apiVersion: "argoproj.io/v1alpha1",
    kind: "WorkflowTemplate",
    metadata: { name },
    spec: { templates },
  });
}

async function listInputs(t: Scene): Promise<Input[]> {
  const here = ["-n", t.namespace];
  const { agent } = await launch(t);
  await installHistoryCrds(t.cluster);
  const templates = await simulateTemplates();
  const made = { running: 0, templates: 0 };
  return [
    {
      unit: "MiB of journal",
      usual: 6.4,
      async make(size) {
        const dir = join(t.dir, `journal-${size}`);
        const config = await parseConfig({ journal: { maxSize: `${Math.round(size * 1024)}Ki` } });
        fillJournal(dir, WORKLOADS["many pods"], { config });
        const folders = ["--state-dir", dir, "--kubelet-dir", dir, "--cgroup-dir", dir];
        return {
          timeline: ["nightly-build", "timeline", "--state-dir", dir],
          replay: ["nightly-build", "replay", dir],
          bundle: ["", "bundle", ...folders, "-o", "-"],
        };
      },
    },
    {
      unit: "templates",
      usual: templates.length / 10,
      async make(size) {
        await inLanes(templates.slice(made.templates, size), 8, (record) => t.api.create(record));
        made.templates = size;
        const dir = join(t.dir, `manifests-${size}`);
        for (const { spec } of templates.slice(0, size))
          await Bun.write(join(dir, `${spec.template}.yaml`), manifestOf(spec.template));
        return {
          report: ["pipeline-", "report", ...here],
          "usage -f": ["+++ ", "usage", "-f", dir, ...here],
        };
      },
    },
    {
      unit: "failed steps",
      usual: 10,
      async make(size) {
        const name = `failed-${size}`;
        await fanOut(t, name, size, { container: shell("seq 2000; echo no such table; exit 3") }, "Failed");
        return {
          explain: ["no such table", "explain", name, ...here],
          "explain --time": [name, "explain", name, "--time", ...here],
          "explain --html": ["no such table", "explain", name, "--html=-", ...here],
          logs: ["no such table", "logs", name, ...here],
        };
      },
    },
    {
      unit: "running steps",
      usual: 10,
      async make(size) {
        const name = `running-${size}`;
        await fanOut(t, name, size - made.running, { container: shell(IDLE) }, "Running");
        made.running = size;
        return {
          status: [name, "status", "--state-dir", agent.stateDir],
          doctor: ["", "doctor", "--state-dir", agent.stateDir],
          sweep: ["", "sweep", "--dry-run", ...here],
        };
      },
    },
    {
      unit: "unschedulable steps",
      usual: 200,
      async make(size) {
        const name = `waiting-${size}`;
        await fanOut(t, name, size, { container: shell(IDLE), nodeSelector: { pool: "none" } }, "Pending");
        return {
          explain: ["Unschedulable", "explain", name, ...here],
          "explain --time": [name, "explain", name, "--time", ...here],
          "explain --html": ["Unschedulable", "explain", name, "--html=-", ...here],
        };
      },
    },
  ];
}

/** The commands that `whole-cluster` leaves out, on a usual input and on ten times that. */
export const tenfold: Section = async (t, show) => {
  if (!(await startPeer(t))) return;
  const programs = Object.entries(await installPrograms(t));
  const time = async ({ make }: Input, size: number) => {
    const commands = Object.entries(await make(size));
    const contenders = commands.flatMap(([command, [says, ...args]]) =>
      programs.map(([how, program]) => [`${command}, ${how}`, { commands: [[program, ...args]], says }]),
    );
    const median = await meter(t, Object.fromEntries(contenders), ROUNDS);
    return contenders.map(([name]) => ({ name, ...median(name) }));
  };
  for (const input of await listInputs(t)) {
    const { unit: what, usual } = input;
    const [small, large] = [await time(input, usual), await time(input, 10 * usual)];
    for (const [index, cost] of large.entries())
      compareTenfold(`${cost.name}, ${10 * usual} ${what}`, usual, small[index], cost).forEach(show);
  }
};
