import { SECOND } from "../../base/clock.ts";
import { parseDuration } from "../../base/units.ts";
import type { ContainerDefinition, Definition, StepDefinition } from "../../model/definition.ts";
import { Graph } from "./graph.ts";
import { listPatchedContainers } from "./pod-spec-patch.ts";
import { type Nodes, specOf, type Template, templateOf, type Workflow, type WorkflowNode } from "./workflow.ts";

interface PodTemplate extends Omit<Template, "script" | "containerSet"> {
  container?: ContainerDefinition;
  script?: ContainerDefinition & { source?: string };
  containerSet?: { containers?: ContainerDefinition[] };
  initContainers?: ContainerDefinition[];
  sidecars?: ContainerDefinition[];
  activeDeadlineSeconds?: number | string;
  timeout?: string;
  podSpecPatch?: string;
}

/** A Workflow keeps its templates as they were written, with no value put in. */
export function readDefinition(workflow: Workflow, nodes: Nodes = {}): Definition {
  const graph = new Graph(workflow, nodes);
  const defaults = workflow.status?.storedWorkflowTemplateSpec?.arguments?.parameters ?? [];
  const spec: { templateDefaults?: unknown; podSpecPatch?: string } = specOf(workflow);
  const inherited = (spec.templateDefaults ?? {}) as PodTemplate;
  const patches = new Map<string | undefined, ContainerDefinition[]>();
  const readPatch = (text: string | undefined): ContainerDefinition[] =>
    patches.getOrInsertComputed(text, listPatchedContainers);
  const readStep = (node: WorkflowNode): StepDefinition[] => {
    const template = findTemplate(workflow, node) as PodTemplate | undefined;
    if (!template) return [];
    const { container, script, resource, containerSet, initContainers = [], sidecars = [] } = template;
    const main =
      (container && layOver(inherited.container, container)) ??
      (script && { ...layOver(inherited.script, script), script: script.source }) ??
      (resource && { script: JSON.stringify(resource) });
    const work = main ? [{ ...main, name: "main" }] : (containerSet?.containers ?? []);
    const timeoutSeconds = (parseDuration(template.timeout ?? "") ?? Infinity) / SECOND;
    const deadlineSeconds = Math.min(Number(template.activeDeadlineSeconds) || Infinity, timeoutSeconds);
    const patched = [spec.podSpecPatch, template.podSpecPatch ?? inherited.podSpecPatch].flatMap(readPatch);
    const containers = [...initContainers, ...work, ...sidecars].map((own) =>
      patched.filter(({ name }) => name === own.name).reduce(layOver, own),
    );
    return [{ name: graph.nameOf(node), deadlineSeconds, parameters: node.inputs?.parameters ?? [], containers }];
  };
  return {
    parameters: [...defaults, ...(workflow.spec?.arguments?.parameters ?? [])],
    deadlineSeconds: specOf(workflow).activeDeadlineSeconds,
    steps: Object.values(nodes).flatMap((node) => (node.type === "Pod" ? readStep(node) : [])),
  };
}

/** Variables are merged by name, and of several with one name the last wins. */
function layOver(under: ContainerDefinition | undefined, over: ContainerDefinition): ContainerDefinition {
  const { command = under?.command, args = under?.args, env = [] } = over;
  return { ...under, ...over, command, args, env: [...(under?.env ?? []), ...env] };
}

/** Several WorkflowTemplates may each have a template of one name. */
function findTemplate(workflow: Workflow, node: WorkflowNode): Template | undefined {
  const { templateRef, templateScope, templateName } = node;
  const key = templateRef
    ? `${templateRef.clusterScope ? "cluster" : "namespaced"}/${templateRef.name}/${templateRef.template}`
    : `${templateScope}/${templateName}`;
  return workflow.status?.storedTemplates?.[key] ?? templateOf(workflow, node);
}
