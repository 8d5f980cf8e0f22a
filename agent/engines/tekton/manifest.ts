import { clean } from "../../base/text.ts";
import {
  type DeclaredContainer,
  type DeclaredStep,
  type Field,
  type FindManifest,
  findPodTemplate,
  type ManifestKind,
  readMetadata,
} from "../../model/manifest.ts";
import { findOrigin } from "../../model/step-key.ts";
import { PIPELINE_RUN, TASK_RUN } from "./kinds.ts";
import { TASK_RUNS } from "./resources.ts";

const group = "tekton.dev";
const LONGEST_CONTAINER_NAME = 63;
/** Where a run may set resources in place of its task's, in v1 and in v1beta1. */
const OVERRIDES = ["computeResources", "stepSpecs", "sidecarSpecs", "stepOverrides", "sidecarOverrides"];

export const tektonManifests: ManifestKind[] = [
  { group, name: "Task", listSteps: listTaskSteps },
  { group, name: "ClusterTask", isClusterScoped: true, listSteps: listTaskSteps },
  {
    ...{ group, name: TASK_RUN.name, listSteps: listTaskSteps },
    callers: { ...TASK_RUNS, labelSelector: `!${PIPELINE_RUN.podLabel}` },
  },
  { group, name: "Pipeline", callers: { ...TASK_RUNS, plural: "pipelines" }, listSteps: listPipelineSteps },
  { group, name: PIPELINE_RUN.name, callers: PIPELINE_RUN.resource, listSteps: listPipelineSteps },
];

/** A task's or a pipeline's spec, wherever it is. */
interface Resolved {
  spec?: Field;
  metadata?: Field;
  /** Absent for one that is embedded. */
  name?: string;
  reference?: string;
}

function listTaskSteps(manifest: Field, namespace: string, find: FindManifest): DeclaredStep[] {
  const isRun = manifest.at("kind").text === TASK_RUN.name;
  const task = isRun ? resolve(manifest.at("spec"), "Task", namespace, find) : describe(manifest);
  const template = nameTemplate(manifest, task);
  const overrides = isRun ? manifest.at("spec") : undefined;
  return [{ key: { namespace, template, step: template }, ...declareTask(task, overrides), isOptional: true }];
}

function listPipelineSteps(manifest: Field, namespace: string, find: FindManifest): DeclaredStep[] {
  const isRun = manifest.at("kind").text === PIPELINE_RUN.name;
  const pipeline = isRun ? resolve(manifest.at("spec"), "Pipeline", namespace, find) : describe(manifest);
  const { spec, reference } = pipeline;
  const template = nameTemplate(manifest, pipeline);
  if (!spec) return [{ key: { namespace, template, step: "" }, containers: [], reference, isOptional: true }];

  return [...spec.at("tasks").items, ...spec.at("finally").items].map((call) => {
    const name = call.at("name").text;
    const task = resolve(call, "Task", namespace, find);
    const overrides = manifest.at("spec", "taskRunSpecs").named(name, "pipelineTaskName");
    // Tekton copies all of these to the pod.
    const annotated = findPodTemplate(
      overrides?.at("metadata"),
      manifest.at("metadata"),
      pipeline.metadata,
      task.metadata,
    );
    return {
      key: { namespace, template: annotated ?? template, step: clean(name ?? "") },
      ...declareTask({ ...task, reference: task.reference ?? reference }, overrides),
      isOptional: !task.reference,
    };
  });
}

function describe(manifest: Field): Resolved {
  return { spec: manifest.at("spec"), metadata: manifest.at("metadata"), name: manifest.at("metadata", "name").text };
}

function nameTemplate(manifest: Field, { metadata, name }: Resolved): string {
  return findOrigin({ metadata: readMetadata(manifest.at("metadata"), metadata), reference: name }).template;
}

/** Of the resolvers, only `cluster` names an object. What the others fetch may be any version of any file. */
function resolve(holder: Field, kind: "Task" | "Pipeline", namespace: string, find: FindManifest): Resolved {
  const [embedded, ref] = [holder.at(`${kind.toLowerCase()}Spec`), holder.at(`${kind.toLowerCase()}Ref`)];
  if (embedded.exists) return { spec: embedded, metadata: embedded.at("metadata") };
  const resolver = ref.at("resolver").text ?? (ref.at("bundle").exists ? "bundles" : undefined);
  const param = (name: string): string | undefined => ref.at("params").named(name)?.at("value").text;
  const name = ref.at("name").text ?? param("name");
  if (resolver && resolver !== "cluster") return { name, reference: `what the ${resolver} resolver fetches` };
  // Without an API version, Tekton takes any other kind for a Task.
  const given = ref.at("kind").text;
  const ownKind = given && (given === "ClusterTask" || ref.at("apiVersion").exists) ? given : kind;
  const target = find(ownKind, (resolver && param("namespace")) || namespace, name);
  return { ...(target && describe(target)), name, reference: `${ownKind} ${name}` };
}

function declareTask(
  { spec, reference }: Resolved,
  overrides: Field | undefined,
): Omit<DeclaredStep, "key" | "isOptional"> {
  if (!spec) return { containers: [], reference };
  const field = spec.root.at("apiVersion").text?.endsWith("/v1") ? "computeResources" : "resources";
  const list = (kind: "step" | "sidecar", defaults?: Field): DeclaredContainer[] =>
    spec.at(`${kind}s`).items.map((container, index) => ({
      name: `${kind}-${container.at("name").text ?? `unnamed-${index}`}`.slice(0, LONGEST_CONTAINER_NAME),
      resources: container.at(field),
      defaults,
    }));
  const override = OVERRIDES.find((name) => Object.keys(overrides?.at(name).value ?? {}).length > 0);
  return {
    definition: spec,
    containers: [...list("step", spec.at("stepTemplate", field)), ...list("sidecar")],
    reference,
    obstacle: override && `a run's ${override} sets its resources`,
    callers: spec.root.at("kind").text?.endsWith("Task") ? "any-name" : undefined,
  };
}
