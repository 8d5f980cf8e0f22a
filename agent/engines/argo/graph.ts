import { isActive, type Nodes, templateOf, type Workflow, type WorkflowNode } from "./workflow.ts";

/** Argo's own limit on nested templates. It also ends the walk through a graph that has a circle. */
const DEEPEST = 100;
const NEVER_RAN = ["Skipped", "Omitted"];

interface Attempt {
  retry: WorkflowNode;
  number: number;
  count: number;
  before?: WorkflowNode;
}

/** Answers what a node's place in its Workflow means for it. */
export class Graph {
  private readonly attempts = new Map<string, Attempt>();

  constructor(
    private readonly workflow: Workflow,
    private readonly nodes: Nodes,
  ) {
    for (const retry of Object.values(nodes).filter(({ type }) => type === "Retry")) {
      const tries = this.childrenOf(retry).filter(({ name }) => name.startsWith(`${retry.name}(`));
      for (const [index, { id }] of tries.entries())
        this.attempts.set(id, { retry, number: index + 1, count: tries.length, before: tries[index - 1] });
    }
  }

  attemptOf(node: WorkflowNode): Attempt | undefined {
    return this.attempts.get(node.id);
  }

  /** Without the number that Argo appends to an attempt. */
  nameOf(node: WorkflowNode): string {
    if (node.type === "StepGroup") return this.nameOfGroup(node);
    const { displayName, name, templateName } = this.attemptOf(node)?.retry ?? node;
    return (name === this.workflow.metadata?.name && (templateName || node.templateName)) || displayName || name;
  }

  /** Whether another attempt follows it, or follows a DAG that it is part of. */
  isRetried(node: WorkflowNode): boolean {
    return this.lineageOf(node).some((each) => {
      const attempt = this.attemptOf(each);
      return !!attempt && !isActive(each) && (attempt.number < attempt.count || isActive(attempt.retry));
    });
  }

  /** Whether the Workflow goes on after this node's failure. */
  isTolerated(node: WorkflowNode): boolean {
    const lineage = this.lineageOf(node);
    const isFollowed = this.childrenOf(node).some(
      (next) => next.type !== "Container" && !next.nodeFlag?.hooked && !NEVER_RAN.includes(next.phase ?? ""),
    );
    return isFollowed || lineage.some((each) => each.phase === "Succeeded" || this.continuesOn(each));
  }

  childrenOf({ children = [] }: WorkflowNode): WorkflowNode[] {
    return children.flatMap((id) => this.nodes[id] ?? []);
  }

  /** Steps that start together fail together if one's condition or arguments do, and get no nodes of their own. */
  private nameOfGroup({ boundaryID = "", displayName = "" }: WorkflowNode): string {
    const template = templateOf(this.workflow, this.nodes[boundaryID]);
    const names = template?.steps?.[Number(displayName.slice(1, -1))]?.map(({ name }) => name);
    return names?.join(" or ") || template?.name || displayName;
  }

  private continuesOn(node: WorkflowNode): boolean {
    const template = templateOf(this.workflow, this.nodes[node.boundaryID ?? ""]);
    const name = node.displayName?.replace(/\(.*/s, "");
    const task = (template?.dag?.tasks ?? template?.steps?.flat())?.find((each) => each.name === name);
    return !!task?.continueOn?.[node.phase === "Error" ? "error" : "failed"];
  }

  /** The node, and each DAG or steps template around it. */
  lineageOf(node: WorkflowNode): WorkflowNode[] {
    const lineage: WorkflowNode[] = [];
    for (let each: WorkflowNode | undefined = node; each && lineage.length < DEEPEST; ) {
      lineage.push(each);
      each = this.nodes[each.boundaryID ?? ""];
    }
    return lineage;
  }
}
