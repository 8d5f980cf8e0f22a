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
    // The raise goes back when its step ends, so only the generation still shows it.
    const resizes = side.pods.all()[0].metadata.generation - 1;
    side.note(`${reasonOf(taskRun)}, after ${resizes} resizes`);
    expect([reasonOf(taskRun), resizes > 0]).toEqual(["Succeeded", side.withAgent]);
    const { results, steps } = taskRun.status;
    return { results, reasons: steps.map(({ terminated }: Json) => terminated.reason) };
  },
  compare: (enough, raised) => expect(raised).toEqual(enough),
};
