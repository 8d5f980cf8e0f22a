import { expect } from "bun:test";
import { RAISE } from "../../cluster/raise/steps.ts";
import type { Case } from "../case.ts";
import { climbsAndGives, ENOUGH, SIZES } from "../raises.ts";
import { nodesOf, oneStep, phaseOf, settled, shell, submit } from "./workflows.ts";

export const raise: Case = {
  name: "raise",
  wave: "races",
  ...RAISE,
  async run(side) {
    const container = shell(climbsAndGives("/tmp/out"), { resources: side.withAgent ? SIZES : ENOUGH });
    const outputs = { parameters: [{ name: "out", valueFrom: { path: "/tmp/out" } }] };
    await submit(side, "grows", oneStep({ container, outputs }));
    const [workflow] = await settled(side);
    const { limits } = side.pods.all()[0].spec.containers.at(-1).resources;
    side.note(`${phaseOf(workflow)}, with a final limit of ${limits.memory}`);
    expect([phaseOf(workflow), limits.memory === SIZES.limits.memory]).toEqual(["Succeeded", false]);
    return nodesOf(workflow).map(({ name, phase, message, outputs }) => ({ name, phase, message, outputs }));
  },
  compare: (enough, raised) => expect(raised).toEqual(enough),
};
