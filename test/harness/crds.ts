import { type Api, ignoring, type Json } from "./api.ts";
import { eventually } from "./wait.ts";

const text = { type: "string" };
const anything = { type: "object", "x-kubernetes-preserve-unknown-fields": true };

function definition(kind: string, group: string, version: string, properties: object, subresources?: object): Json {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", properties } };
  return {
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, schema, subresources }],
    },
  };
}

const definitions = {
  Workflow: definition("Workflow", "argoproj.io", "v1alpha1", { spec: anything, status: anything }),
  WorkflowTaskResult: definition("WorkflowTaskResult", "argoproj.io", "v1alpha1", {
    phase: text,
    message: text,
    progress: text,
    outputs: anything,
  }),
  TaskRun: definition("TaskRun", "tekton.dev", "v1", { spec: anything, status: anything }, { status: {} }),
};

export type CrdKind = keyof typeof definitions;
export const crdKinds = Object.keys(definitions) as CrdKind[];

export async function installCrd(api: Api, kind: CrdKind): Promise<void> {
  await api.create(definitions[kind]).catch(ignoring(409));
  await eventually(() => api.list(kind), { what: `${kind} to be served` });
}

export async function removeCrd(api: Api, kind: CrdKind): Promise<void> {
  await api.delete(definitions[kind]);
  await api.waitGone(definitions[kind]);
  await eventually(async () => !(await api.list(kind).catch(ignoring(404))), { what: `${kind} to be withdrawn` });
}
