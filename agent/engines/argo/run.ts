import { SECOND } from "../../base/clock.ts";
import { decompressText } from "../../base/decompress.ts";
import { msOf } from "../../base/time.ts";
import { formatDuration } from "../../base/units.ts";
import { quote } from "../../model/causes/cause.ts";
import { stopped, timedOut } from "../../model/causes/run.ts";
import type { Finding } from "../../model/finding.ts";
import type { Run, RunContext, RunPod, RunReader, Step } from "../../model/run.ts";
import { stepsOfPods } from "../pod-steps.ts";
import { readRefusal } from "../refusal.ts";
import { isAgentPod } from "./agent-pod.ts";
import { parallelismReached, WORKFLOW_DEADLINE, workflowFailed, workflowSuspended } from "./causes/run.ts";
import { readCommands } from "./commands.ts";
import { readCourse } from "./course.ts";
import { readDefinition } from "./definition.ts";
import { readControllerError, readDefinitionError } from "./definition-errors.ts";
import { ECHO, readPodError, SIGNALLED } from "./executor-errors.ts";
import { awaitedLock, isWaitingFor, lockCause, postponement, sharesOf, waitsForOthers } from "./locks.ts";
import { findOmissions } from "./omissions.ts";
import { LOG_NOISE } from "./pod.ts";
import { RELAYED, stepNameOf, stepsOf } from "./steps.ts";
import { isActive, type Nodes, specOf, templateOf, templatesOf, type Workflow, type WorkflowNode } from "./workflow.ts";

const PHASES: Record<string, Run["phase"]> = {
  Pending: "active",
  Running: "active",
  Succeeded: "succeeded",
  Failed: "failed",
  Error: "failed",
};
/** Argo gives each pod what is left of the deadline in whole seconds, and timestamps are to the second. */
const DEADLINE_SLACK_MS = 2 * SECOND;
/** An object holds about 1 MiB, and a real status shrinks some twenty times. */
const LARGEST_STATUS_BYTES = 64 * 2 ** 20;

export const workflows: RunReader<Workflow> = {
  read: (workflow, context) => readWorkflow(workflow, nodesOf(workflow), context),
  isFinished: ({ status }) => (PHASES[status?.phase ?? ""] ?? "active") !== "active",
  phaseOf: ({ status }) => PHASES[status?.phase ?? ""],
  unfinished: "workflows.argoproj.io/completed!=true",
  shares: sharesOf,
  needsPeers: waitsForOthers,
  stepNameOf,
  // Argo drops the parentheses of an item, and a long name may have been cut short.
  hideItems: (text) => text.replace(/\((\d+):[^)]*(\)|$)/g, "($1)"),
  readDefinition: (workflow) => readDefinition(workflow, nodesOf(workflow)),
  readPodError,
  isServicePod: isAgentPod,
  mayRefer: (workflow) => templatesOf(workflow).some(({ resource, http, plugin }) => resource ?? http ?? plugin),
  echo: ECHO,
  logNoise: LOG_NOISE,
};

function nodesOf({ status }: Workflow): Nodes | undefined {
  return status?.compressedNodes
    ? JSON.parse(decompressText(status.compressedNodes, LARGEST_STATUS_BYTES))
    : status?.nodes;
}

/** Without `nodes`, as when Argo has offloaded them to its database, the pods stand in for them. */
function readWorkflow(workflow: Workflow, nodes: Nodes | undefined, context: RunContext<Workflow>): Run {
  const { status } = workflow;
  const omissions = nodes && status?.phase === "Succeeded" ? findOmissions(workflow, nodes) : undefined;
  const run: Run = {
    phase: PHASES[status?.phase ?? ""],
    startedMs: msOf(status?.startedAt),
    endedMs: msOf(status?.finishedAt),
    steps: nodes ? stepsOf(workflow, nodes, context, omissions?.culprits ?? []) : stepsOfPods(context.pods, stepNameOf),
    isPartial: !!status?.offloadNodeStatusVersion,
    readCourse: () =>
      nodes || (context.pods.length === 0 && !run.isPartial) ? readCourse(workflow, nodes ?? {}, context) : undefined,
  };
  // Argo calls a Workflow that is terminated while it waits for its lock a success.
  const neverRan = !nodes && !run.isPartial && specOf(workflow).shutdown;
  if (run.phase === "failed" || (run.phase === "succeeded" && neverRan)) return failureOf(workflow, run, context.pods);
  if (run.phase === "succeeded") return { ...run, missed: omissions?.cause };
  const { cause, notes, ...idleness } = readCommands(workflow, nodes ?? {}, context);
  const holdUp = holdUpOf(workflow, nodes, context.peers);
  const { shutdown } = specOf(workflow);
  const steps = run.steps.map((step) => (shutdown && isStopped(step) ? { ...step, cause: stoppedBy(shutdown) } : step));
  return {
    ...run,
    ...idleness,
    steps,
    cause: cause ?? holdUp,
    notes: [...notes, ...parallelismOf(workflow, nodes ?? {})],
  };
}

