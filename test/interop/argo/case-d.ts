import { expect } from "bun:test";
import { type Case, type Side, tally, times } from "../case.ts";
import { ALWAYS, died, dying, TRUE_CAUSE } from "./dead-pods.ts";
import { HANG_MS, nodesOf, oneStep, phaseOf, settled, shell, submit, unfinishedNodes } from "./workflows.ts";

const SAMPLE = 20;
const UNTHROTTLED = { endsPerMinute: 600 };

/** Spread over one requeue, so that the controller looks at each pod at another point of its life. */
async function submitSample(side: Side, count: number, template: object) {
  for (const index of times(count, (i) => i)) {
    await submit(side, `dead-${index}`, oneStep({ container: shell("true"), ...template }));
    await Bun.sleep(10_000 / SAMPLE);
  }
}

/**
 * The controller reads a workflow 10 s after a change. A lone step's own changes set that clock, so it is always
 * read at the same point of an eviction. In a real workflow other steps set it, as these touches do.
 */
function keepBusy({ api }: Side, count: number) {
  const touch = (index: number) =>
    api.patch(
      { kind: "Workflow", metadata: { name: `dead-${index}` } },
      { metadata: { annotations: { touched: `${Date.now()}` } } },
    );
  const timer = setInterval(() => touch(Math.floor(Math.random() * count)).catch(() => {}), 200);
  return { [Symbol.dispose]: () => clearInterval(timer) };
}

const oneOff: Case = {
  name: "D-one-off",
  wave: "faults",
  config: { limits: UNTHROTTLED },
  async run(side) {
    const count = side.withAgent ? SAMPLE : 2;
    using _ = keepBusy(side, count);
    await submitSample(side, count, dying(side, 1));
    await died(side, count);
    const workflows = await settled(side, side.withAgent ? undefined : HANG_MS);
    const steps = workflows.flatMap((workflow) => nodesOf(workflow, "Pod"));
    side.note(
      `steps: ${tally(steps.map(({ phase }) => phase))}; ${side.pods.all().length} pods for ${count} workflows`,
    );
    expect(steps.map(({ phase }) => phase)).toEqual(times(count, () => (side.withAgent ? "Succeeded" : "Pending")));
    expect(workflows.map(phaseOf)).toEqual(times(count, () => (side.withAgent ? "Succeeded" : "Running")));
    expect(side.pods.all()).toHaveLength(side.withAgent ? 2 * count : count);
  },
};

const trueCause: Case = {
  name: "D-true-cause",
  wave: "faults",
  agentOnly: true,
  config: { limits: { ...UNTHROTTLED, evictionsPerStep: 0 } },
  async run(side) {
    using _ = keepBusy(side, SAMPLE);
    await submitSample(side, SAMPLE, dying(side, ALWAYS));
    const workflows = await settled(side);
    const steps = workflows.flatMap((workflow) => nodesOf(workflow, "Pod"));
    const outcomes = steps.map(
      ({ phase, message }) => `${phase} with ${TRUE_CAUSE.test(message) ? "the true cause" : message}`,
    );
    side.note(`steps: ${tally(outcomes)}`);
    expect(outcomes).toEqual(times(SAMPLE, () => "Failed with the true cause"));
    expect(workflows.map(phaseOf)).toEqual(times(SAMPLE, () => "Failed"));
  },
};

const permanent: Case = {
  name: "D-permanent",
  wave: "faults",
  agentOnly: true,
  async run(side) {
    const container = shell("true");
    await submit(side, "no-retry", oneStep({ container, ...dying(side, ALWAYS) }));
    await submit(side, "with-retry", oneStep({ container, ...dying(side, 3), retryStrategy: { limit: "1" } }));
    const [plain, retried] = await settled(side, 420_000);
    for (const workflow of [plain, retried]) {
      const { name } = workflow.metadata;
      const attempts = nodesOf(workflow, "Pod").map(({ phase }) => phase);
      side.note(`${name}: ${phaseOf(workflow)} after ${side.pods.all(name).length} pods; attempts ${attempts}`);
    }
    const failure = { phase: "Failed", message: expect.stringMatching(TRUE_CAUSE) };
    expect(nodesOf(plain, "Pod")).toMatchObject([failure]);
    expect(nodesOf(retried, "Pod")).toMatchObject([failure, { phase: "Succeeded" }]);
    expect([plain, retried].map(phaseOf)).toEqual(["Failed", "Succeeded"]);
    expect([plain, retried].flatMap(unfinishedNodes)).toEqual([]);
    expect([side.pods.all("no-retry").length, side.pods.all("with-retry").length]).toEqual([3, 4]);
  },
};

export const caseD = [oneOff, trueCause, permanent];
