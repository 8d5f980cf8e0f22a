import { expect } from "bun:test";
import type { Case } from "../case.ts";
import { STEPS, sizeAndRunAgain } from "../sizing.ts";
import { isFinished, nodesOf, phaseOf, shell } from "./workflows.ts";

export const sizing: Case = {
  name: "sizing",
  wave: "timed",
  agentOnly: true,
  run: (side) =>
    sizeAndRunAgain(side, async (resourcesOf) => {
      const steps = Object.entries(STEPS).map(([name, { script }]) => ({
        name,
        container: shell(script, { resources: resourcesOf(name) }),
      }));
      const main = { name: "main", dag: { tasks: steps.map(({ name }) => ({ name, template: name })) } };
      const spec = { entrypoint: "main", templates: [main, ...steps] };
      const made = await side.api.create({ kind: "Workflow", metadata: { generateName: "etl-" }, spec });
      const workflow = await side.api.waitFor(made, isFinished, { timeoutMs: 300_000 });
      expect(nodesOf(workflow, "Pod").map(({ phase }) => phase)).toEqual(steps.map(() => "Succeeded"));
      expect(phaseOf(workflow)).toBe("Succeeded");
      return workflow.metadata.name;
    }),
};
