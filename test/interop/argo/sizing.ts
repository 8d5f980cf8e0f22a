import { expect } from "bun:test";
import type { Case } from "../case.ts";
import { STEPS, sizeAndRunAgain } from "../sizing.ts";
import { isFinished, nodesOf, phaseOf, shell } from "./workflows.ts";

export const sizing: Case = {
  name: "sizing",
  wave: "timed",
  agentOnly: true,
  run(side) {
    const names = ["nightly-1", "by-hand"];
    return sizeAndRunAgain(side, async (resourcesOf) => {
      const steps = Object.entries(STEPS).map(([name, { script }]) => ({
        name,
        container: shell(script, { resources: resourcesOf(name) }),
      }));
      const main = { name: "main", dag: { tasks: steps.map(({ name }) => ({ name, template: name })) } };
      const spec = { entrypoint: "main", templates: [main, ...steps] };
      const template = { apiVersion: "argoproj.io/v1alpha1", kind: "WorkflowTemplate", metadata: { name: "etl" } };
      await (names.length > 1 ? side.api.create({ ...template, spec }) : side.api.patch(template, { spec }));
      // Argo's controller reads templates from a cache.
      await Bun.sleep(2000);
      const made = await side.api.create({
        kind: "Workflow",
        metadata: { name: names.shift() },
        spec: { workflowTemplateRef: { name: "etl" } },
      });
      const workflow = await side.api.waitFor(made, isFinished, { timeoutMs: 300_000 });
      expect(nodesOf(workflow, "Pod").map(({ phase }) => phase)).toEqual(steps.map(() => "Succeeded"));
      expect(phaseOf(workflow)).toBe("Succeeded");
      return workflow.metadata.name;
    });
  },
};