function holdUpOf(
  workflow: Workflow,
  nodes: Nodes | undefined,
  peers: RunContext<Workflow>["peers"],
): Finding | undefined {
  const { message } = workflow.status ?? {};
  if (specOf(workflow).suspend) return workflowSuspended();
  // The rest keep a Workflow from starting, and its message can outlive them. After argo retry it waits with nodes.
  const lock = awaitedLock(message);
  if (lock && (!nodes || isWaitingFor(lock, workflow))) return lockCause(lock, workflow, peers, message);
  return nodes ? undefined : (postponement(workflow, peers) ?? readRefusal(message, "claim"));
}

function failureOf(workflow: Workflow, run: Run, pods: RunPod[]): Run {
  const { shutdown, activeDeadlineSeconds } = specOf(workflow);
  const cutShort = (cause: Finding, isCut: (step: Step) => boolean): Run => ({
    ...run,
    phase: "failed",
    cause,
    steps: run.steps.map((step) => (step.phase === "failed" && isCut(step) ? { ...step, excuse: "collateral" } : step)),
  });
  if (shutdown) return cutShort(stoppedBy(shutdown), isStopped);
  const allowedMs = (activeDeadlineSeconds ?? Infinity) * SECOND;
  const dueMs = (run.startedMs ?? 0) + allowedMs - DEADLINE_SLACK_MS;
  const podsByName = new Map(pods.map((pod) => [pod.snapshot.name, pod]));
  // A step's end is that of its last container, which is early if the deadline came while the next was yet to start.
  const isLate = ({ endedMs = 0, message = "", podName = "" }: Step): boolean => {
    const pod = podsByName.get(podName);
    const podDueMs = pod ? pod.createdMs + (pod.snapshot.deadlineSeconds ?? 0) * SECOND : Infinity;
    return endedMs >= dueMs || (/(its|specified) deadline/.test(message) && podDueMs >= dueMs);
  };
  const failures = run.steps.filter(({ phase }) => phase === "failed");
  if ((run.endedMs ?? 0) >= dueMs && (failures.length === 0 || failures.some(isLate))) {
    return cutShort(timedOut(WORKFLOW_DEADLINE, formatDuration(allowedMs)), isLate);
  }
  const message = workflow.status?.message;
  const hasOwnError = !!message && !RELAYED.test(message) && !message.includes("(exit code");
  const cause = hasOwnError
    ? (readDefinitionError(message) ?? readRefusal(message, "claim") ?? readControllerError(message))
    : workflowFailed(quote(message)[0]);
  return failures.some(({ excuse }) => !excuse || !hasOwnError) ? run : { ...run, cause };
}

function stoppedBy(shutdown: string): Finding {
  return stopped("Workflow", `shutdown: ${shutdown}`);
}

function isStopped({ message = "", exit }: Step): boolean {
  return / with strategy/.test(message) || (SIGNALLED.includes(exit?.code ?? 0) && exit?.reason !== "OOMKilled");
}

/** Argo makes no node for a step that parallelism holds back, so all that shows is that the limit is reached. */
function parallelismOf(workflow: Workflow, nodes: Nodes): Finding[] {
  const active = Object.values(nodes).filter(isActive);
  const note = (limit: number | undefined, holders: WorkflowNode[], template?: string): Finding[] => {
    const names = holders.map(({ displayName, name }) => displayName ?? name);
    return limit && holders.length >= limit ? [parallelismReached(limit, names, template)] : [];
  };
  const members = Map.groupBy(
    active.filter(({ type, boundaryID }) => boundaryID && ["Pod", "DAG", "Steps"].includes(type ?? "")),
    ({ boundaryID }) => nodes[boundaryID ?? ""],
  );
  const pods = active.filter(({ type, synchronizationStatus }) => type === "Pod" && !synchronizationStatus?.waiting);
  return [
    ...note(specOf(workflow).parallelism, pods),
    ...[...members].flatMap(([group, holders]) => {
      const template = templateOf(workflow, group);
      return note(template?.parallelism, holders, template?.name);
    }),
  ];
}
