import { expect } from "bun:test";
import type { Json } from "../../harness/api.ts";
import { cause } from "../../harness/explainer.ts";
import { images } from "../../harness/workloads/images.ts";
import { step } from "./task-runs.ts";

/** A run with one fault. With `isFixed`, it is the same run after the fix that `explain` gives, and must succeed. */
export type Sample = (isFixed: boolean) => Json;

const taskRun = (taskSpec: object, more = {}) => ({ kind: "TaskRun", spec: { taskSpec, ...more } });
const pipelineRun = (pipelineSpec: object, more = {}) => ({ kind: "PipelineRun", spec: { pipelineSpec, ...more } });
const task = (name: string, taskSpec: object, more = {}) => ({ name, taskSpec, ...more });
const only = (script: string, more = {}) => ({ steps: [step("a", script)], ...more });
const text = (name: string, more = {}) => ({ name, type: "string", ...more });
const memory = (amount: string) => ({ computeResources: { requests: { memory: amount } } });
const when = <T>(condition: boolean, value: T) => (condition ? value : undefined);

const FINE = only("true");
const source = [{ name: "src" }];
const writesDigest = (does: boolean) =>
  only(does ? "printf abc > $(results.digest.path)" : "true", { results: [text("digest")] });
const publish = (more = {}) =>
  task("publish", only("true", { params: [text("digest")] }), {
    params: [{ name: "digest", value: "$(tasks.build.results.digest)" }],
    ...more,
  });
