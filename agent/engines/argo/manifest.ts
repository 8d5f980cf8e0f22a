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
import { maySetResources } from "./pod-spec-patch.ts";
import { WORKFLOWS } from "./resources.ts";
import { findWorkflowTemplate } from "./template-ref.ts";

const TEMPLATE = "WorkflowTemplate";
const CLUSTER_TEMPLATE = "ClusterWorkflowTemplate";

export const argoManifests: ManifestKind[] = ["Workflow", "CronWorkflow", TEMPLATE, CLUSTER_TEMPLATE].map((name) => ({
  group: "argoproj.io",
  name,
  ...(name === CLUSTER_TEMPLATE && { isClusterScoped: true }),
  callers: { ...WORKFLOWS, plural: `${name.toLowerCase()}s` },
  listSteps,
}));

/** A template, or the name of one that was not found. */
interface Reached {
  name: string;
  template?: Field;
  reference?: string;
}

function listSteps(manifest: Field, namespace: string, find: FindManifest): DeclaredStep[] {
  const own = findSpec(manifest);
  const resolve = (ref: Field): { target?: Field; reference: string } => {
    const [kind, name] = [ref.at("clusterScope").value === true ? CLUSTER_TEMPLATE : TEMPLATE, ref.at("name").text];
    return { target: find(kind, namespace, name), reference: `${kind} ${name}` };
  };
  const ref = own.at("workflowTemplateRef");
  const { target: base, reference } = ref.exists ? resolve(ref) : { target: manifest, reference: undefined };
  const inherited = base ? findSpec(base) : own;
  const setting = (name: string): Field => (own.at(name).exists ? own : inherited).at(name);
  const origin = nameTemplate(manifest, setting("workflowMetadata"));
  if (!base) return [{ key: { namespace, template: origin, step: "" }, containers: [], reference, isOptional: true }];

  const defaults = setting("templateDefaults");
  const isLibrary = isShared(manifest) && !setting("entrypoint").exists;
  const reached = reachTemplates(inherited, setting("hooks"), resolve);
  return reached.flatMap(({ name, template, reference: called = reference }): DeclaredStep[] => {
    const containers = template ? listContainers(template, defaults) : [];
    if (template && containers.length === 0) return [];
    const annotated = findPodTemplate(template?.at("metadata"), defaults.at("metadata"), setting("podMetadata"));
    const names = containers.map((container) => container.name);
    const patches = [setting("podSpecPatch"), template?.at("podSpecPatch"), defaults.at("podSpecPatch")];
    return [
      {
        key: { namespace, template: annotated ?? origin, step: clean(name, 63) },
        ...{ definition: template, containers, reference: called },
        obstacle: patches.some((patch) => maySetResources(patch, names))
          ? "a podSpecPatch may set its resources"
          : undefined,
        isOptional: isLibrary || template?.root === base,
        callers: template && isShared(template.root) ? "same-name" : undefined,
      },
    ];
  });
}

function isShared(manifest: Field): boolean {
  return [TEMPLATE, CLUSTER_TEMPLATE].includes(manifest.at("kind").text ?? "");
}

function findSpec(manifest: Field): Field {
  return manifest.at("kind").text === "CronWorkflow" ? manifest.at("spec", "workflowSpec") : manifest.at("spec");
}

/** A WorkflowTemplate's own annotations do not reach its runs. */
function nameTemplate(manifest: Field, workflowMetadata: Field): string {
  const metadata = manifest.at("metadata");
  const ofRuns = findPodTemplate(manifest.at("spec", "workflowMetadata"), workflowMetadata);
  if (isShared(manifest)) return ofRuns ?? clean(metadata.at("name").text ?? "");
  const labelled = findWorkflowTemplate(manifest.value as object);
  const reference = typeof labelled === "string" ? labelled : undefined;
  return ofRuns ?? findOrigin({ metadata: readMetadata(metadata), reference }).template;
}

/** All of a spec's own templates, since any can be made the entrypoint, and those that they call. */
function reachTemplates(
  spec: Field,
  hooks: Field,
  resolve: (ref: Field) => { target?: Field; reference: string },
): Reached[] {
  const reached: Reached[] = [];
  const seen = new Set<unknown>();
  const listHooks = (map: Field): Field[] => Object.keys(map.value ?? {}).map((name) => map.at(name));
  const visit = (name: string, template: Field | undefined, reference?: string): void => {
    if (template && seen.has(template.value)) return;
    seen.add(template?.value);
    reached.push({ name, template, reference });
    if (!template) return;
    const steps = template.at("steps").items.flatMap((group) => group.items);
    for (const call of [...steps, ...template.at("dag", "tasks").items])
      for (const each of [call, ...listHooks(call.at("hooks"))]) follow(each, reference);
  };
  const follow = (call: Field, within?: string): void => {
    const [inline, ref] = [call.at("inline"), call.at("templateRef")];
    const { target, reference } = ref.exists ? resolve(ref) : { target: call.root, reference: within };
    const name = (ref.exists ? ref : call).at("template").text;
    const lookUp = (holder: Field | undefined, wanted: string): Field | undefined =>
      holder && findSpec(holder).at("templates").named(wanted);
    if (inline.exists) visit(inline.at("name").text ?? call.at("name").text ?? "", inline, within);
    else if (name && (ref.exists || lookUp(target, name))) visit(name, lookUp(target, name), reference);
    const onExit = call.at("onExit").text;
    if (onExit && lookUp(call.root, onExit)) visit(onExit, lookUp(call.root, onExit), within);
  };
  for (const template of spec.at("templates").items) visit(template.at("name").text ?? "", template);
  for (const hook of listHooks(hooks)) follow(hook);
  return reached;
}

/** Argo names the container of a `container` or `script` template `main`, whatever the template calls it. */
function listContainers(template: Field, defaults: Field): DeclaredContainer[] {
  const main = ["container", "script"].filter((type) => template.at(type).exists);
  const members = template.at("containerSet").exists ? [["containerSet", "containers"]] : [];
  const makesPod = main.length + members.length > 0 || template.at("resource").exists;
  const named = (makesPod ? [...members, ["initContainers"], ["sidecars"]] : []).flatMap((list) =>
    template.at(...list).items.map((container) => {
      const name = container.at("name").text ?? "";
      return {
        name,
        resources: container.at("resources"),
        defaults: defaults
          .at(...list)
          .named(name)
          ?.at("resources"),
      };
    }),
  );
  const toMain = (type: string): DeclaredContainer => ({
    name: "main",
    resources: template.at(type, "resources"),
    defaults: defaults.at(type, "resources"),
  });
  return [...main.map(toMain), ...named];
}
