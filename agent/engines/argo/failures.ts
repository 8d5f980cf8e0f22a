import { clean } from "../../base/text.ts";
import { quote } from "../../model/causes/cause.ts";
import { ranOutOfTime } from "../../model/causes/run.ts";
import type { Finding } from "../../model/finding.ts";
import type { RunPod } from "../../model/run.ts";
import { readRefusal } from "../refusal.ts";
import { badResponse, noResponse, responseRejected } from "./causes/references.ts";
import { lockCameLate, neverPlaced, neverResumed, STEP_TIMEOUT } from "./causes/run.ts";
import { readControllerError, readDefinitionError } from "./definition-errors.ts";
import { ECHO, type Ending, readExecutorError } from "./executor-errors.ts";
import { templateOf, type Workflow, type WorkflowNode } from "./workflow.ts";

const EXIT = /^(?:([\w-]+): )?(\w+) \(exit code (\d+)\)(?:: (.*))?/s;
/** What the controller says of a pod that it did create. */
const OF_A_POD = /^pod (deleted|failed)|^Pod failed|^Unexpected pod phase| with strategy/;

export function isOutOfTime({ message = "" }: WorkflowNode): boolean {
  return /^timeout$|exceeded its deadline$/.test(message);
}

/** Why a node has failed, where Argo knows better than the exit code of its pod. */
export function readFailure(workflow: Workflow, node: WorkflowNode, pod: RunPod | undefined): Finding | undefined {
  const { type, phase, message = "", hostNodeName, outputs } = node;
  const hasRun = !!(pod ?? hostNodeName ?? outputs);
  if (isOutOfTime(node)) return ranOutOfTime(STEP_TIMEOUT);
  const ending = endingOf(node, pod);
  if (ending) {
    // The pod names the member that failed first, and its log may say more.
    if (pod && ECHO.test(ending.said ?? "")) return undefined;
    const repository = workflow.status?.artifactRepositoryRef?.artifactRepository;
    return readExecutorError(ending, {
      inputs: node.inputs?.artifacts,
      template: templateOf(workflow, node),
      repository,
    });
  }
  if (type === "HTTP" && !message.includes("agent pod")) return readRequestError(message);
  if (!message || OF_A_POD.test(message) || (type === "Pod" && hasRun && phase !== "Error")) return undefined;
  const known = readDefinitionError(message) ?? readRefusal(message);
  return (
    known ??
    (phase === "Error" && type !== "Plugin" && !(type === "Pod" && hasRun) ? readControllerError(message) : undefined)
  );
}

export function exitOf(node: WorkflowNode): Ending | undefined {
  const code = Number(node.outputs?.exitCode);
  return endingOf(node) ?? (code > 0 ? { container: "main", code } : undefined);
}

function endingOf({ phase, message = "", outputs }: WorkflowNode, pod?: RunPod): Ending | undefined {
  // Argo 3.5 may keep a node's earlier message when its init container fails.
  const init = pod?.snapshot.containers.find(({ name }) => name === "init");
  if (message === "PodInitializing" && init?.exitCode)
    return { container: "init", code: init.exitCode, reason: init.reason, said: pod?.containers.init?.endMessage };
  const [, named, reason, digits, said] = EXIT.exec(message) ?? [];
  const code = Number(digits);
  if (!(code > 0)) return undefined;
  // Older versions do not say whose code it is. They give the phase Error to that of the executor's own containers.
  const fromPod = pod?.snapshot.containers.find(({ name }) => said && pod.containers[name]?.endMessage === said)?.name;
  // Up to 3.6, a failed init container gives Failed instead.
  const isInit = !outputs?.exitCode && (phase === "Error" || /artifact/.test(said ?? ""));
  const inferred = outputs?.exitCode === "0" ? "wait" : isInit ? "init" : "main";
  if (!named && inferred === "wait" && phase !== "Error") return undefined;
  return { container: named ?? fromPod ?? inferred, code, reason, said };
}

/** What a node that ran out of time before it could run was waiting for. */
export function readLongWait(workflow: Workflow, node: WorkflowNode, pod: RunPod | undefined): Finding | undefined {
  if (!isOutOfTime(node) || pod || node.hostNodeName || node.outputs) return undefined;
  const template = templateOf(workflow, node);
  const lock = node.synchronizationStatus?.waiting;
  if (lock) return lockCameLate(clean(lock.split("/").slice(2).join("/")));
  if (node.type === "Suspend") return template?.suspend?.duration ? undefined : neverResumed();
  return node.type === "Pod" ? neverPlaced(!!template?.synchronization) : undefined;
}

function readRequestError(message: string): Finding | undefined {
  const status = /^received non-2xx response code: (\d+)/.exec(message)?.[1];
  if (status) return badResponse(status);
  if (/^successCondition .* evaluated false/s.test(message)) return { ...responseRejected(), details: quote(message) };
  // Go's client starts its errors with the method and the URL.
  return /^[A-Z][a-z]+ "/.test(message) ? { ...noResponse(), details: quote(message) } : readDefinitionError(message);
}
