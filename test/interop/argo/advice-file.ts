import { expect } from "bun:test";
import { holding, writeAndRunAgain } from "../advice-file.ts";
import type { Case } from "../case.ts";
import { isFinished, phaseOf } from "./workflows.ts";

const HEAD = "apiVersion: argoproj.io/v1alpha1\nkind: WorkflowTemplate";
const files = {
  "library.yaml": `${HEAD}
metadata: {name: library}
spec:
  templates:
  - name: extract
    container: {${holding(60)},
      resources: {requests: {memory: 384Mi}, limits: {memory: 1Gi}}} # a guess
`,
  "sales-etl.yaml": `${HEAD}
metadata: {name: sales-etl}
spec:
  entrypoint: main
  templateDefaults:
    container:
      image: unused
      resources:
        requests: {memory: 320Mi}
  templates:
  - name: main
    dag:
      tasks:
      - {name: fetch, templateRef: {name: library, template: extract}}
      - {name: each, template: transform, withItems: [eu, us]}
  - name: transform
    container: {${holding(20)}}
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata: {name: nightly}
spec:
  schedules: [0 2 * * *]
  suspend: true
  workflowSpec:
    workflowTemplateRef: {name: sales-etl}
`,
};

export const adviceFile: Case = {
  name: "advice-file",
  wave: "timed",
  startsRecorder: true,
  agentOnly: true,
  run: (side) =>
    writeAndRunAgain(side, {
      files,
      heldMebibytes: 60,
      async run(index) {
        const scheduled = { generateName: "nightly-", labels: { "workflows.argoproj.io/cron-workflow": "nightly" } };
        const metadata = index % 2 ? scheduled : { name: `by-hand-${index}` };
        const made = await side.api.create({
          kind: "Workflow",
          metadata,
          spec: { workflowTemplateRef: { name: "sales-etl" } },
        });
        const workflow = await side.api.waitFor(made, isFinished, { timeoutMs: 300_000 });
        expect(phaseOf(workflow), workflow.status.message).toBe("Succeeded");
        return workflow;
      },
    }),
};
