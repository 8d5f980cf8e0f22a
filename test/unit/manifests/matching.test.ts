import { describe, expect, test } from "bun:test";
import { stepKeyId } from "../../../agent/model/step-key.ts";
import { GI, MI } from "../advice/runs.ts";
import { ADVISED, argo, batch, KILLED, measure, plan, ROOMY, tekton, toYaml } from "./plans.ts";

const load = (resources = ROOMY, more = {}) => ({ name: "load", container: { image: "etl", resources }, ...more });
const library = (template = load(), spec = {}) => argo("WorkflowTemplate", "etl", { templates: [template], ...spec });
const calling = (name, ref = {}) =>
  argo("WorkflowTemplate", name, {
    entrypoint: "main",
    templates: [{ name: "main", steps: [[{ name: "a", templateRef: { name: "etl", template: "load", ...ref } }]] }],
  });
const pod = (resources = ROOMY, metadata) => ({ metadata, spec: { containers: [{ name: "main", resources }] } });
const named = (template) => ({ annotations: { "stepwarden/template": template } });
const resourcesOf = (result) => result.read().spec.templates[0].container.resources;
const etl = measure("etl/load");
const hungry = [{ peakBytes: GI, peakWithCacheBytes: GI }];

const task = (spec = {}) => ({ steps: [{ name: "make", computeResources: ROOMY }], ...spec });
const ofTask = (name, containers = [{ name: "step-make" }], fields) =>
  measure(name, containers, { kind: "TaskRun", ...fields });
const pipeline = (name, call = { taskRef: { name: "build" } }) =>
  tekton("Pipeline", name, { tasks: [{ name: "compile", ...call }] });

describe("a step is found under the key that its runs have, and a second run changes nothing", () => {
  const templates = [load()];
  const { name, ...inline } = load();
  const inlined = { templates: [{ name: "main", dag: { tasks: [{ name: "fetch", inline }] } }] };
  const set = { name: "load", containerSet: { containers: [{ name: "a", resources: ROOMY }] } };
  const beta = { ...tekton("Task", "build", { steps: [{ resources: ROOMY }] }), apiVersion: "tekton.dev/v1beta1" };
  const viaCluster = {
    resolver: "cluster",
    params: [
      { name: "name", value: "build" },
      { name: "namespace", value: "ci" },
    ],
  };
  const cron = (metadata, ofJob, ofPod) =>
    batch("CronJob", metadata, { jobTemplate: { metadata: ofJob, spec: { template: pod(ROOMY, ofPod) } } });
  test.each([
    ["WorkflowTemplate", [library()], etl],
    ["generateName", [argo("Workflow", { generateName: "etl-" }, { templates })], etl],
    ["CronWorkflow", [argo("CronWorkflow", "etl", { workflowSpec: { templates } })], etl],
    ["script", [library({ name: "load", script: { name: "other", resources: ROOMY } })], etl],
    ["containerSet", [library(set)], measure("etl/load", [{ name: "a" }])],
    ["inline", [argo("Workflow", "etl", inlined)], measure("etl/fetch")],
    ["podMetadata", [library(load(), { podMetadata: named("sales") })], measure("sales/load")],
    ["workflowMetadata", [library(load(), { workflowMetadata: named("sales") })], measure("sales/load")],
    [
      "a renamed schedule",
      [
        library(),
        argo(
          "CronWorkflow",
          { name: "n", ...named("sales") },
          { workflowSpec: { workflowTemplateRef: { name: "etl" } } },
        ),
      ],
      measure("sales/load"),
    ],
    ["templateRef", [library(), calling("daily")], measure("daily/load")],
    ["Task", [tekton("Task", "build", task())], ofTask("build")],
    ["v1beta1, with an unnamed step", [beta], ofTask("build", [{ name: "step-unnamed-0" }])],
    ["taskRef", [tekton("Task", "build", task()), pipeline("ship")], ofTask("ship/compile")],
    [
      "the cluster resolver",
      [tekton("Task", "build", task()), pipeline("ship", { taskRef: viaCluster })],
      ofTask("ship/compile"),
    ],
    ["taskSpec", [pipeline("ship", { taskSpec: task() })], ofTask("ship/compile")],
    [
      "finally",
      [
        tekton(
          "PipelineRun",
          { generateName: "ship-" },
          { pipelineSpec: { finally: [{ name: "end", taskSpec: task() }] } },
        ),
      ],
      ofTask("ship/end"),
    ],
    ["TaskRun", [tekton("TaskRun", "once", { taskSpec: task() })], ofTask("once")],
    ["Job", [batch("Job", "backup-20300101", { template: pod() })], measure("backup")],
    ["CronJob", [cron("backup")], measure("backup")],
    ["a CronJob's Job", [cron("backup", named("db"))], measure("db")],
    ["a CronJob's pod", [cron("backup", named("job"), named("db"))], measure("db")],
    ["List", [{ apiVersion: "v1", kind: "List", items: [{ kind: "Secret" }, library()] }], etl],
  ])("%s", (_, files, rows) => {
    const first = plan(files, [rows]);
    expect([first.changes.map(({ to }) => to), first.said]).toEqual([["240Mi", "1100m"], []]);
    expect(plan(first.texts, [rows])).toMatchObject({ changes: [], said: [] });
    const others = rows.map((row) => ({ ...row, template: "another" }));
    expect(plan(files, [others]).changes).toEqual([]);
  });
});