const claimOf = (storageClassName: string) => ({
  volumeClaimTemplate: {
    spec: { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  },
});
const withWorkspace = (binding: object | undefined, more = {}) =>
  pipelineRun(
    {
      workspaces: source,
      tasks: [task("clone", only("true", { workspaces: source }), { workspaces: [{ name: "src", workspace: "src" }] })],
    },
    { workspaces: binding && [{ name: "src", ...binding }], ...more },
  );
const runs = (fields: object) => taskRun({ steps: [{ name: "a", image: images.busybox, ...fields }] });

export const SAMPLES: Record<string, Sample> = {
  "big-result": (isFixed) =>
    pipelineRun({
      tasks: [task("list", only(`seq ${isFixed ? 9 : 2000} > $(results.files.path)`, { results: [text("files")] }))],
    }),
  "cut-result": (isFixed) =>
    taskRun({
      results: [text("files")],
      steps: [..."abcde"].map((name) => step(name, `seq ${isFixed ? 9 : 600} > $(results.files.path)`)),
    }),
  "result-type": (isFixed) =>
    taskRun(
      only(`echo '${isFixed ? '["a"]' : "a b"}' > $(results.tags.path)`, {
        results: [{ name: "tags", type: "array" }],
      }),
    ),
  "result-keys": (isFixed) =>
    taskRun(
      only(`echo '{"url": "u"${isFixed ? ', "digest": "d"' : ""}}' > $(results.image.path)`, {
        results: [
          { name: "image", type: "object", properties: { url: { type: "string" }, digest: { type: "string" } } },
        ],
      }),
    ),
  "result-unwritten": (isFixed) => pipelineRun({ tasks: [task("build", writesDigest(isFixed)), publish()] }),
  "result-undeclared": (isFixed) =>
    pipelineRun({ tasks: [task("build", isFixed ? writesDigest(true) : FINE), publish()] }),
  "skipped-finally": (isFixed) => pipelineRun({ tasks: [task("build", writesDigest(isFixed))], finally: [publish()] }),
  "skipped-after-ignored": (isFixed) =>
    pipelineRun({
      tasks: [
        task("build", isFixed ? writesDigest(true) : only("exit 3", { results: [text("digest")] }), {
          onError: "continue",
        }),
        publish(),
        task("announce", FINE, { runAfter: ["publish"] }),
      ],
    }),
  "skipped-by-choice": () =>
    pipelineRun({
      tasks: [task("build", writesDigest(true), { when: [{ input: "a", operator: "in", values: ["b"] }] }), publish()],
    }),
  "pipeline-result": (isFixed) =>
    pipelineRun({
      tasks: [task("build", writesDigest(isFixed))],
      results: [{ name: "image", value: "$(tasks.build.results.digest)" }],
    }),
  "no-interpreter": (isFixed) => runs({ script: `#!/bin/${isFixed ? "sh" : "bash"}\necho hello` }),
  "no-env-interpreter": (isFixed) => runs({ script: `#!${isFixed ? "/bin/sh" : "/usr/bin/env python3"}\ntrue` }),
  "no-command": (isFixed) => runs({ command: [isFixed ? "true" : "make"] }),
  "no-command-path": (isFixed) => runs({ command: [isFixed ? "/bin/true" : "/app/run"] }),
  "not-executable": (isFixed) => runs({ command: [isFixed ? "/bin/true" : "/etc/hosts"] }),
  "no-entrypoint": (isFixed) => runs({ command: when(isFixed, ["true"]) }),
  "step-result": (isFixed) =>
    taskRun({
      steps: [
        { ...step("a", isFixed ? "printf 1 > $(step.results.n.path)" : "true"), results: [text("n")] },
        { name: "b", image: images.busybox, command: ["test", "1", "-eq"], args: ["$(steps.a.results.n)"] },
      ],
    }),
  "task-param": (isFixed) =>
    taskRun(only("true", { params: [text("url")] }), { params: when(isFixed, [{ name: "url", value: "u" }]) }),
  "pipeline-param": (isFixed) =>
    pipelineRun(
      { params: [text("url")], tasks: [task("a", FINE)] },
      { params: when(isFixed, [{ name: "url", value: "u" }]) },
    ),
  "param-not-passed": (isFixed) =>
    pipelineRun({
      tasks: [
        task("a", only("true", { params: [text("url")] }), { params: when(isFixed, [{ name: "url", value: "u" }]) }),
      ],
    }),
  "param-type": (isFixed) =>
    pipelineRun(
      { params: [{ name: "tags", type: "array" }], tasks: [task("a", FINE)] },
      { params: [{ name: "tags", value: isFixed ? ["a"] : "a" }] },
    ),
  "param-typo": (isFixed) =>
    taskRun(only(`echo $(params.${isFixed ? "url" : "uri"})`, { params: [text("url", { default: "u" })] })),
  "pipeline-workspace": (isFixed) => withWorkspace(when(isFixed, { emptyDir: {} })),
  "task-workspace": (isFixed) =>
    taskRun(only("true", { workspaces: source }), { workspaces: when(isFixed, [{ name: "src", emptyDir: {} }]) }),
  "workspace-not-passed": (isFixed) =>
    pipelineRun(
      {
        workspaces: [{ name: "shared" }],
        tasks: [
          task("a", only("true", { workspaces: source }), {
            workspaces: when(isFixed, [{ name: "src", workspace: "shared" }]),
          }),
        ],
      },
      { workspaces: [{ name: "shared", emptyDir: {} }] },
    ),
  "no-task": (isFixed) =>
    pipelineRun({ tasks: [{ name: "a", taskRef: { name: isFixed ? "lint" : "lnit", kind: "Task" } }] }),
  "no-task-alone": (isFixed) => ({
    kind: "TaskRun",
    spec: { taskRef: { name: isFixed ? "lint" : "lnit", kind: "Task" } },
  }),
  "no-pipeline": (isFixed) => ({ kind: "PipelineRun", spec: { pipelineRef: { name: isFixed ? "check" : "chekc" } } }),
  "no-step-action": (isFixed) => taskRun({ steps: [{ name: "a", ref: { name: isFixed ? "greet" : "gerte" } }] }),
  "no-account": (isFixed) => taskRun(FINE, { serviceAccountName: isFixed ? "default" : "builder" }),
  cycle: (isFixed) =>
    pipelineRun({ tasks: [task("a", FINE, { runAfter: isFixed ? [] : ["b"] }), task("b", FINE, { runAfter: ["a"] })] }),
  "run-after": (isFixed) =>
    pipelineRun({ tasks: [task("build", FINE), task("b", FINE, { runAfter: [isFixed ? "build" : "biuld"] })] }),
  "run-specs": (isFixed) =>
    pipelineRun(
      { tasks: [task("build", FINE)] },
      { taskRunSpecs: [{ pipelineTaskName: isFixed ? "build" : "biuld" }] },
    ),
  "no-storage-class": (isFixed) => withWorkspace(isFixed ? { emptyDir: {} } : claimOf("fast-ssd")),
  "no-claim": (isFixed) =>
    withWorkspace(isFixed ? { emptyDir: {} } : { persistentVolumeClaim: { claimName: "cache" } }),
  "claim-timeout": (isFixed) =>
    withWorkspace(isFixed ? { emptyDir: {} } : claimOf("fast-ssd"), when(!isFixed, { timeouts: { pipeline: "70s" } })),
  summed: (isFixed) =>
    taskRun(
      { steps: ["fetch", "build", "test"].map((name) => ({ ...step(name, "true"), ...memory("300Gi") })) },
      when(isFixed, memory("64Mi")),
    ),
  "room-timeout": (isFixed) => taskRun(FINE, isFixed ? {} : { timeout: "70s", ...memory("900Gi") }),
  "optional-timeout": (isFixed) =>
    pipelineRun({
      tasks: [
        task("scan", only("sleep 600"), { onError: "continue", timeout: "3s" }),
        task("test", only(`exit ${isFixed ? 0 : 3}`), { runAfter: ["scan"] }),
      ],
    }),
};

const says = (verdict: string, causeClass: string, ...why: Parameters<typeof cause>) => ({
  ...{ verdict, trouble: true },
  cause: { ...cause(...why), class: causeClass, fix: expect.any(String) },
});
const failed = (causeClass: string, ...why: Parameters<typeof cause>) => says("failed", causeClass, ...why);
const invalid = (summary: string, field: string) => {
  const expected = failed("definition", "InvalidDefinition", summary);
  return { ...expected, cause: { ...expected.cause, details: [], fix: expect.stringContaining(field) }, history: [] };
};

/** What `explain` says of each sample. */
export const EXPECTED: Record<string, object> = {
  "big-result": failed("definition", "ResultTooLarge", "4096"),
  "cut-result": says("succeeded", "definition", "ResultTooLarge", "2048"),
  "result-type": failed("step", "ResultInvalid", '"tags" is declared as array'),
  "result-keys": failed("step", "ResultInvalid", 'lacks the key "digest"'),
  "result-unwritten": failed("step", "ResultMissing", '"digest", so task "publish" could not start'),
  "result-undeclared": invalid('declares no result "digest"', "results"),
  "skipped-finally": says("succeeded", "step", "ResultMissing", '"publish" never ran'),
  "skipped-after-ignored": failed("step", "ResultMissing", '"build" failed before'),
  "skipped-by-choice": { verdict: "succeeded", trouble: false, notes: [cause("ResultMissing")] },
  "pipeline-result": failed("step", "ResultMissing", 'result "image" has no value'),
  "no-interpreter": failed("definition", "CommandNotRun", "has no /bin/bash"),
  "no-env-interpreter": failed("definition", "CommandNotRun", "has no /usr/bin/env"),
  "no-command": failed("definition", "CommandNotRun", '"make"'),
  "no-command-path": failed("definition", "CommandNotRun", '"/app/run"'),
  "not-executable": failed("definition", "CommandNotRun", "may not execute"),
  "no-entrypoint": failed("infrastructure", "RunFailed", "entrypoint from test.invalid"),
  "step-result": failed("step", "ResultMissing", 'step "a" did not write its result "n"'),
  "task-param": invalid('"url" has no value', "TaskRun's spec.params"),
  "pipeline-param": invalid('"url" has no value', "PipelineRun's spec.params"),
  "param-not-passed": invalid('"url" has no value', "in the Pipeline"),
  "param-type": invalid('"tags" is not of the type', "spec.params"),
  "param-typo": invalid("steps[0].command[2]", "params"),
  "pipeline-workspace": invalid('"src" is not bound', "PipelineRun's spec.workspaces"),
  "task-workspace": invalid('"src" is not bound', "TaskRun's spec.workspaces"),
  "workspace-not-passed": invalid('"src" is not bound', "in the Pipeline"),
  "no-task": failed("definition", "DefinitionMissing", 'Task "lnit"'),
  "no-task-alone": failed("definition", "DefinitionMissing", 'Task "lnit"'),
  "no-pipeline": failed("definition", "DefinitionMissing", 'Pipeline "chekc"'),
  "no-step-action": failed("definition", "DefinitionMissing", 'StepAction "gerte"'),
  "no-account": failed("definition", "DefinitionMissing", 'ServiceAccount "builder"'),
  cycle: invalid("circle", "runAfter"),
  "run-after": invalid('"biuld"', "runAfter"),
  "run-specs": invalid('"biuld"', "pipelineTaskName"),
  "no-storage-class": says("stuck", "definition", "ClaimUnbound", '"fast-ssd" does not exist'),
  "no-claim": says("stuck", "definition", "ClaimMissing", '"cache"'),
  "claim-timeout": { ...failed("definition", "ClaimUnbound", '"fast-ssd"'), notes: [cause("TimedOut")] },
  summed: says("stuck", "resources", "Unschedulable", "memory", "= 900Gi"),
  "room-timeout": failed("resources", "Unschedulable", "memory"),
  "optional-timeout": { ...failed("step", "ContainerFailed", "exited 3"), history: [{ name: "scan" }] },
};

/** What the fixed samples refer to. */
export const DEFINITIONS = [
  { kind: "Task", metadata: { name: "lint" }, spec: FINE },
  { kind: "Pipeline", metadata: { name: "check" }, spec: { tasks: [task("a", FINE)] } },
  {
    apiVersion: "tekton.dev/v1beta1",
    kind: "StepAction",
    metadata: { name: "greet" },
    spec: { image: images.busybox, command: ["true"] },
  },
];
