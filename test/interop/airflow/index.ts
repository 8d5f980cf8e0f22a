import { expect } from "bun:test";
import { RAISE } from "../../cluster/raise/steps.ts";
import type { Json } from "../../harness/api.ts";
import { cause, Explainer } from "../../harness/explainer.ts";
import { container, eventually, faults } from "../../harness/index.ts";
import type { Case, Side, Suite } from "../case.ts";
import { climbsAndGives, SIZES } from "../raises.ts";
import { installAirflow, runDag, task } from "./dag-runs.ts";

const LISTED = { engines: ["airflow"] };

const userOf = ({ cluster, namespace }: Side) => new Explainer(cluster.node, namespace);
const statesOf = ({ tasks }: Json) =>
  Object.fromEntries(Object.entries<Json>(tasks).map(([name, { state }]) => [name, state]));
const verdictsOf = ({ steps }: Json) => Object.fromEntries(steps.map(({ name, verdict }: Json) => [name, verdict]));

/** Airflow deletes each pod when its task ends, so all that is asked afterwards comes from the agent's Events. */
const noHarm: Case = {
  name: "no-harm",
  wave: "bulk",
  config: { ...LISTED, progress: { interval: "1s" }, rules: { SidecarOutlivesStep: { after: "10s" } } },
  async run(side) {
    const extract = {
      script: "echo 3/4 >/scratch/progress; sleep 6; echo '{\"rows\": 7}' >/airflow/xcom/return.json",
      annotations: { "stepwarden/progress-file": "/scratch/progress" },
    };
    const outcome = await runDag(side, [
      task("extract", extract, { do_xcom_push: true }),
      task("load", { script: "sleep 4" }, { expand: { arguments: [["a"], ["b"]] } }),
      // Airflow waits for the whole pod, so a sidecar that never ended would hang the task.
      task("ship", { script: "sleep 4", sidecars: [container("logshipper", "sleep 25")] }),
      task("check", { script: "sleep 4; exit 3" }),
    ]);
    side.note(JSON.stringify(statesOf(outcome)));
    const well = ["extract", "load(0)", "load(1)", "ship"];
    expect(statesOf(outcome)).toEqual({
      ...Object.fromEntries(well.map((name) => [name, "success"])),
      check: "failed",
    });
    expect(outcome.tasks.extract.result).toEqual({ rows: 7 });
    if (!side.withAgent) return outcome.tasks;

    const pod = side.pods.all().find(({ metadata }) => metadata.labels.task_id === "extract");
    expect(pod.metadata.annotations["stepwarden/progress"]).toBe("3/4");
    const lingering = (await side.api.list("Event")).filter(({ reason }: Json) => reason === "SidecarOutlivesStep");
    expect(lingering.map(({ message }: Json) => message)).toContainEqual(expect.stringContaining('"logshipper"'));
    await eventually(() => side.pods.present().length === 0);
    const steps = Array(5).fill({ usage: { template: "etl" } });
    const answer = await userOf(side).says(outcome.runId, { cause: cause("ContainerFailed", "exited 3"), steps });
    side.note(`explain ${outcome.runId}: ${JSON.stringify(verdictsOf(answer))}`);
    expect(verdictsOf(answer)).toEqual({
      ...Object.fromEntries(well.map((name) => [name, "succeeded"])),
      check: "failed",
    });
    const usage = JSON.parse((await userOf(side).run("usage", `airflow/etl/${outcome.runId}`, "--json")).stdout);
    expect(new Set(usage.steps.map(({ step }: Json) => step))).toEqual(new Set(["extract", "load", "ship", "check"]));
    return outcome.tasks;
  },
  compare: (without, withAgent) => expect(withAgent).toEqual(without),
};

const deadPod: Case = {
  name: "dead-pod",
  wave: "faults",
  agentOnly: true,
  config: { ...LISTED, rules: { InitContainerOOMKilled: { after: "1s" } } },
  async run(side) {
    const oom = cause("InitContainerOOMKilled");
    const isRefused = ({ metadata }: Json) =>
      metadata.annotations["stepwarden/finding"]?.includes("engine-cannot-take-it");
    const watch = async () => {
      await eventually(() => side.pods.present().some(isRefused));
      const { name } = await userOf(side).says("airflow/etl", { verdict: "stuck", cause: oom });
      await userOf(side).lists({ [name]: "stuck InitContainerOOMKilled" });
    };
    const tasks = [task("load", faults.initOom(), { startup_timeout_seconds: 60 })];
    const [outcome] = await Promise.all([runDag(side, tasks), watch()]);
    side.note(`Airflow gave up by itself: ${JSON.stringify(statesOf(outcome))}`);
    expect(statesOf(outcome)).toEqual({ load: "failed" });
    const [{ spec, status }] = side.pods.all();
    const isEvicted = status.conditions.some(({ type }: Json) => type === "DisruptionTarget");
    expect([spec.activeDeadlineSeconds, isEvicted]).toEqual([undefined, false]);
    await eventually(() => side.pods.present().length === 0);
    await userOf(side).says(`airflow/etl/${outcome.runId}`, { verdict: "failed", cause: oom });
  },
};

const declaredRemedy: Case = {
  name: "declared-remedy",
  wave: "faults",
  agentOnly: true,
  config: { engines: [{ name: "airflow", remedy: "fail" }], rules: { InitContainerOOMKilled: { after: "1s" } } },
  async run(side) {
    const more = { startup_timeout_seconds: 3600, retries: 1, retry_delay: 1 };
    const { tasks } = await runDag(side, [task("load", faults.initOom(), more)]);
    side.note(`${tasks.load.state} after ${tasks.load.tries} tries, long before its timeout of an hour`);
    expect(tasks.load).toMatchObject({ state: "failed", tries: 2 });
    expect(side.pods.all().map(({ spec }) => spec.activeDeadlineSeconds)).toEqual([1, 1]);
  },
};

const raise: Case = {
  name: "raise",
  wave: "timed",
  agentOnly: true,
  config: { ...LISTED, ...RAISE.config },
  async run(side) {
    const outcome = await runDag(side, [
      task("grow", { script: climbsAndGives("/scratch/out"), main: { resources: SIZES } }),
    ]);
    const { limits } = side.pods.all()[0].spec.containers[0].resources;
    side.note(`${outcome.state}, with a final limit of ${limits.memory}`);
    expect([outcome.state, limits.memory === SIZES.limits.memory]).toEqual(["success", false]);
  },
};

export const airflow: Suite = { install: installAirflow, cases: [noHarm, deadPod, declaredRemedy, raise] };
