import { ARGO_PROGRESS_ANNOTATION } from "../../../proto/names.ts";
import { msOf } from "../../base/time.ts";
import { quote } from "../../model/causes/cause.ts";
import { containerNotCreated, imageNotPulled } from "../../model/causes/pod.ts";
import { retryBackoff } from "../../model/causes/run.ts";
import type { Finding } from "../../model/finding.ts";
import { parseUnits } from "../../model/progress/units.ts";
import type { RunContext, RunPod, Step } from "../../model/run.ts";
import { readRefusal } from "../refusal.ts";
import { referToAgent } from "./agent-pod.ts";
import { awaitsResume, paused } from "./causes/run.ts";
import { nameEnd } from "./course.ts";
import { exitOf, readFailure, readLongWait } from "./failures.ts";
import { Graph } from "./graph.ts";
import { lockCause } from "./locks.ts";
import { EXECUTOR_COPY, PREFIX } from "./pod.ts";
import { referToResource } from "./resource-template.ts";
import {
  isActive,
  type Nodes,
  templateNameOf,
  templateOf,
  WORK,
  type Workflow,
  type WorkflowNode,
} from "./workflow.ts";

const PHASES: Record<string, Step["phase"]> = {
  Pending: "pending",
  Running: "running",
  Succeeded: "succeeded",
  Failed: "failed",
  Error: "failed",
};
/** What a group says when it merely passes on a failure from within. */
export const RELAYED =
  /^child '|^No more retries|^Max duration|^Stopped with|^retry exceeded|^template has failed|^retryStrategy|^step group /;
/** What a step that reports no progress has. */
const NO_PROGRESS = "0/1";

/** `culprits` are the nodes whose failure nothing has made up for, whatever Argo makes of it. */
export function stepsOf(
  workflow: Workflow,
  nodes: Nodes,
  context: RunContext<Workflow>,
  culprits: WorkflowNode[],
): Step[] {
  const { pods, peers, nowMs } = context;
  const graph = new Graph(workflow, nodes);
  const podsByNode = new Map(pods.map((pod) => [pod.snapshot.argo?.nodeId, pod]));
  const waitOf = (node: WorkflowNode): Finding | undefined => {
    const lock = node.synchronizationStatus?.waiting;
    if (lock) return lockCause(lock, workflow, peers, node.message);
    if (node.type === "Suspend") return suspension(workflow, node);
    if (node.type === "Retry") return node.message?.startsWith("Backoff for") ? backoff(graph, node) : undefined;
    return podsByNode.has(node.id) ? undefined : (readRefusal(node.message) ?? startFailureOf(node));
  };
  return Object.values(nodes).flatMap((node): Step[] => {
    const phase = PHASES[node.phase ?? "Pending"];
    const wait = isActive(node) ? waitOf(node) : undefined;
    if (!phase || !(WORK.includes(node.type ?? "") || wait || hasOwnError(graph, node))) return [];
    const pod = podsByNode.get(node.id);
    const attempt = graph.attemptOf(node);
    const isAgents = node.type === "HTTP" || node.type === "Plugin";
    const step: Step = {
      name: graph.nameOf(node),
      id: nameEnd(node),
      // The agent says nothing of a request until it has ended.
      phase: wait ? "pending" : isAgents && isActive(node) ? "running" : phase,
      attempt: attempt && attempt.count > 1 ? attempt.number : undefined,
      podName: node.type === "Pod" ? (pod?.snapshot.name ?? podNameOf(workflow, node)) : undefined,
      startedMs: msOf(node.startedAt),
      endedMs: msOf(node.finishedAt),
      cause: phase === "failed" ? readFailure(workflow, node, pod) : wait,
      message: quote(node.message)[0],
      ...progressOf(node, pod),
      isDaemon: node.daemoned,
      engineFiles: EXECUTOR_COPY,
      reference:
        wait || phase === "succeeded"
          ? undefined
          : (isAgents ? referToAgent : referToResource)(workflow, node, nowMs, pod),
    };
    if (phase !== "failed") return [step];
    const isCulprit = graph
      .lineageOf(node)
      .some((each) => culprits.some(({ name }) => each.name === name || each.name.startsWith(`${name}(`)));
    const excuse = graph.isRetried(node) ? "retried" : !isCulprit && graph.isTolerated(node) ? "tolerated" : undefined;
    return [{ ...step, exit: exitOf(node), heldBy: readLongWait(workflow, node, pod), excuse }];
  });
}

/** `etl[0].load(1)` is the second attempt at `load`. An item of a loop has a colon, as in `load(1:eu)`. */
export function stepNameOf({ annotations, snapshot }: RunPod): string {
  const name = annotations[`${PREFIX}node-name`]?.replace(/\(\d+\)/g, "") ?? snapshot.name;
  return name.replace(snapshot.owner?.name ?? "", "").replace(/^(\[\d+\])?\./, "") || name;
}

/** A template that cannot be resolved or expanded fails a node that has no pod. The nodes around it repeat its message. */
function hasOwnError(graph: Graph, node: WorkflowNode): boolean {
  const { type, phase, message, children } = node;
  if (PHASES[phase ?? ""] !== "failed" || !message || (phase !== "Error" && children)) return false;
  const isRepeated = graph.childrenOf(node).some((child) => child.message && message.endsWith(child.message));
  return !(
    type === "Container" ||
    (type === "Retry" && children) ||
    RELAYED.test(message) ||
    (isRepeated && type !== "Skipped")
  );
}

/** Argo copies a waiting container's reason, which is all there is to go by where the pod may not be read. */
function startFailureOf({ message = "" }: WorkflowNode): Finding | undefined {
  const known = { details: quote(message), isStuck: true };
  if (/^(ImagePullBackOff|ErrImage\w+|InvalidImageName)\b/.test(message)) return { ...imageNotPulled(), ...known };
  return message.startsWith("CreateContainerConfigError") ? { ...containerNotCreated(), ...known } : undefined;
}

function suspension(workflow: Workflow, node: WorkflowNode): Finding {
  const duration = templateOf(workflow, node)?.suspend?.duration;
  return duration ? paused(duration) : awaitsResume();
}

function backoff(graph: Graph, retry: WorkflowNode): Finding | undefined {
  const attempts = graph.childrenOf(retry);
  if (attempts.some(isActive)) return undefined;
  return { ...retryBackoff(), sinceMs: msOf(attempts.at(-1)?.finishedAt), details: quote(retry.message) };
}

/** For a pod that is gone or not yet made. A node's id ends in the same hash as its pod's name. */
function podNameOf({ metadata }: Workflow, node: WorkflowNode): string {
  const name = metadata?.name ?? "";
  if (node.id === name || metadata?.annotations?.[`${PREFIX}pod-name-format`] === "v1") return node.id;
  return [name, templateNameOf(node)].filter(Boolean).join("-") + node.id.slice(name.length);
}

/** Where the agent may not write task results, the pod's annotation is ahead. Otherwise it is the initial value. */
function progressOf(node: WorkflowNode, pod: RunPod | undefined): Pick<Step, "progress" | "units"> | undefined {
  return [node.progress, pod?.annotations[ARGO_PROGRESS_ANNOTATION]]
    .map((progress) => ({ progress, units: parseUnits(progress) }))
    .filter(({ progress, units }) => units && progress !== NO_PROGRESS)
    .sort((a, b) => (b.units?.done ?? 0) - (a.units?.done ?? 0))[0];
}
