import { expect } from "bun:test";
import type { Json } from "../../harness/api.ts";
import { eventually } from "../../harness/wait.ts";
import { type Case, tally, times } from "../case.ts";
import { isAtLeast } from "../dist.ts";
import { failedBy } from "./dead-pods.ts";
import {
  eventsOf,
  HANG_MS,
  IDLE,
  isFinished,
  nodeReaches,
  nodesOf,
  oneStep,
  phaseOf,
  running,
  settled,
  shell,
  submit,
  unfinishedNodes,
} from "./workflows.ts";

const SAMPLE = 5;
const hold = { enabled: true };

const containerSet = (script: string) => ({
  containers: [shell(script, { name: "first" }), shell("true", { name: "main", dependencies: ["first"] })],
});

const deleted: Case = {
  name: "set-deleted",
  wave: "timed",
  config: { hold },
  async run(side) {
    const deleteOne = async (index: number) => {
      const name = `deleted-${index}`;
      await submit(side, name, oneStep({ containerSet: containerSet(IDLE) }));
      const pod = await running(side, name, "first");
      await nodeReaches(side, name, "Running");
      await Bun.sleep(2000 * index);
      await side.api.delete(pod);
      await side.api.waitGone(pod, { timeoutMs: 120_000 });
    };
    await Promise.all(times(SAMPLE, deleteOne));
    const workflows = await settled(side, HANG_MS);
    side.note(`workflows: ${tally(workflows.map(phaseOf))}`);
    const hung = workflows.filter((workflow) => !isFinished(workflow));
    // A controller that happens to look while the pod is Failed but not yet gone does finish.
    if (!side.withAgent && !isAtLeast(side.release, "3.5.14")) return expect(hung).not.toBeEmpty();
    expect(workflows.flatMap(unfinishedNodes)).toEqual([]);
    for (const workflow of workflows) expect(phaseOf(workflow)).toBeOneOf(["Failed", "Error"]);
    expect(await eventsOf(side, "PodDeletedWhileRunning")).toHaveLength(side.withAgent ? SAMPLE : 0);
  },
};

/** Held, such a pod would be seen as Failed, and its children would stay Pending. */
const neverStarted: Case = {
  name: "set-never-started",
  wave: "races",
  config: { hold },
  async run(side) {
    const initContainers = [shell("trap 'exit 143' TERM; sleep 25 & wait", { name: "slow" })];
    await submit(side, "pending", oneStep({ initContainers, containerSet: containerSet("true") }));
    const pod = await eventually(
      () => side.pods.live().find(({ status }) => status.initContainerStatuses?.at(-1).state.running),
      { timeoutMs: 240_000 },
    );
    await side.api.delete(pod, { gracePeriodSeconds: 0 });
    const [workflow] = await settled(side);
    side.note(`${phaseOf(workflow)} after ${side.pods.all().length} pods`);
    expect([phaseOf(workflow), side.pods.all().length]).toEqual(["Succeeded", 2]);
  },
};

const STALLS = { annotations: { "stepwarden/stall-after": "15s" } };
const stall = (onTerm: number) => `echo 1/10 >$ARGO_PROGRESS_FILE; trap 'exit ${onTerm}' TERM; sleep 9000 & wait`;
const endsStalled = { rules: { ProgressStalled: { action: "end" } } };

/** A running pod, ended by a rule that the user has turned on. */
const stalled: Case = {
  name: "stalled-step-failed",
  wave: "timed",
  agentOnly: true,
  config: endsStalled,
  async run(side) {
    await submit(side, "exits-0", withSequel({ metadata: STALLS, container: shell(stall(0)) }));
    await submit(side, "plain", withSequel({ metadata: STALLS, container: shell(stall(143)) }));
    const workflows = await settled(side);
    for (const workflow of workflows) side.note(`${outline(workflow)}: ${nodesOf(workflow, "Pod")[0].message}`);
    for (const workflow of workflows) {
      expect(nodesOf(workflow, "Pod")).toMatchObject([failedBy(/^ProgressStalled/)]);
      expect([phaseOf(workflow), unfinishedNodes(workflow)]).toEqual(["Failed", []]);
    }
  },
};

/** Without the agent the case fails the pod itself, to show what the agent must not do. */
const exitsWell: Case = {
  name: "set-failed-exits-0",
  wave: "races",
  config: endsStalled,
  async run(side) {
    const containers = [shell(stall(0), { name: "main" })];
    await submit(side, "set", withSequel({ metadata: STALLS, containerSet: { containers } }));
    const pod = await running(side, "set");
    await nodeReaches(side, "set", "Running");
    if (side.withAgent) await eventually(async () => (await eventsOf(side, "ProgressStalled")).length > 0);
    else await side.api.patch(pod, { spec: { activeDeadlineSeconds: 1 } });
    const [workflow] = await settled(side, 2 * HANG_MS);
    side.note(outline(workflow));
    const expected = side.withAgent ? ["Running", "Running"] : ["Succeeded", "Failed"];
    expect([phaseOf(workflow), nodesOf(workflow, "Pod")[0].phase]).toEqual(expected);
  },
};

/** The hold lets Argo read a deleted pod's last state, whatever that is. */
const deletedExitsWell: Case = {
  name: "set-deleted-exits-0",
  wave: "timed",
  agentOnly: true,
  config: { hold },
  skip: (release) => (isAtLeast(release, "3.5.14") ? "its pods are not held" : undefined),
  async run(side) {
    await submit(side, "set", withSequel({ containerSet: { containers: [shell(stall(0), { name: "main" })] } }));
    const pod = await running(side, "set");
    await nodeReaches(side, "set", "Running");
    await side.api.delete(pod);
    const [workflow] = await settled(side);
    side.note(outline(workflow));
    expect([phaseOf(workflow), unfinishedNodes(workflow)]).toEqual(["Succeeded", []]);
  },
};

/** A step and one that depends on it. */
function withSequel(template: object) {
  const tasks = [
    { name: "work", template: "work" },
    { name: "sequel", template: "sequel", dependencies: ["work"] },
  ];
  const steps = [
    { name: "work", ...template },
    { name: "sequel", container: shell("true") },
  ];
  return { entrypoint: "main", templates: [{ name: "main", dag: { tasks } }, ...steps] };
}

function outline(workflow: Json) {
  const nodes = nodesOf(workflow, "Pod", "Container", "Skipped").map((node) => `${node.displayName} ${node.phase}`);
  return `${workflow.metadata.name}: ${phaseOf(workflow)}; ${nodes.join(", ")}`;
}

export const containerSets = [deleted, deletedExitsWell, neverStarted, stalled, exitsWell];
