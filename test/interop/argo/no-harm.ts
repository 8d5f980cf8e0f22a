import { expect } from "bun:test";
import { EVENT_POD_ANNOTATION } from "../../../proto/names.ts";
import type { Json } from "../../harness/api.ts";
import { eventually } from "../../harness/wait.ts";
import { type Case, tally, times } from "../case.ts";
import { watchNotifications } from "../notifications.ts";
import { agentEvents, othersWarningsOf, warningsOf } from "../steps.ts";
import { hasInitlessLayout } from "./install.ts";
import { mix } from "./mix.ts";
import { nodesOf, phaseOf, settled, submit, submitToSecond, unfinishedNodes } from "./workflows.ts";

const COPIES = 12;
const AT_ONCE = 4;
/** Workflows that all start together starve the API server of a small machine. */
const STAGGER_MS = 10_000;
const OURS = { labelSelector: "stepwarden/workflow" };

/** A daemon is killed when its DAG ends, and whether its exit code is recorded first is chance. */
function outcomeOf({ name, phase, outputs, templateName }: Json) {
  const parameters = outputs?.parameters?.map(({ value }: Json) => value);
  return [
    name,
    { phase, parameters, result: outputs?.result, exitCode: templateName === "server" || outputs?.exitCode },
  ];
}

export const noHarm: Case<Json> = {
  name: "no-harm",
  wave: "mix",
  startsRecorder: true,
  config: { hold: { enabled: true }, readWorkflows: true },
  async run(side) {
    const { api, pods, withAgent } = side;
    const expectOnlyFailures = await watchNotifications(side);
    const waiting = times(COPIES, (index) => index);
    const lane = async (place: number) => {
      await Bun.sleep((2 * place + Number(withAgent)) * STAGGER_MS);
      for (let index = waiting.shift(); index !== undefined; index = waiting.shift()) {
        const workflow = await (index % 3 === 0 ? submitToSecond : submit)(
          side,
          `mix-${index}`,
          mix(`seed${index}`, index % 2 === 1),
        );
        await api.waitFor(workflow, ({ status }: Json) => status?.finishedAt, { timeoutMs: 900_000 });
      }
    };
    await Promise.all(times(AT_ONCE, lane));
    const workflows = await settled(side);
    const steps = workflows.flatMap((workflow) => nodesOf(workflow, "Pod"));
    const initless = pods.all().filter(({ spec }) => spec.containers.some(({ name }: Json) => name === "supervisor"));
    const ours = await api.list("WorkflowTaskResult", OURS);
    side.note(`${steps.length} steps (${initless.length} init-less): ${tally(steps.map(({ phase }) => phase))}`);
    side.note(`workflows: ${tally(workflows.map(phaseOf))}; ${ours.length} task results of ours`);

    expect(steps.length).toBeGreaterThanOrEqual(200);
    expect(pods.all()).toHaveLength(steps.length);
    expect(initless.length > 0).toBe(hasInitlessLayout(side.release));
    expect(workflows.filter((workflow) => phaseOf(workflow) === "Succeeded")).toHaveLength(COPIES / 2);
    expect(workflows.flatMap(unfinishedNodes)).toEqual([]);
    const joined = steps
      .filter(({ displayName }) => displayName === "merge")
      .map(({ outputs }) => outputs.parameters[0].value);
    expect(joined.sort()).toEqual(times(COPIES, (index) => `seed${index}++1+`).sort());
    if (withAgent) expect(ours.length).toBeGreaterThanOrEqual(COPIES);
    expect(await warningsOf(side)).toEqual(withAgent ? ["ProgressInvalid"] : []);
    const warnedPods = (await agentEvents(side))
      .filter(({ type }) => type === "Warning")
      .map(({ metadata }) => metadata.annotations[EVENT_POD_ANNOTATION]);
    expect(warnedPods.filter((name) => !name.includes("bad-progress"))).toEqual([]);
    const warnings = await othersWarningsOf(side);
    await expectOnlyFailures(
      COPIES,
      times(COPIES / 2, (index) => `mix-${2 * index + 1}`),
    );

    for (const workflow of workflows) await api.delete(workflow);
    await eventually(
      async () => (await api.list("WorkflowTaskResult", OURS)).length === 0 && pods.present().length === 0,
      { timeoutMs: 300_000 },
    );
    return { warnings, nodes: Object.fromEntries(workflows.flatMap((workflow) => nodesOf(workflow).map(outcomeOf))) };
  },
  compare: (without, withAgent) => expect(withAgent).toEqual(without),
};
