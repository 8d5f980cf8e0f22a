import { expect } from "bun:test";
import type { Json } from "../../harness/api.ts";
import { eventually } from "../../harness/wait.ts";
import type { Case } from "../case.ts";
import { eventsOf, HANG_MS, nodesOf, oneStep, phaseOf, settled, shell, submit } from "./workflows.ts";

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
    await eventually(() => side.pods.all().length === Object.keys(FORMS).length && side.pods.live().length === 0, {
      timeoutMs: 240_000,
    });
    const workflows = await settled(side, HANG_MS);
    const warnings = await eventsOf(side, "ProgressInvalid");
    const seen: Json = {};
    for (const workflow of workflows) {
      const { name } = workflow.metadata;
      const [pod] = side.pods.all(name);
      const crashed = (await side.api.logs(pod, "wait")).includes("panic: runtime error: index out of range");
      const warned = warnings.some(
        (event) => event.involvedObject.uid === pod.metadata.uid && /crash/.test(event.message),
      );
      const [{ phase }] = nodesOf(workflow, "Pod");
      const { exitCode } = pod.status.containerStatuses.find((c: Json) => c.name === "wait").state.terminated;
      seen[name] = { crashed, warned, phase, exitCode };
      side.note(`${name}: the executor ${crashed ? "panics" : "lives"}; step ${phase}, workflow ${phaseOf(workflow)}`);
    }
    for (const [name, [, fatal]] of Object.entries(FORMS)) {
      expect(seen[name], name).toEqual({
        crashed: fatal,
        warned: fatal && side.withAgent,
        phase: fatal ? "Error" : "Succeeded",
        exitCode: fatal ? 2 : 0,
      });
    }
  },
};
