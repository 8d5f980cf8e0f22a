import { expect } from "bun:test";
import { eventually } from "../../harness/wait.ts";
import type { Case, Side } from "../case.ts";
import { isAtLeast, type Release } from "../dist.ts";
import { ALWAYS, dying, failedBy, outcomeOf, TRUE_CAUSE } from "./dead-pods.ts";
import { hasInitlessLayout } from "./install.ts";
import {
  eventsOf,
  HANG_MS,
  IDLE,
  isFinished,
  nodesOf,
  oneStep,
  phaseOf,
  settled,
  shell,
  submit,
  submitToSecond,
  unfinishedNodes,
} from "./workflows.ts";

interface Shape {
  name: string;
  template: object;
  /** Whether the dead init container is the last. */
  last?: boolean;
  /** Whether this release records a failed pod of this shape as a failed step. */
  takesFailure(release: Release): boolean;
  submit?: typeof submit;
  skip?: Case["skip"];
}

const container = shell("true");
const containerSet = {
  containers: [shell("true", { name: "first" }), shell("true", { name: "main", dependencies: ["first"] })],
};

const SHAPES: Shape[] = [
  {
    name: "daemon",
    template: { daemon: true, container: shell(IDLE) },
    takesFailure: (release) => isAtLeast(release, "3.7.0"),
  },
  { name: "container-set", template: { containerSet }, takesFailure: (release) => isAtLeast(release, "3.6.5") },
  { name: "early-init", template: { container }, last: false, takesFailure: (release) => isAtLeast(release, "3.5.6") },
  {
    name: "initless",
    template: { container },
    takesFailure: () => true,
    submit: submitToSecond,
    skip: (release) => (hasInitlessLayout(release) ? undefined : "it has no init-less layout"),
  },
];

/** A pod that dies once must be replaced. One that always dies must fail its step, or else be left as it is. */
async function run(side: Side, shape: Shape) {
  for (const [name, deaths] of [
    ["always", ALWAYS],
    ["once", 1],
  ] as const) {
    await (shape.submit ?? submit)(side, name, oneStep({ ...shape.template, ...dying(side, deaths, shape) }));
  }
  await eventually(() => side.pods.all("always").length >= 3, { timeoutMs: 300_000 });
  const takesFailure = shape.takesFailure(side.release);
  const [always, once] = await settled(side, takesFailure ? 180_000 : 2 * HANG_MS);
  const [step] = nodesOf(always, "Pod");
  const pod = side.pods.all("always").at(-1);
  const nodes = nodesOf(always, "Pod", "Container").map(outcomeOf).join(", ");
  side.note(`dead once: ${phaseOf(once)}; always dead: ${phaseOf(always)}, pod ${pod.status.phase}, nodes ${nodes}`);

  expect(phaseOf(once)).toBe("Succeeded");
  expect(side.pods.all("always")).toHaveLength(3);
  if (takesFailure) {
    expect(step).toMatchObject(failedBy(TRUE_CAUSE));
    expect(unfinishedNodes(always)).toEqual([]);
    expect(phaseOf(always)).toBe("Failed");
  } else {
    expect([pod.status.phase, step.phase, isFinished(always)]).toEqual(["Pending", "Pending", false]);
    const [result] = await side.api.list("WorkflowTaskResult", { labelSelector: "stepwarden/workflow=always" });
    expect(result.message).toMatch(TRUE_CAUSE);
    const events = await eventsOf(side, "InitContainerOOMKilled");
    expect(events.map(({ involvedObject }) => involvedObject.uid)).toContain(pod.metadata.uid);
  }
}

export const shapes: Case[] = SHAPES.map((shape) => ({
  name: `dead-${shape.name}`,
  wave: "faults",
  agentOnly: true,
  config: { hold: { enabled: true } },
  skip: shape.skip,
  run: (side) => run(side, shape),
}));
