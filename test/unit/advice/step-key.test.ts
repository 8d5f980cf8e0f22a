import { expect, test } from "bun:test";
import { KINDS, snapshotOf } from "../../../agent/engines/catalog.ts";
import { readStepNames } from "../../../agent/model/step-key.ts";
import { Templates } from "../../../agent/runs/templates.ts";
import { podUsage } from "./runs.ts";

const GROUPS = { Job: "batch/v1", Workflow: "argoproj.io/v1alpha1", TaskRun: "tekton.dev/v1" };
const ARGO = "workflows.argoproj.io/";
const annotated = (name) => ({ annotations: { "stepwarden/template": name } });
const object = (kind, name, metadata = {}, spec = {}) => ({
  kind,
  metadata: { namespace: "ci", name, ...metadata },
  spec,
});
const ownedBy = (kind, name) => ({
  ownerReferences: [{ apiVersion: GROUPS[kind], kind, name, uid: name, controller: true }],
});
const generated = (kind, name, ...rest) => object(kind, name, { generateName: name.slice(0, -5), ...rest[0] }, rest[1]);
const podOf = (kind, run, metadata = {}, container = {}, spec = {}) =>
  snapshotOf({
    metadata: { namespace: "ci", name: "p", uid: "p", ...ownedBy(kind, run), ...metadata },
    spec: {
      containers: [{ name: "main", env: [{ name: "ARGO_TEMPLATE", value: '{"name":"train"}' }], ...container }],
      ...spec,
    },
  });

function identify(pods, objects = []) {
  const templates = new Templates(pods);
  for (const each of objects)
    templates.add(
      KINDS.find(({ name }) => name === each.kind),
      each,
    );
  return pods.map((pod) => templates.identify(pod));
}
const keysOf = (pods, objects) => identify(pods, objects).map(({ key }) => `${key.template}/${key.step}`);
const jobs = (...names) => names.map((name) => podOf("Job", name));

const reference = { workflowTemplateRef: { name: "sales-etl" } };
const nightly = object("CronWorkflow", "nightly", {}, { workflowSpec: reference });
const WORKFLOWS = [
  generated("Workflow", "nightly-x7k2p", ownedBy("CronWorkflow", "nightly"), reference),
  object("Workflow", "nightly-1", { labels: { [`${ARGO}cron-workflow`]: "nightly" } }, reference),
  object("Workflow", "nightly-1798855200", ownedBy("CronWorkflow", "nightly"), reference),
  generated("Workflow", "sales-etl-9qz4b", { labels: { [`${ARGO}workflow-template`]: "sales-etl" } }),
];

test.each([
  ["exist", [nightly, ...WORKFLOWS]],
  ["exist, and their CronWorkflow cannot be read", WORKFLOWS],
  ["have been deleted", [nightly]],
])("one WorkflowTemplate is one step, found by either name, when its Workflows %s", (_, objects) => {
  const found = identify(
    WORKFLOWS.map(({ metadata }) => podOf("Workflow", metadata.name)),
    objects,
  );
  expect(found.map(({ key }) => key)).toEqual(Array(4).fill({ namespace: "ci", template: "sales-etl", step: "train" }));
  expect(found.flatMap(({ aliases }) => aliases)).toContain("nightly");
});

test("a series of Prometheus, which names no run, joins its schedule's template", () => {
  expect(keysOf([{ namespace: "ci", names: { template: "nightly", step: "train" } }], [nightly])).toEqual([
    "sales-etl/train",
  ]);
});

test.each([
  ["both exist", ["backup-pgsql", "backup-mssql"]],
  ["one is deleted", ["backup-pgsql"]],
  ["both are deleted", []],
])("two Jobs whose names only look generated stay apart when %s", (_, names) => {
  expect(
    keysOf(
      jobs("backup-pgsql", "backup-mssql"),
      names.map((name) => object("Job", name)),
    ),
  ).toEqual(["backup-pgsql/backup-pgsql", "backup-mssql/backup-mssql"]);
});

