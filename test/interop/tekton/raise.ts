import { expect } from "bun:test";
import { RAISE } from "../../cluster/raise/steps.ts";
import type { Json } from "../../harness/api.ts";
import type { Case } from "../case.ts";
import { climbsAndGives, ENOUGH, SIZES } from "../raises.ts";
import { finished, reasonOf, step, submit } from "./task-runs.ts";

export const raise: Case = {
  name: "raise",
  wave: "races",
  ...RAISE,
  async run(side) {
    const grow = {
      ...step("grow", climbsAndGives("$(results.out.path)")),
      computeResources: side.withAgent ? SIZES : ENOUGH,
    };
    await submit(side, "grows", { results: [{ name: "out" }], steps: [grow, step("next", "true")] });
    const [taskRun] = await finished(side);
    const { limits } = side.pods.all()[0].spec.containers[0].resources;
    side.note(`${reasonOf(taskRun)}, with a final limit of ${limits.memory}`);
    expect([reasonOf(taskRun), limits.memory === SIZES.limits.memory]).toEqual(["Succeeded", false]);
    const { results, steps } = taskRun.status;
    return { results, reasons: steps.map(({ terminated }: Json) => terminated.reason) };
  },
  compare: (enough, raised) => expect(raised).toEqual(enough),
};
