import { expect } from "bun:test";
import type { Json } from "../../harness/api.ts";
import type { Case } from "../case.ts";
import { eventsOf, nodesOf, oneStep, phaseOf, settled, shell, submit } from "./workflows.ts";

/** A line for the progress file, and whether it kills the executor. */
const FORMS: Record<string, [string, boolean]> = {
  percent: ["50%", true],
  number: ["50", true],
  word: ["done", true],
  negative: ["-1", false],
  "over-total": ["11/10", false],
  tqdm: [" 50%|#####     | 5/10 [00:05<00:05,  1.00it/s]", false],
  plain: ["5/10", false],
};

export const progressForms: Case = {
  name: "progress-forms",
  wave: "timed",
  async run(side) {
    for (const [name, [line]] of Object.entries(FORMS)) {
      await submit(side, name, oneStep({ container: shell(`echo '${line}' >$ARGO_PROGRESS_FILE; sleep 12`) }));
    }
    const workflows = await settled(side);
    const warnings = await eventsOf(side, "ProgressInvalid");
    const seen: Json = {};
    for (const workflow of workflows) {
      const { name } = workflow.metadata;
      const [pod] = side.pods.all(name);
      const crashed = (await side.api.logs(pod, "wait")).includes("panic: runtime error: index out of range");
      const warned = warnings.some(
        (event) => event.involvedObject.uid === pod.metadata.uid && /crash/.test(event.message),
      );
      seen[name] = { crashed, warned, succeeded: phaseOf(workflow) === "Succeeded" };
      const [step] = nodesOf(workflow, "Pod");
      side.note(`${name}: the executor ${crashed ? "panics" : "lives"}; step ${step.phase} ${step.message ?? ""}`);
    }
    for (const [name, [, fatal]] of Object.entries(FORMS)) {
      expect(seen[name], name).toEqual({ crashed: fatal, warned: fatal && side.withAgent, succeeded: !fatal });
    }
  },
};
