import { MINUTE, SECOND } from "../../base/clock.ts";
import { clean } from "../../base/text.ts";
import { msOf } from "../../base/time.ts";
import { formatDuration } from "../../base/units.ts";
import type { Finding } from "../../model/finding.ts";
import type { Run, RunContext } from "../../model/run.ts";
import { editedMs } from "../../model/spec-writers.ts";
import {
  awaitsDeadExecutor,
  deadlineIgnored,
  nothingFollowed,
  stopping,
  stoppingAfterHandler,
  stopUnheard,
  stopWhileInLine,
  stopWhileSuspended,
  unknownStrategy,
} from "./causes/commands.ts";
import { Graph } from "./graph.ts";
import { waitsForOthers } from "./locks.ts";
import { isActive, type Nodes, specOf, WORK, type Workflow, type WorkflowNode } from "./workflow.ts";

/** The controller looks at a Workflow 10 s after a change, and a busy one within a minute or so. */
const REACTION_MS = MINUTE;
const BUSY_REACTION_MS = 2 * MINUTE;
const RESTARTS: Record<string, string> = { Resume: "resume", Retry: "retry" };

/** What has come of a stop, a resume, a retry or a deadline, in a Workflow that has not ended. */
export function readCommands(
  workflow: Workflow,
  nodes: Nodes,
  { pods, nowMs }: RunContext<Workflow>,
): Pick<Run, "cause" | "changedMs" | "stall"> & { notes: Finding[] } {
  const { shutdown, activeDeadlineSeconds = Infinity } = specOf(workflow);
  const changedMs = editedMs(workflow, "workflow-controller");
  const allowedMs = activeDeadlineSeconds * SECOND;
  const isOverdue = nowMs > (msOf(workflow.status?.startedAt) ?? nowMs) + allowedMs + REACTION_MS;
  const [handlers, work] = activeWork(workflow, nodes, !!shutdown || isOverdue);
  const waitedMs = nowMs - (changedMs ?? msOf(workflow.metadata?.creationTimestamp) ?? nowMs);
  const ignored = shutdown
    ? whyNotStopped(workflow, shutdown === "Stop" ? work : [...work, ...handlers], waitedMs)
    : undefined;
  const underWay =
    shutdown === "Stop" && handlers.length > 0 ? stoppingAfterHandler() : stopping(clean(shutdown ?? ""));
  const command = RESTARTS[workflow.metadata?.labels?.["workflows.argoproj.io/action"] ?? ""];
  const isUnanswered =
    command &&
    Object.values(nodes).every(
      ({ type = "", startedAt }) => !WORK.includes(type) || (msOf(startedAt) ?? 0) < (changedMs ?? 0),
    );
  const last = pods.reduce((latest, pod) => (latest && latest.changedMs > pod.changedMs ? latest : pod), pods[0]);
  const hasDeadExecutor = last?.snapshot.containers.some(
    ({ role, reason }) => role === "helper" && reason === "OOMKilled",
  );
  return {
    changedMs,
    cause: ignored && { ...ignored, sinceMs: changedMs },
    notes: [
      ...(shutdown && !ignored ? [underWay] : []),
      ...(isOverdue && work.length > 0 ? [deadlineIgnored(formatDuration(allowedMs))] : []),
    ],
    stall: isUnanswered
      ? { cause: nothingFollowed(command), afterMs: BUSY_REACTION_MS }
      : hasDeadExecutor
        ? { cause: awaitsDeadExecutor(), afterMs: REACTION_MS }
        : undefined,
  };
}

function whyNotStopped(workflow: Workflow, remaining: WorkflowNode[], waitedMs: number): Finding | undefined {
  const { shutdown = "", suspend } = specOf(workflow);
  if (shutdown !== "Stop" && shutdown !== "Terminate") return unknownStrategy(clean(shutdown));
  if (waitedMs < REACTION_MS) return undefined;
  if (suspend) return stopWhileSuspended(shutdown);
  const isPending = (workflow.status?.phase ?? "Pending") === "Pending";
  if (
    waitsForOthers(workflow) &&
    remaining.every(({ synchronizationStatus }) => synchronizationStatus?.waiting) &&
    !(isPending && shutdown === "Terminate")
  )
    return stopWhileInLine(shutdown, isPending);
  return waitedMs >= BUSY_REACTION_MS && (isPending || remaining.length > 0) ? stopUnheard(shutdown) : undefined;
}

/** The steps under way: those of exit handlers and hooks, which outlast a stop and a deadline, and the rest. */
function activeWork(
  workflow: Workflow,
  nodes: Nodes,
  isNeeded: boolean,
): [handlers: WorkflowNode[], work: WorkflowNode[]] {
  if (!isNeeded) return [[], []];
  const graph = new Graph(workflow, nodes);
  const isHandler = (node: WorkflowNode): boolean =>
    node.name.includes(".onExit") || graph.lineageOf(node).some(({ nodeFlag }) => nodeFlag?.hooked);
  const active = Object.values(nodes).filter((node) => isActive(node) && WORK.includes(node.type ?? ""));
  return [active.filter(isHandler), active.filter((node) => !isHandler(node))];
}
