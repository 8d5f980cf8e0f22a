import { expect } from "bun:test";
import type { Json } from "../../harness/api.ts";
import type { Case } from "../case.ts";
import { STEPS, sizeAndRunAgain } from "../sizing.ts";
import { reasonOf, step } from "./task-runs.ts";

export const sizing: Case = {
  name: "sizing",
  wave: "timed",
  agentOnly: true,
  run: (side) =>
    sizeAndRunAgain(side, async (resourcesOf) => {
      const sized = (name: keyof typeof STEPS) => ({
        ...step(name, STEPS[name].script),
        computeResources: resourcesOf(name),
      });
      const tasks = [
        { name: "extract", taskSpec: { steps: [sized("load")] } },
        { name: "model", taskSpec: { steps: [sized("train"), sized("notify")] } },
      ];
      const made = await side.api.create({
        apiVersion: "tekton.dev/v1",
        kind: "PipelineRun",
        metadata: { generateName: "etl-" },
        spec: { pipelineSpec: { tasks } },
      });
      const run = await side.api.waitFor(made, ({ status }: Json) => status?.completionTime, { timeoutMs: 300_000 });
      expect(reasonOf(run)).toBe("Succeeded");
      return run.metadata.name;
    }),
};
