import { expect } from "bun:test";
import type { Json } from "../../harness/api.ts";
import { type Case, tally, times } from "../case.ts";
import { watchNotifications } from "../notifications.ts";
import { othersWarningsOf, warningsOf } from "../steps.ts";
import { finished, reasonOf, step, submit } from "./task-runs.ts";

const COPIES = 5;
const results = [{ name: "out" }];
const give = (value: string) => step("give", `printf ${value} >$(results.out.path)`);
/** The progress file lies among the results, which Tekton must go on reading as before. */
const report = step("report", "for n in 1 2 3; do echo $n/3 >/tekton/results/progress; sleep 2; done");

const TASKS: Record<string, [spec: object, retries: number]> = {
  progress: [{ results, steps: [report, give("kept")] }, 0],
  sidecar: [
    {
      results,
      steps: [step("wait", "sleep 3"), give("served")],
      sidecars: [step("proxy", "trap 'exit 0' TERM; sleep 9000 & wait")],
    },
    0,
  ],
  flaky: [{ results, steps: [step("try", "[ $(context.task.retry-count) = 1 ]"), give("again")] }, 2],
  broken: [{ results, steps: [step("fail", "exit 3"), give("never")] }, 0],
  tolerant: [{ results, steps: [{ ...step("fail", "exit 3"), onError: "continue" }, give("anyway")] }, 0],
};

export const noHarm: Case<Json> = {
  name: "no-harm",
  wave: "faults",
  startsRecorder: true,
  async run(side) {
    const expectOnlyFailures = await watchNotifications(side);
    for (const [name, [spec, retries]] of Object.entries(TASKS)) {
      await Promise.all(times(COPIES, (index) => submit(side, `${name}-${index}`, spec, retries)));
    }
    const taskRuns = await finished(side);
    const reported = side.pods.all().filter(({ metadata }) => metadata.annotations["stepwarden/progress"] === "3/3");
    const steps = taskRuns.flatMap(({ status }) => status.steps);
    side.note(`${steps.length} steps; TaskRuns: ${tally(taskRuns.map(reasonOf))}; ${reported.length} pods show 3/3`);
    expect(taskRuns.filter(({ status }) => status.results?.length === 1)).toHaveLength(4 * COPIES);
    expect(reported).toHaveLength(side.withAgent ? COPIES : 0);
    expect(await warningsOf(side)).toEqual([]);
    await expectOnlyFailures(
      taskRuns.length,
      times(COPIES, (index) => `broken-${index}`),
    );
    const outcomes = taskRuns.map((taskRun) => ({
      name: taskRun.metadata.name,
      reason: reasonOf(taskRun),
      results: taskRun.status.results,
      retries: taskRun.status.retriesStatus?.length,
      exitCodes: taskRun.status.steps.map(({ terminated }: Json) => terminated?.exitCode),
    }));
    return { outcomes, warnings: await othersWarningsOf(side) };
  },
  compare: (without, withAgent) => expect(withAgent).toEqual(without),
};