describe("nothing is lowered", () => {
  const id = stepKeyId(etl[0]);
  test.each([
    ["on four runs", [measure("etl/load", [{}], { runs: 4 })], {}, "etl/load has 4 good runs of the 5"],
    ["on one run that fanned out", [etl], { usage: { goodRuns: new Map([[id, 1]]) } }, "has 1 good run of"],
    ["on pods that only Prometheus has counted", [etl], { usage: { goodRuns: new Map() } }, "may all be of one run"],
    [
      "while a pod runs",
      [etl],
      { usage: { withoutFigures: new Map([[id, { unfinishedPods: 1 }]]) } },
      "1 unfinished pod",
    ],
    ["for a caller in the cluster that has not run", [etl], { objects: [calling("daily")] }, "daily/load runs it too"],
    [
      "for a caller with few runs",
      [etl, measure("daily/load", [{}], { runs: 2 })],
      { objects: [calling("daily")] },
      "daily/load has 2 good",
    ],
    ["for a deleted run that looks like a caller", [etl, measure("gone/load", hungry)], {}, "gone/load may run it too"],
  ])("%s", (_, rows, options, reason) => {
    for (const tightLimits of [false, true]) {
      const result = plan([library()], rows, { ...options, usage: { ...options.usage, tightLimits } });
      expect(result).toMatchObject({ changes: [], said: [expect.stringContaining(reason)] });
    }
  });

  test("but a stranger that fits, or has other sizes or another name, is no hindrance", () => {
    const other = [{ ...hungry[0], requests: { memoryBytes: 3 * GI } }];
    const rows = [etl, measure("a/load"), measure("b/load", other), measure("c/train", hungry)];
    expect(resourcesOf(plan([library()], rows))).toEqual(ADVISED);
  });

  test("but one OOM kill raises the limit", () => {
    const result = plan([library()], [measure("etl/load", [KILLED], { runs: 1, succeeded: false })]);
    expect(resourcesOf(result)).toMatchObject({ requests: { cpu: 2 }, limits: { memory: "8Gi" } });
  });

  test("in a template of the whole cluster, unless every namespace was read", () => {
    const files = [{ ...library(), kind: "ClusterWorkflowTemplate" }];
    expect(plan(files, [etl]).said).toEqual([expect.stringContaining("other namespaces may run it")]);
    const objects = [{ ...calling("daily", { clusterScope: true }), metadata: { name: "daily", namespace: "ml" } }];
    const rows = [etl, measure("daily/load", hungry, { namespace: "ml" })];
    const all = plan(files, rows, { objects, isEverywhere: true, namespaces: ["ci", "ml"] });
    expect(resourcesOf(all).requests.memory).toBe("1.25Gi");
  });
});

test("a shared template fits the largest of its callers, in the files or in the cluster", () => {
  const rows = [etl, measure("daily/load", hungry)];
  for (const result of [
    plan([library(), calling("daily")], rows),
    plan([library()], rows, { objects: [calling("daily"), library()] }),
  ])
    expect([resourcesOf(result).requests.memory, result.said]).toEqual(["1.25Gi", []]);
});

test("a shared Task carries the sum for whichever step is largest in any pipeline", () => {
  const steps = ["a", "b"].map((name) => ({ name, computeResources: ROOMY }));
  const [a, b] = [{ name: "step-a" }, { name: "step-b" }];
  const rows = [
    ofTask("one/compile", [{ ...a, peakBytes: 500 * MI }, b]),
    ofTask("two/compile", [a, { ...b, ...hungry[0] }]),
  ];
  const result = plan([tekton("Task", "build", { steps })], rows, { objects: [pipeline("one"), pipeline("two")] });
  expect(result.read().spec.steps.map((step) => step.computeResources.requests.memory)).toEqual(["32Mi", "1.25Gi"]);
});

