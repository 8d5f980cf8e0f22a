import { cause } from "../../../harness/explainer.ts";
import { images } from "../../../harness/workloads/images.ts";
import { oneStep, shell } from "../workflows.ts";
import { fails, inSteps, runs, type Sample, varying } from "./sample.ts";

const OK = runs("true");
const TAKES_DAY = runs("true", { inputs: { parameters: [{ name: "day" }] } });
const say = { name: "say", ...OK };
const dag = (tasks: object[], ...templates: object[]) => ({
  entrypoint: "main",
  templates: [{ name: "main", dag: { tasks } }, say, ...templates],
});

const invalid = (summary: string) => ({ ...fails("InvalidDefinition", "definition", summary), history: [], notes: [] });
const missing = (summary: string) => ({ ...invalid(summary), ...fails("DefinitionMissing", "definition", summary) });
const omits = (failed: string) => ({
  verdict: "succeeded",
  trouble: true,
  cause: cause("StepsOmitted", `"publish" never ran, because "${failed}"`),
  history: [],
});

function publishes(part: number) {
  const suffix = { name: "suffix", valueFrom: { expression: `split('plain', '-')[${part}]` } };
  const pick = {
    name: "pick",
    steps: [[{ name: "idle", template: "say" }]],
    outputs: { parameters: [suffix] },
  };
  return dag(
    [
      { name: "pick", template: "pick" },
      { name: "publish", depends: "pick", template: "say" },
    ],
    pick,
  );
}

export const definitionSamples: Record<string, Sample> = {
  "lookup-refused": {
    spec: inSteps({ container: { image: "STORE/team/report:1", args: ["--daily"] } }),
    says: invalid("the registry refused Argo's controller"),
  },
  "no-template": {
    ...varying("wrok", "work", (template) => inSteps(OK, { template })),
    says: invalid('no template is named "wrok"'),
  },
  "no-workflow-template": {
    spec: { workflowTemplateRef: { name: "nightly" } },
    says: missing('"nightly" does not exist'),
  },
  "no-template-ref": {
    spec: inSteps(OK, { template: undefined, templateRef: { name: "library", template: "build" } }),
    says: missing('"build" of "library"'),
  },
  "no-argument": {
    ...varying([], [{ name: "day", value: "1" }], (parameters) => inSteps(TAKES_DAY, { arguments: { parameters } })),
    says: invalid('the input "day"'),
  },
  "no-value": {
    spec: inSteps(OK, {}, { arguments: { parameters: [{ name: "day" }] } }),
    says: invalid('parameter "day" has no value'),
  },
  "unknown-variable": {
    spec: inSteps(runs("echo {{inputs.parameters.dya}}")),
    says: invalid("{{inputs.parameters.dya}}"),
  },
  "bad-when": {
    ...varying("a b == c", "'a b' == c", (when) => inSteps(OK, { when })),
    says: { ...invalid('the condition "a b == c"'), steps: [{ name: "work" }] },
  },
  "bad-when-in-dag": {
    spec: dag([{ name: "deploy", template: "say", when: "feature/x-1 == main" }]),
    says: invalid('the condition "feature/x-1 == main"'),
  },
  "bad-list": { ...varying("eu,us", '["eu"]', (withParam) => inSteps(OK, { withParam })), says: invalid("withParam") },
  "bad-list-in-dag": { spec: dag([{ name: "each", template: "say", withParam: "eu,us" }]), says: invalid("withParam") },
  "no-volume": {
    spec: inSteps({ container: shell("true", { volumeMounts: [{ name: "cache", mountPath: "/cache" }] }) }),
    says: invalid('volume "cache"'),
  },
  "no-config-map": {
    spec: inSteps(
      runs("true", {
        inputs: { parameters: [{ name: "day", valueFrom: { configMapKeyRef: { name: "settings", key: "day" } } }] },
      }),
    ),
    says: missing('ConfigMap "settings"'),
  },
  "no-semaphore": {
    spec: inSteps(OK, {}, { synchronization: { semaphores: [{ configMapKeyRef: { name: "limits", key: "db" } }] } }),
    says: missing('"limits"'),
  },
  "no-repository-ref": {
    spec: inSteps(OK, {}, { artifactRepositoryRef: { configMap: "repositories", key: "team" } }),
    says: missing('ConfigMap "repositories"'),
  },
  "bad-patch": {
    spec: oneStep({ ...OK, podSpecPatch: '{"containers":[{"name":"main","resources":{"limits":{"memory":"2GB"}}}]}' }),
    says: invalid("podSpecPatch"),
  },
  "no-account": { spec: inSteps(OK, {}, { serviceAccountName: "absent" }), says: missing('service account "absent"') },
  "bad-pod": {
    spec: inSteps({
      container: {
        image: images.busybox,
        command: ["true"],
        resources: { requests: { cpu: "2" }, limits: { cpu: "1" } },
      },
    }),
    says: invalid("resources.requests"),
  },
  circle: {
    spec: dag([
      { name: "a", template: "say", depends: "b" },
      { name: "b", template: "say", depends: "a" },
    ]),
    says: invalid("in a circle"),
  },
  endless: { spec: inSteps(OK, { template: "main" }), says: invalid("100 levels") },
  "artifact-of-skipped": {
    spec: dag(
      [
        { name: "make", template: "make", when: "false" },
        {
          name: "use",
          template: "use",
          depends: "make",
          arguments: { artifacts: [{ name: "in", from: "{{tasks.make.outputs.artifacts.out}}" }] },
        },
      ],
      { name: "make", ...runs("true", { outputs: { artifacts: [{ name: "out", path: "/tmp" }] } }) },
      { name: "use", ...runs("true", { inputs: { artifacts: [{ name: "in", path: "/tmp/in" }] } }) },
    ),
    says: invalid("{{tasks.make.outputs.artifacts.out}}"),
  },
  "never-published": { ...varying(3, 0, publishes), curedFrom: "3.6.0", says: omits("pick") },
  "failure-handled": {
    spec: dag(
      [
        { name: "try", template: "fail" },
        { name: "keep", template: "say", depends: "try" },
        { name: "fallback", template: "say", depends: "try.Failed" },
        { name: "publish", template: "say", depends: "keep.Succeeded || fallback.Succeeded" },
      ],
      { name: "fail", ...runs("exit 3") },
    ),
    says: { verdict: "succeeded", trouble: false },
  },
  "masked-by-clean-up": {
    spec: dag(
      [
        { name: "build", template: "fail" },
        { name: "publish", template: "say", depends: "build" },
        { name: "tidy", template: "say", depends: "publish || publish.Failed || publish.Omitted" },
      ],
      { name: "fail", ...runs("exit 3") },
    ),
    says: omits("build"),
  },
  "exit-handler-fails": {
    spec: { ...dag([{ name: "a", template: "say" }], { name: "bye", ...runs("exit 7") }), onExit: "bye" },
    says: fails("ContainerFailed", "step", "exited 7"),
  },
};