test.each([
  ["generateName", ["load-xkzbp", "load-qwrtz"], [generated("Job", "load-xkzbp"), generated("Job", "load-qwrtz")]],
  ["a generateName with no dash", ["loadx7k2p"], [generated("Job", "loadx7k2p")]],
  ["the generateName of one that is left", ["load-xkzbp", "load-qwrtz"], [generated("Job", "load-xkzbp")]],
  ["their names, once they are deleted", ["load-x7k2p", "load-qwrtz"], []],
  ["their CronJob", ["load-29980920", "by-hand"], [object("Job", "by-hand", ownedBy("CronJob", "load"))]],
  [
    "their annotation",
    ["a", "b-x7k2p"],
    [object("Job", "a", annotated("load")), generated("Job", "b-x7k2p", annotated("load"))],
  ],
  [
    "their CronJob's annotation",
    ["c-29980920"],
    [object("CronJob", "c", annotated("load")), object("Job", "c-29980920", ownedBy("CronJob", "c"))],
  ],
])("Jobs are one step by %s", (_, names, objects) => {
  expect(keysOf(jobs(...names), objects)).toEqual(names.map(() => "load/load"));
});

test("a pod's own annotation comes first, and needs no owner to be read", () => {
  const pods = [podOf("Job", "a", annotated("load")), podOf("Workflow", "train-x7k2p", annotated("ml"))];
  expect(pods.map(({ names }) => names.template)).toEqual(["load", "ml"]);
  expect(keysOf(pods, [object("Job", "a", annotated("other"))])).toEqual(["load/load", "ml/train"]);
});

test("Tekton's labels are taken as they are, unless they only repeat the run's name", () => {
  const labelled = (pipeline, run) =>
    podOf("TaskRun", "t", {
      labels: { "tekton.dev/pipeline": pipeline, "tekton.dev/pipelineRun": run, "tekton.dev/pipelineTask": "dump" },
    });
  const pods = [labelled("backup-pgsql", "r"), labelled("etl-x7k2p", "etl-x7k2p")];
  expect(keysOf(pods, [generated("PipelineRun", "etl-x7k2p")])).toEqual(["backup-pgsql/dump", "etl/dump"]);
});

test("the template that 0.1.0 guessed is corrected, and one that it read from a label is kept", () => {
  const stored = (template) => {
    const usage = podUsage({}, { template, step: template, owner: { kind: "Job", name: "backup-pgsql" } });
    return { namespace: "ci", names: readStepNames(usage), owner: usage.owner };
  };
  expect(keysOf([stored("backup"), stored("flow")], [object("Job", "backup-pgsql")])).toEqual([
    "backup-pgsql/backup-pgsql",
    "flow/flow",
  ]);
});

const mounting = (name) => [
  { volumeMounts: [{ name, mountPath: "/m" }] },
  { volumes: [{ name, emptyDir: { medium: "Memory" } }] },
];
const field = (resource, containerName) => ({ resourceFieldRef: { resource, containerName } });

test.each([
  ["a JVM's option", [{ env: [{ name: "OPTS", value: "-XX:MaxRAMPercentage=25" }] }], ["heap"]],
  ["a JVM's variable from a Secret", [{ env: [{ name: "JAVA_TOOL_OPTIONS", valueFrom: {} }] }], ["heap"]],
  ["a JVM in a script", [{ command: ["sh", "-c", "cd /app && java -jar a.jar"] }], ["heap"]],
  ["Node's image", [{ image: "docker.io/library/node:22" }], ["heap"]],
  ["a memory volume", mounting("shm"), ["memory-volume"]],
  [
    "one that only an init container mounts",
    [{}, { ...mounting("shm")[1], initContainers: [{ name: "i", ...mounting("shm")[0] }] }],
    ["memory-volume"],
  ],
  ["one that a later container mounts", [{}, mounting("shm")[1]], ["memory-volume"]],
  ["the downward API", [{ env: [{ name: "N", valueFrom: field("limits.cpu") }] }], ["limits.cpu"]],
  [
    "its volume",
    [{}, { volumes: [{ projected: { sources: [{ downwardAPI: { items: [field("limits.memory", "main")] } }] } }] }],
    ["limits.memory"],
  ],
  ["another container's field", [{ env: [{ name: "N", valueFrom: field("limits.cpu", "other") }] }], undefined],
  ["Tekton's own memory volume", mounting("tekton-creds-init-home-0"), undefined],
  ["a plain program", [{ image: "python:3", command: ["python3", "nodes.py"] }], undefined],
])("what depends on a container's sizes: %s", (_, parts, ties) => {
  expect(podOf("TaskRun", "t", {}, ...parts).containers.at(-1).ties).toEqual(ties);
});
