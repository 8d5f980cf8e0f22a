import { expect } from "bun:test";
import type { Json } from "../../harness/api.ts";
import { type Case, type Side, tally, times } from "../case.ts";
import { isAtLeast } from "../dist.ts";
import { ALWAYS, died, dying, failedBy, outcomeOf, TRUE_CAUSE } from "./dead-pods.ts";
import { INSTANCE_LABEL, startArgo } from "./install.ts";
import { eventsOf, HANG_MS, nodesOf, oneStep, phaseOf, settled, shell, submit, unfinishedNodes } from "./workflows.ts";

const SAMPLE = 20;
const REQUEUE_MS = 10_000;
const UNTHROTTLED = { endsPerMinute: 600 };

/** Spread over one requeue, so that the controller looks at each pod at another point of its life. */
export async function submitSample(side: Side, count: number, template: object) {
  for (const index of times(count, (i) => i)) {
    await submit(side, `dead-${index}`, oneStep({ container: shell("true"), ...template }));
    await Bun.sleep(REQUEUE_MS / SAMPLE);
  }
}

/**
 * The controller reads a workflow 10 s after a change. A lone step's own changes set that clock, so it is always
 * read at the same point of an eviction. In a real workflow other steps set it, as these touches do.
 */
export function keepBusy({ api }: Side, count: number) {
  const touch = (index: number) =>
    api.patch(
      { kind: "Workflow", metadata: { name: `dead-${index}` } },
      { metadata: { annotations: { touched: `${Date.now()}` } } },
    );
  const timer = setInterval(() => touch(Math.floor(Math.random() * count)).catch(() => {}), 200);
  return { [Symbol.dispose]: () => clearInterval(timer) };
}

/** Failed, and still open to the controller's reading. */
export const isUnread = ({ metadata, status }: Json) =>
  status.phase === "Failed" && metadata.labels["workflows.argoproj.io/completed"] !== "true";

const totalMs = ({ pods }: Side, check: (pod: Json) => unknown) =>
  pods.all().reduce((sum, pod) => sum + pods.spentMs(pod, check), 0);

const oneOff: Case = {
  name: "init-oom-once",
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
    expect(totalMs(side, isUnread), "an evicted pod must never show as Failed").toBe(0);
    expect(steps.map(({ phase }) => phase)).toEqual(times(count, () => (side.withAgent ? "Succeeded" : "Pending")));
    expect(workflows.map(phaseOf)).toEqual(times(count, () => (side.withAgent ? "Succeeded" : "Running")));
    expect(side.pods.all()).toHaveLength(side.withAgent ? 2 * count : count);
  },
};

const trueCause: Case = {
  name: "init-oom-message",
  wave: "faults",
  agentOnly: true,
  config: { limits: { ...UNTHROTTLED, evictionsPerStep: 0 } },
  async run(side) {
    using _ = keepBusy(side, SAMPLE);
    await submitSample(side, SAMPLE, dying(side, ALWAYS));
    const workflows = await settled(side);
    const steps = workflows.flatMap((workflow) => nodesOf(workflow, "Pod"));
    const outcomes = steps.map(outcomeOf);
    side.note(`steps: ${tally(outcomes)}`);
    // Old Argo waits for the containers' end.
    const isDecisive = (pod: Json) =>
      isUnread(pod) && (isAtLeast(side.release, "3.5.6") || pod.status.containerStatuses[0].state.terminated);
    const bareMs = totalMs(side, (pod) => isDecisive(pod) && !TRUE_CAUSE.test(pod.status.message));
    side.note(`a failed pod lacked the cause for ${Math.round(bareMs / SAMPLE)} ms on average before Argo had read it`);
    expect(steps).toMatchObject(times(SAMPLE, () => failedBy(TRUE_CAUSE)));
    expect(steps.filter(({ message }) => TRUE_CAUSE.test(message)).length).toBeGreaterThanOrEqual(0.8 * SAMPLE);
    const told = (await eventsOf(side, "InitContainerOOMKilled", "Workflow")).map((event) => event.involvedObject.name);
    expect(new Set(told).size).toBe(SAMPLE);
    expect(workflows.map(phaseOf)).toEqual(times(SAMPLE, () => "Failed"));
  },
};

const permanent: Case = {
  name: "init-oom-always",
  wave: "faults",
  agentOnly: true,
  async run(side) {
    const container = shell("true");
    await submit(side, "no-retry", oneStep({ container, ...dying(side, ALWAYS) }));
    await submit(side, "with-retry", oneStep({ container, ...dying(side, 3), retryStrategy: { limit: "1" } }));
    const [plain, retried] = await settled(side, 420_000);
    for (const workflow of [plain, retried]) {
      const { name } = workflow.metadata;
      const attempts = nodesOf(workflow, "Pod").map(outcomeOf).join(", then ");
      side.note(`${name}: ${phaseOf(workflow)} after ${side.pods.all(name).length} pods; attempts ${attempts}`);
    }
    const failure = failedBy(TRUE_CAUSE);
    expect(nodesOf(plain, "Pod")).toMatchObject([failure]);
    expect(nodesOf(retried, "Pod")).toMatchObject([failure, { phase: "Succeeded" }]);
    expect([plain, retried].map(phaseOf)).toEqual(["Failed", "Succeeded"]);
    expect([plain, retried].flatMap(unfinishedNodes)).toEqual([]);
    expect([side.pods.all("no-retry").length, side.pods.all("with-retry").length]).toEqual([3, 4]);
  },
};

/** With its finalizer on, Argo always sees an evicted pod fail, and names no cause. */
const finalizer: Case = {
  name: "init-oom-finalizer",
  wave: "faults",
  agentOnly: true,
  skip: (release) => (isAtLeast(release, "3.6.0") ? undefined : "it has no pod finalizer"),
  async run(side) {
    const { cluster, release, namespace: instanceID, pods } = side;
    const { child } = await startArgo(cluster, release, { instanceID }, { ARGO_POD_STATUS_CAPTURE_FINALIZER: "true" });
    await using _ = { [Symbol.asyncDispose]: () => child.kill("SIGKILL") };
    const spec = oneStep({ container: shell("true"), ...dying(side, 1), retryStrategy: { limit: "1" } });
    await submit(side, "held", spec, { [INSTANCE_LABEL]: instanceID });
    const [workflow] = await settled(side);
    const attempts = nodesOf(workflow, "Pod");
    side.note(`${phaseOf(workflow)}; attempts ${attempts.map(outcomeOf).join(", then ")}`);
    expect(attempts).toMatchObject([failedBy(TRUE_CAUSE), { phase: "Succeeded" }]);
    expect([pods.all().length, pods.present().length]).toEqual([2, 2]);
  },
};

export const initOom = [oneOff, trueCause, permanent, finalizer];