test("what is inherited is overridden in the step, and stays for the others", () => {
  const templateDefaults = { container: { resources: ROOMY } };
  const { spec } = plan([library({ name: "load", container: { image: "etl" } }, { templateDefaults })], [etl]).read();
  expect(spec).toEqual({ templateDefaults, templates: [load({ requests: ADVISED.requests })] });
  const stepTemplate = { computeResources: ROOMY };
  expect(
    plan([tekton("Task", "build", { stepTemplate, steps: [{ name: "make" }] })], [ofTask("build")]).read().spec,
  ).toEqual({
    stepTemplate,
    steps: [{ name: "make", computeResources: { requests: ADVISED.requests } }],
  });
});

test("a Guaranteed pod stays so, whether it states its requests or not", () => {
  const sizes = { memoryBytes: 4 * GI, cpuCores: 2 };
  const rows = measure("etl/load", [{ ...KILLED, requests: sizes, limits: sizes }], { succeeded: false });
  const [before, after] = ["4Gi", "8Gi"].map((memory) => ({ memory, cpu: 2 }));
  expect(resourcesOf(plan([library(load({ limits: before }))], [rows]))).toEqual({ limits: after });
  expect(resourcesOf(plan([library(load({ requests: before, limits: before }))], [rows]))).toEqual({
    requests: after,
    limits: after,
  });
});

test("a LimitRange explains sizes that the file does not state, and a new limit does not drag the request along", () => {
  const ranges = [{ default: { memory: "4Gi" }, defaultRequest: { memory: "2Gi", cpu: "2" } }];
  const files = [library({ name: "load", container: { image: "etl" } })];
  expect(resourcesOf(plan(files, [etl], { ranges }))).toEqual({ requests: ADVISED.requests });
  const exact = measure("etl/load", [{ peakBytes: 1700 * MI, hitLimitBytes: 4 * GI, peakCores: 2, burstCores: 2 }]);
  expect(resourcesOf(plan(files, [exact], { ranges }))).toEqual({
    requests: { memory: "2Gi" },
    limits: { memory: "8Gi" },
  });
});

test("a request is not raised above a limit that a caller hands down", () => {
  const files = [library(load({ requests: { memory: "128Mi", cpu: 2 } }))];
  const rows = [measure("etl/load", [{ requests: { memoryBytes: 128 * MI, cpuCores: 2 }, limits: {} }])];
  const under = (memory) => {
    const caller = calling("daily");
    caller.spec.templateDefaults = { container: { resources: { limits: { memory } } } };
    return plan(files, rows, { objects: [caller] });
  };
  expect(under("200Mi")).toMatchObject({ changes: [], said: [expect.stringContaining("more than its limit")] });
  expect(under("1Gi").changes).toMatchObject([{ to: "240Mi" }]);
});

test("the disk's advice is applied too", () => {
  const rows = measure("etl/load", [{}], { pod: { diskPeakBytes: 5 * GI }, node: { diskBytes: 100 * GI } });
  expect(resourcesOf(plan([library()], [rows])).requests["ephemeral-storage"]).toBe("6Gi");
});

