import { SECOND } from "../../base/clock.ts";
import { parseDuration } from "../../base/units.ts";
import type { ContainerDefinition, Definition, StepDefinition } from "../../model/definition.ts";
import { Graph } from "./graph.ts";
import { type Nodes, specOf, type Template, templateOf, type Workflow, type WorkflowNode } from "./workflow.ts";

interface PodTemplate extends Omit<Template, "script" | "containerSet"> {
  container?: ContainerDefinition;
  script?: ContainerDefinition & { source?: string };
  containerSet?: { containers?: ContainerDefinition[] };
  initContainers?: ContainerDefinition[];
  sidecars?: ContainerDefinition[];
  activeDeadlineSeconds?: number | string;
  timeout?: string;
}

/** A Workflow keeps its templates as they were written, with no value put in. */
export function readDefinition(workflow: Workflow, nodes: Nodes = {}): Definition {
  const graph = new Graph(workflow, nodes);
  const defaults = workflow.status?.storedWorkflowTemplateSpec?.arguments?.parameters ?? [];
  const readStep = (node: WorkflowNode): StepDefinition[] => {
    const template = findTemplate(workflow, node) as PodTemplate | undefined;
    if (!template) return [];
    const { container, script, resource, containerSet, initContainers = [], sidecars = [] } = template;
    const main =
      container ??
      (script && { ...script, script: script.source }) ??
      (resource && { script: JSON.stringify(resource) });
    const work = main ? [{ ...main, name: "main" }] : (containerSet?.containers ?? []);
    const timeoutSeconds = (parseDuration(template.timeout ?? "") ?? Infinity) / SECOND;
    const deadlineSeconds = Math.min(Number(template.activeDeadlineSeconds) || Infinity, timeoutSeconds);
    const containers = [...initContainers, ...work, ...sidecars];
    return [{ name: graph.nameOf(node), deadlineSeconds, parameters: node.inputs?.parameters ?? [], containers }];
  };
  return {
    parameters: [...defaults, ...(workflow.spec?.arguments?.parameters ?? [])],
    deadlineSeconds: specOf(workflow).activeDeadlineSeconds,
    steps: Object.values(nodes).flatMap((node) => (node.type === "Pod" ? readStep(node) : [])),
  };
}

/** Several WorkflowTemplates may each have a template of one name. */
function findTemplate(workflow: Workflow, node: WorkflowNode): Template | undefined {
  const { templateRef, templateScope, templateName } = node;
  const key = templateRef
    ? `${templateRef.clusterScope ? "cluster" : "namespaced"}/${templateRef.name}/${templateRef.template}`
    : `${templateScope}/${templateName}`;
  return workflow.status?.storedTemplates?.[key] ?? templateOf(workflow, node);
}
