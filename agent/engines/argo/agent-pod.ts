import { MINUTE, SECOND } from "../../base/clock.ts";
import { clean } from "../../base/text.ts";
import { msOf } from "../../base/time.ts";
import type { Finding } from "../../model/finding.ts";
import type { Reference, Referent, RunObject } from "../../model/run.ts";
import { taskSetsForbidden } from "./causes/executor.ts";
import { agentLacksToken, agentSilent, awaitsAgent } from "./causes/references.ts";
import { readExecutorError } from "./executor-errors.ts";
import { isOutOfTime } from "./failures.ts";
import { fnv32a } from "./pod.ts";
import { isActive, specOf, templateOf, type Workflow, type WorkflowNode } from "./workflow.ts";

/** The agent reports every 10 s, and the controller takes as long again. */
const LATE_RESULT_MS = 3 * MINUTE;

export function isAgentPod({ metadata }: RunObject): boolean {
  return metadata?.labels?.["workflows.argoproj.io/component"] === "agent";
}

/** One pod runs all of a Workflow's HTTP and plugin steps. */
export function referToAgent(workflow: Workflow, node: WorkflowNode, nowMs: number): Reference | undefined {
  if (!isActive(node) && !isOutOfTime(node)) return undefined;
  const name = `${workflow.metadata?.name}-${fnv32a("agent")}-agent`;
  const details = [`Argo's agent pod is "${clean(name)}".`];
  const read = (agent: Referent): Finding | undefined => {
    const fault = readFault(workflow, agent);
    if (fault) return { ...fault, details: [...details, ...(fault.details ?? [])] };
    if (!isActive(node)) return undefined;
    const startedMs = Math.max(msOf(node.startedAt) ?? nowMs, agent.pods[0]?.changedMs ?? 0);
    const timeoutMs = (templateOf(workflow, node)?.http?.timeoutSeconds ?? Infinity) * SECOND;
    if (agent.verdict !== "running") return { ...awaitsAgent(), details };
    return nowMs > startedMs + timeoutMs + LATE_RESULT_MS ? { ...agentSilent(), details } : undefined;
  };
  return { apiVersion: "v1", kind: "Pod", name, read };
}

function readFault(workflow: Workflow, { pods: [pod], verdict, cause, warning }: Referent): Finding | undefined {
  const secret = /secret "([^"]+\.service-account-token)" not found/.exec(warning ?? "")?.[1];
  const account = clean(specOf(workflow).serviceAccountName ?? "default");
  if (secret && verdict !== "running") return agentLacksToken(secret, account);
  const main = pod?.snapshot.containers.find(({ name }) => name === "main");
  const { endMessage: said } = pod?.containers.main ?? {};
  // The pod restarts its containers, so one that has since come up is well.
  const code = main?.state === "running" ? undefined : (main?.exitCode ?? main?.previous?.exitCode);
  // That is all that Argo 3.5 says when its watch is forbidden.
  if (code && said?.startsWith("unknown (get workflowtasksets."))
    return { ...taskSetsForbidden(account), isStuck: true };
  const error = code && said && readExecutorError({ container: "main", code, said }, { isExecutor: true });
  if (error) return { ...error, isStuck: true };
  return verdict === "stuck" || verdict === "waiting" ? cause : undefined;
}
