import { extractScript, nightlyCase, trainScript } from "../nightly.ts";
import { shell } from "./workflows.ts";

const parameter = (name: string) => `{{workflow.parameters.${name}}}`;

export const nightly = nightlyCase({
  apiVersion: "argoproj.io/v1alpha1",
  kind: "Workflow",
  viewable: { apiGroups: ["argoproj.io"], resources: ["workflows", "cronworkflows", "workflowtaskresults"] },
  define({ api }, image) {
    const tasks = [
      { name: "extract", template: "extract" },
      { name: "train", template: "train", depends: "extract" },
    ];
    const env = [{ name: "PASSWORD", value: parameter("password") }];
    const templates = [
      { name: "main", dag: { tasks } },
      {
        name: "extract",
        retryStrategy: { limit: "1" },
        container: shell(extractScript(parameter("batch"), "{{retries}}")),
      },
      {
        name: "train",
        container: shell(trainScript(parameter("rows"), "{{workflow.name}}"), {
          image,
          imagePullPolicy: "Always",
          env,
        }),
      },
    ];
    const spec = { entrypoint: "main", podGC: { strategy: "OnPodCompletion" }, templates };
    return api.create({
      apiVersion: "argoproj.io/v1alpha1",
      kind: "WorkflowTemplate",
      metadata: { name: "nightly" },
      spec,
    });
  },
  start: ({ api }, name, parameters) =>
    api.create({
      ...{ kind: "Workflow", metadata: { name } },
      spec: { workflowTemplateRef: { name: "nightly" }, arguments: { parameters } },
    }),
});
