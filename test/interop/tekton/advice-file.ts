import { expect } from "bun:test";
import type { Json } from "../../harness/api.ts";
import { holding, writeAndRunAgain } from "../advice-file.ts";
import type { Case } from "../case.ts";
import { reasonOf } from "./task-runs.ts";

const files = {
  "build.yaml": `apiVersion: tekton.dev/v1
kind: Task
metadata: {name: build}
spec:
  stepTemplate:
    computeResources:
      requests: {memory: 256Mi} # a guess
  steps:
  - {name: fetch, ${holding(10)}}
  - {name: make, ${holding(60)}}
`,
  "release.yaml": `apiVersion: tekton.dev/v1
kind: Pipeline
metadata: {name: release}
spec:
  tasks:
  - {name: compile, taskRef: {name: build}}
  - name: check
    taskSpec:
      steps:
      - {name: test, ${holding(20)},
        computeResources: {requests: {memory: 384Mi}, limits: {memory: 1Gi}}}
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
      async run() {
        const made = await side.api.create({
          ...{ apiVersion: "tekton.dev/v1", kind: "PipelineRun", metadata: { generateName: "tonight-" } },
          spec: { pipelineRef: { name: "release" } },
        });
        const run = await side.api.waitFor(made, ({ status }: Json) => status?.completionTime, { timeoutMs: 300_000 });
        expect(reasonOf(run)).toBe("Succeeded");
        return run;
      },
    }),
};
