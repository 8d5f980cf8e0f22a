import { SECOND } from "../../base/clock.ts";
import { clean } from "../../base/text.ts";
import { msOf } from "../../base/time.ts";
import { parseDuration } from "../../base/units.ts";
import { type Course, findSlotWaits, type Period, period, SLACK_MS, type Stage } from "../../model/course.ts";
import type { RunContext, RunPod } from "../../model/run.ts";
import { editedMs } from "../../model/spec-writers.ts";
import { explainDelays } from "./delays.ts";
import { Graph } from "./graph.ts";
import {
  isActive,
  type Nodes,
  type Synchronization,
  specOf,
  type Template,
  templateNameOf,
  templateOf,
  WORK,
  type Workflow,
  type WorkflowNode,
} from "./workflow.ts";

/** Argo tries to create a pod again after this time, so a shorter wait for one had no refusal in it. */
const REQUEUE_MS = 10 * SECOND;
/** The types of node that a template's `parallelism` counts. */
const COUNTED = ["Pod", "DAG", "Steps"];
const MOST_TITLE_PARTS = 3;
const ITEM = /\(\d+:.*/s;

const FIXES: Course["fixes"] = {
  controller:
    "Argo looks at a Workflow every 10 s. Join short steps into one, or into a containerSet, or lower DEFAULT_REQUEUE_TIME on its controller.",
  upload: "Save fewer or smaller artifacts, and set archive.none for those that are compressed already.",
};

/** A node that groups others has two stages: its start, under its own ID, and its end. */
export function nameEnd({ id, type = "" }: WorkflowNode): string {
  return WORK.includes(type) ? id : `${id}/end`;
}

export function readCourse(workflow: Workflow, nodes: Nodes, context: RunContext<Workflow>): Course {
  const graph = new Graph(workflow, nodes);
  const all = Object.values(nodes);
  const pods = new Map(context.pods.map((pod) => [pod.snapshot.argo?.nodeId, pod]));
  const templates = new Map<string, Template | undefined>();
  const findTemplate = (node: WorkflowNode): Template | undefined =>
    templates.getOrInsertComputed(`${!node.templateRef} ${templateNameOf(node)}`, () => templateOf(workflow, node));
  const slotWaits = findParallelismWaits(workflow, nodes, findTemplate);
  const stages = new Map<string, Stage>();
  for (const node of all) {
    const [pod, template, names] = [pods.get(node.id), findTemplate(node), nameNode(graph, node)];
    stages.set(nameEnd(node), { needs: [node.id], ...names });
    stages.set(node.id, {
      ...{ needs: [], startedMs: msOf(node.startedAt), ...names },
      doneMs: template?.daemon ? findLastStart(pod) : undefined,
      periods: [
        ...findBackoff(workflow, graph, node, template),
        ...(slotWaits.get(node) ?? []),
        ...listOwnPeriods(graph, node, template, pod),
      ],
    });
  }
  const root = nodes[workflow.metadata?.name ?? ""];
  for (const [later, earlier] of all.flatMap((node) => listEdges(graph, nodes, node, root)))
    stages.get(later)?.needs.push(earlier);
  const lockWait = findWorkflowLockWait(workflow, root);
  const explainDelay = explainDelays(workflow, all, context.events);
  return {
    ...{ beganMs: lockWait?.fromMs, stages, fixes: FIXES },
    explainGap: (fromMs, toMs) =>
      lockWait && fromMs < lockWait.toMs
        ? [lockWait, ...explainDelay(lockWait.toMs, toMs)]
        : explainDelay(fromMs, toMs),
  };
}

type Edge = [later: string, earlier: string];

/** Argo's `children` leave out that an attempt follows the one before it, and that a hook comes between two steps. */
function listEdges(graph: Graph, nodes: Nodes, node: WorkflowNode, root: WorkflowNode | undefined): Edge[] {
  const attempt = graph.attemptOf(node);
  // A containerSet's containers are within their pod's node, and come after it too.
  const around = node.type === "Container" ? undefined : (attempt?.retry ?? nodes[node.boundaryID ?? ""]);
  const isHook = (child: WorkflowNode): boolean => !!child.nodeFlag?.hooked && !graph.attemptOf(child);
  const children = graph.childrenOf(node);
  const hooks = children.filter(isHook);
  const followers = hooks.length > 0 ? listLastNodes(graph, nodes, node).flatMap((last) => graph.childrenOf(last)) : [];
  const isExitHandler = root && node.name === `${root.name}.onExit`;
  return [
    ...children.map((child): Edge => [child.id, node.id]),
    ...hooks.flatMap((hook): Edge[] => [
      [hook.id, nameEnd(node)],
      ...followers.filter((next) => !isHook(next)).map((next): Edge => [next.id, nameEnd(hook)]),
    ]),
    ...(around ? [[nameEnd(around), nameEnd(node)] satisfies Edge] : []),
    ...(attempt?.before ? [[node.id, nameEnd(attempt.before)] satisfies Edge] : []),
    ...(isExitHandler ? [[node.id, nameEnd(root)] satisfies Edge] : []),
  ];
}

/** The nodes whose children are the steps that follow this one. */
function listLastNodes(graph: Graph, nodes: Nodes, node: WorkflowNode): WorkflowNode[] {
  const last = (node.type === "Retry" && graph.childrenOf(node).findLast((each) => graph.attemptOf(each))) || node;
  return last.outboundNodes?.flatMap((id) => nodes[id] ?? []) ?? (WORK.includes(last.type ?? "") ? [last] : []);
}

/** A nested template's steps have the same names wherever it is called, so the callers' names come first. */
function nameNode(graph: Graph, node: WorkflowNode): Pick<Stage, "task" | "title" | "fanOut"> {
  const lineage = graph
    .lineageOf(node)
    .filter((each, depth) => depth === 0 || each.boundaryID || each.nodeFlag?.hooked);
  const parts = lineage
    .slice(0, MOST_TITLE_PARTS)
    .map((each) => graph.nameOf(each))
    .reverse();
  const isItem = lineage.some((each) => ITEM.test(graph.nameOf(each)));
  return {
    task: node.name.replace(/\(\d+\)/g, ""),
    title: parts.join("/"),
    fanOut: isItem ? parts.map((part) => part.replace(ITEM, "")).join("/") : undefined,
  };
}

/** A node begins when Argo first comes to it, even if it must then wait for a lock. */
function listOwnPeriods(graph: Graph, node: WorkflowNode, template: Template | undefined, pod?: RunPod): Period[] {
  const [fromMs, endedMs] = [msOf(node.startedAt), msOf(node.finishedAt)];
  if (!fromMs) return [];
  const lock = describeLocks(template?.synchronization);
  if (node.synchronizationStatus?.waiting && isActive(node)) return [period("queue", fromMs, undefined, lock)];
  if (node.type === "Suspend") return [period("suspended", fromMs, endedMs, "a suspend step")];
  // Argo's agent says nothing of a request until it has ended, so it may be yet to start.
  if (node.type === "HTTP" || node.type === "Plugin")
    return lock || !endedMs ? [] : [period("work", fromMs, endedMs, "through Argo's agent")];
  const toMs = node.type === "Pod" ? pod?.createdMs : msOf(graph.childrenOf(node)[0]?.startedAt);
  if (!toMs) return [];
  if (lock && toMs - fromMs >= SLACK_MS) return [period("queue", fromMs, toMs, lock)];
  return node.type === "Pod" ? [period(toMs - fromMs < REQUEUE_MS ? "controller" : "unknown", fromMs, toMs)] : [];
}

function describeLocks({ mutex, mutexes = [], semaphore, semaphores = [] }: Synchronization = {}): string | undefined {
  const names = [
    ...[mutex ?? [], mutexes].flat().map(({ name }) => `mutex ${name}`),
    ...[semaphore ?? [], semaphores]
      .flat()
      .map(({ configMapKeyRef: ref, database }) => `semaphore ${ref ? `${ref.name}/${ref.key}` : database?.key}`),
  ];
  return clean(names.join(" or ")) || undefined;
}

/** A Workflow starts only once it has its lock. `argo retry` starts it anew, and is then its last editor. */
function findWorkflowLockWait(workflow: Workflow, root: WorkflowNode | undefined): Period | undefined {
  const lock = describeLocks(specOf(workflow).synchronization);
  const [createdMs, startedMs] = [msOf(workflow.metadata?.creationTimestamp), msOf(workflow.status?.startedAt)];
  if (!lock || !createdMs) return undefined;
  if (!startedMs) return workflow.status?.phase === "Pending" ? period("queue", createdMs, undefined, lock) : undefined;
  const isRetried =
    (msOf(root?.startedAt) ?? Infinity) < startedMs ||
    Math.abs((editedMs(workflow, "workflow-controller") ?? 0) - startedMs) < SLACK_MS;
  return isRetried || startedMs - createdMs < SLACK_MS ? undefined : period("queue", createdMs, startedMs, lock);
}

/** Argo makes no node for a step that parallelism holds back, so the wait follows from the times of the others. */
function findParallelismWaits(
  workflow: Workflow,
  nodes: Nodes,
  findTemplate: (node: WorkflowNode) => Template | undefined,
): Map<WorkflowNode, Period[]> {
  const counted = Object.values(nodes)
    .filter(({ type = "" }) => COUNTED.includes(type))
    .map((node) => ({ node, startedMs: msOf(node.startedAt), endedMs: msOf(node.finishedAt) }));
  const groups = [
    { members: counted.filter(({ node }) => node.type === "Pod"), limit: specOf(workflow).parallelism },
    ...[...Map.groupBy(counted, ({ node }) => nodes[node.boundaryID ?? ""])].map(([around, members]) => ({
      members,
      limit: around && findTemplate(around)?.parallelism,
    })),
  ];
  const waits = groups.flatMap(({ members, limit }) => (limit ? [...findSlotWaits(members, limit)] : []));
  return new Map(
    [...Map.groupBy(waits, ([{ node }]) => node)].map(([node, own]) => [node, own.map(([, wait]) => wait)]),
  );
}

/** Where the duration is a parameter, Argo's own delay cannot be told from it. */
function findBackoff(workflow: Workflow, graph: Graph, node: WorkflowNode, template: Template | undefined): Period[] {
  const { before, number = 0 } = graph.attemptOf(node) ?? {};
  const spec = before && specOf(workflow);
  const { backoff } = template?.retryStrategy ?? spec?.templateDefaults?.retryStrategy ?? spec?.retryStrategy ?? {};
  const fromMs = msOf(before?.finishedAt);
  if (!backoff || !fromMs) return [];
  const parse = (text = ""): number => parseDuration(/^\d+$/.test(text) ? `${text}s` : text) ?? Infinity;
  const waitMs = parse(backoff.duration) * (Number(backoff.factor) || 1) ** (number - 2);
  const dueMs = fromMs + Math.min(waitMs, parse(backoff.cap));
  return [period("backoff", fromMs, Math.min(dueMs, msOf(node.startedAt) ?? fromMs))];
}

function findLastStart(pod: RunPod | undefined): number | undefined {
  const starts = Object.values(pod?.containers ?? {}).map(({ startedMs = 0 }) => startedMs);
  return Math.max(pod?.readyMs ?? 0, ...starts) || undefined;
}
