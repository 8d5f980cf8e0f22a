import { clean } from "../../base/text.ts";
import type { Finding } from "../../model/finding.ts";
import { stepsOmitted } from "./causes/commands.ts";
import { type Nodes, type Task, templateOf, type Workflow, type WorkflowNode } from "./workflow.ts";

/** One term of `depends`, such as `build`, `build.Failed` or `!build.Succeeded`. */
const TERM = /(!?)\s{0,40}([a-zA-Z0-9][-a-zA-Z0-9]*)(?:\.([A-Za-z]+))?/g;

interface Need {
  task: string;
  /** Absent for a result that is neither, such as `Skipped`. */
  wants?: "success" | "failure";
}

/**
 * The tasks of a Workflow that succeeded which never ran because one before them failed, where no task is there to
 * handle that failure. A task that runs after any result, as a clean-up does, handles none.
 */
export function findOmissions(
  workflow: Workflow,
  nodes: Nodes,
): { culprits: WorkflowNode[]; cause: Finding } | undefined {
  const byName = new Map(Object.values(nodes).map((node) => [node.name, node]));
  const found = Object.values(nodes)
    .filter(({ type, phase }) => type === "DAG" && phase === "Succeeded")
    .flatMap((dag) =>
      omissionsIn(templateOf(workflow, dag)?.dag?.tasks ?? [], (task) => byName.get(`${dag.name}.${task}`)),
    );
  if (found.length === 0) return undefined;
  const names = (all: string[]): string[] => [...new Set(all.map((name) => clean(name)))];
  const cause = stepsOmitted(names(found.flatMap(({ omitted }) => omitted)), names(found.map(({ name }) => name)));
  return { culprits: found.map(({ node }) => node), cause };
}

function omissionsIn(
  tasks: Task[],
  nodeOf: (task: string) => WorkflowNode | undefined,
): { name: string; node: WorkflowNode; omitted: string[] }[] {
  const edges = tasks.flatMap((task) => needsOf(task).map((need) => ({ ...need, next: task.name ?? "" })));
  const after = Map.groupBy(edges, ({ task }) => task);
  const followers = (task: string, wants: Need["wants"]): string[] =>
    (after.get(task) ?? []).filter((edge) => edge.wants === wants).map(({ next }) => next);
  const isOmitted = (task: string): boolean => nodeOf(task)?.phase === "Omitted";
  return tasks.flatMap(({ name = "", continueOn }) => {
    const node = nodeOf(name);
    if (!node || continueOn || (node.phase !== "Failed" && node.phase !== "Error")) return [];
    const onSuccess = followers(name, "success");
    if (followers(name, "failure").some((next) => !onSuccess.includes(next) && nodeOf(next)?.phase === "Succeeded"))
      return [];
    const omitted = new Set(onSuccess.filter(isOmitted));
    for (const task of omitted) for (const next of followers(task, "success").filter(isOmitted)) omitted.add(next);
    return omitted.size > 0 ? { name, node, omitted: [...omitted] } : [];
  });
}

function needsOf({ depends = "", dependencies = [] }: Task): Need[] {
  return [...[depends, ...dependencies].join(" ").matchAll(TERM)].map(([, not, task = "", result = "Succeeded"]) => {
    const isGood = result.endsWith("Succeeded");
    const isKnown = isGood || /Failed|Errored/.test(result);
    return { task, wants: isKnown ? (isGood === !not ? "success" : "failure") : undefined };
  });
}