describe("what is not certain is left and named", () => {
  const patched = (podSpecPatch) => [library(load(ROOMY, { podSpecPatch }))];
  const withMemory = (memory) => [library(load({ ...ROOMY, requests: { ...ROOMY.requests, memory } }))];
  const run = (override) =>
    tekton("PipelineRun", "r", {
      pipelineRef: { name: "ship" },
      taskRunSpecs: [{ pipelineTaskName: "compile", ...override }],
    });
  const ship = pipeline("ship", { taskSpec: task() });
  const two = [{ name: "step-make" }, { name: "step-test" }];
  test.each([
    ["a patch of resources", patched('{"containers":[{"name":"main","resources":{}}]}'), [etl], "podSpecPatch"],
    ["a patch that is a parameter", patched("{{inputs.parameters.patch}}"), [etl], "podSpecPatch"],
    [
      "the workflow's patch",
      [library(load(), { podSpecPatch: "containers: {{workflow.parameters.all}}" })],
      [etl],
      "podSpecPatch",
    ],
    ["a parameter", withMemory("{{inputs.parameters.memory}}"), [etl], "memory request is a parameter"],
    ["another value", withMemory("3Gi"), [etl], "memory request is 3Gi here, but its latest run had 2Gi"],
    ["a removed limit", [library(load({ requests: ROOMY.requests }))], [etl], "memory limit is not set here"],
    ["a Helm template", [`${toYaml(library())}{{- if .Values.more }}\n{{- end }}\n`], [etl], "such as Helm's"],
    [
      "a Helm template that parses",
      [toYaml(library()).replace("image: etl", "image: {{ include 1 }}")],
      [etl],
      "such as Helm's",
    ],
    ["broken YAML", [`${toYaml(library())}\t- [`], [etl], "not valid YAML"],
    [
      "another namespace",
      [{ ...library(), metadata: { name: "etl", namespace: "ml" } }],
      [etl],
      "it is in namespace ml",
    ],
    ["two of one name", [library(), library()], [etl], "has the same kind and name"],
    [
      "two of one key",
      [library(), argo("Workflow", { generateName: "etl-" }, { templates: [load()] })],
      [etl],
      "cannot be told from",
    ],
    ["a template in no file", [calling("daily")], [measure("daily/load")], "WorkflowTemplate etl, which is not among"],
    ["a Task in git", [pipeline("ship", { taskRef: { resolver: "git" } })], [ofTask("ship/compile")], "git resolver"],
    [
      "a task's computeResources",
      [ship, run({ computeResources: ROOMY })],
      [ofTask("ship/compile")],
      "a run's computeResources",
    ],
    ["stepSpecs", [ship, run({ stepSpecs: [{ name: "make" }] })], [ofTask("ship/compile")], "a run's stepSpecs"],
    ["a step that has gone from its task", [ship], [ofTask("ship/compile", two)], "no container step-test"],
  ])("%s", (_, files, rows, reason) => {
    const { changes, said } = plan(files, rows);
    expect(changes).toEqual([]);
    expect(said[0]).toContain(reason);
  });

  test.each([
    ["a patch of something else", patched('{"priorityClassName": "{{inputs.parameters.class}}"}')],
    ["a patch of the executor", patched("containers:\n- name: wait\n  resources: {}")],
    ["another spelling", withMemory("2048Mi")],
    [
      "a Go template in a script",
      [library(load(ROOMY, { script2: "kubectl get po -o go-template='\n{{range .items}}{{end}}'" }))],
    ],
  ])("but not %s", (_, files) => {
    expect(plan(files, [etl])).toMatchObject({ changes: { length: 2 }, said: [] });
  });

  test("a container that a webhook adds is named, and the others are changed", () => {
    const result = plan([batch("Job", "backup", { template: pod() })], [measure("backup", [{}, { name: "proxy" }])]);
    expect(result).toMatchObject({
      changes: { length: 2 },
      said: ["backup (proxy) left: the file does not hold that container"],
    });
  });
});

describe("anchors", () => {
  const sizes = "{requests: {memory: 2Gi, cpu: 2}, limits: {memory: 4Gi}}";
  const both = (first, second) =>
    `apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nmetadata: {name: etl}\nspec:\n  templates:\n  - {name: load, container: ${first}}\n  - {name: save, container: ${second}}\n`;
  test.each([
    [`{resources: &r ${sizes}}`, "{resources: *r}", []],
    [`&r {resources: ${sizes}}`, "{<<: *r}", []],
    [`&r {resources: ${sizes}}`, `{resources: ${sizes}, <<: *r}`, []],
    [`{resources: ${sizes.replace("2Gi", "&r 2Gi")}}`, `{resources: ${sizes.replace("2Gi", "*r")}}`, []],
    [`{resources: &unused ${sizes}}`, `{resources: ${sizes}}`, ["etl/load", "etl/save"]],
    [`&r {image: a, resources: ${sizes}}`, `{<<: [*r], resources: ${sizes}}`, ["etl/load", "etl/save"]],
    [
      `{resources: ${sizes.replace("4Gi", "&r 4Gi")}}`,
      `{resources: ${sizes.replace("4Gi", "*r")}}`,
      ["etl/load", "etl/save"],
    ],
  ])("%s and %s", (first, second, changed) => {
    const { changes, said } = plan([both(first, second)], [etl, measure("etl/save")]);
    expect([...new Set(changes.map(({ step }) => step))]).toEqual(changed);
    expect(said).toEqual(changed.length > 0 ? [] : Array(2).fill(expect.stringContaining('the anchor "r"')));
  });
});

test("a manifest of any shape is read without a fault", () => {
  const odd = [null, 1, "a", [null, [1]], { name: {} }];
  const specs = odd.flatMap((value) => [
    value,
    ...["templates", "hooks", "tasks", "steps", "template", "workflowTemplateRef", "podSpecPatch"].map((key) => ({
      [key]: value,
    })),
    { templates: [{ name: "load", container: value, dag: value, steps: value }] },
  ]);
  for (const spec of specs) {
    const files = [
      argo("Workflow", "etl", spec),
      tekton("Pipeline", "p", spec),
      tekton("Task", "t", spec),
      batch("Job", "j", spec),
    ];
    expect(plan(files, [etl]).changes).toEqual([]);
  }
});
