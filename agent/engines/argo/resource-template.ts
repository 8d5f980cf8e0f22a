import { MINUTE, SECOND } from "../../base/clock.ts";
import { orUndefined } from "../../base/errors.ts";
import { clean } from "../../base/text.ts";
import { msOf } from "../../base/time.ts";
import { parseYamlValue } from "../../base/yaml-value.ts";
import type { Finding } from "../../model/finding.ts";
import type { Reference, Referent, RunObject, RunPod } from "../../model/run.ts";
import { conditionNeverMet } from "./causes/references.ts";
import { isActive, type Parameter, specOf, templateOf, type Workflow, type WorkflowNode } from "./workflow.ts";

/** The executor reads the object every 5 s, and its pod takes some seconds to end. */
const UNNOTICED_MS = MINUTE;
/** It creates the object as soon as it starts. */
const CREATION_MS = MINUTE;
const CLOCK_SKEW_MS = 2 * SECOND;

/** Stands for a variable that is not known. No object's name has capitals. */
const UNKNOWN = "UNKNOWN";

type Manifest = RunObject & { apiVersion?: unknown; kind?: unknown };

/** The object whose end a resource template waits for. Argo records only the manifest, and not the name that it got. */
export function referToResource(
  workflow: Workflow,
  node: WorkflowNode,
  nowMs: number,
  pod: RunPod | undefined,
): Reference | undefined {
  const {
    manifest,
    successCondition = "",
    failureCondition,
    setOwnerReference,
  } = templateOf(workflow, node)?.resource ?? {};
  if (!manifest || !(successCondition || failureCondition) || node.phase === "Pending") return undefined;
  const hasEndedItself = /\(exit code \d+\): /.test(node.message ?? "");
  if (hasEndedItself && !node.message?.includes("failure condition '")) return undefined;
  const { apiVersion, kind, metadata } = readManifest(manifest, variablesOf(workflow, node, pod));
  const { name, generateName, namespace = workflow.metadata?.namespace } = metadata ?? {};
  if (typeof apiVersion !== "string" || typeof kind !== "string" || typeof (name ?? generateName) !== "string")
    return undefined;
  if (namespace !== workflow.metadata?.namespace || (name ?? generateName)?.includes(UNKNOWN)) return undefined;
  const ranMs = pod?.containers.main?.startedMs;
  const endedMs = msOf(node.finishedAt) ?? Infinity;
  const startedMs = ranMs ?? msOf(node.startedAt) ?? 0;
  const read = ({ verdict, sinceMs = nowMs, cause }: Referent): Finding | undefined => {
    if (!isActive(node)) {
      const hasFailedFirst = verdict === "failed" && (hasEndedItself || sinceMs <= endedMs);
      return hasFailedFirst || (verdict === "stuck" && sinceMs < endedMs) ? cause : undefined;
    }
    if (verdict === "stuck" || verdict === "waiting") return cause && { ...cause, sinceMs };
    if (verdict === "running" || nowMs < Math.max(sinceMs, startedMs) + UNNOTICED_MS) return undefined;
    if (verdict === "succeeded") return { ...conditionNeverMet(kind, clean(successCondition)), sinceMs };
    const fix = `The step will wait until it is stopped: give it a resource.failureCondition that a failed ${kind} meets.`;
    return cause && { ...cause, fix: `${cause.fix ?? ""} ${fix}`.trim(), isStuck: true, sinceMs };
  };
  if (name) return { apiVersion, kind, name, createdMs: [0, endedMs], read };
  const createdMs: Reference["createdMs"] = [
    startedMs - CLOCK_SKEW_MS,
    Math.min(endedMs, (ranMs ?? Infinity) + CREATION_MS),
  ];
  return {
    apiVersion,
    kind,
    generateName,
    createdMs,
    ownerUid: setOwnerReference ? workflow.metadata?.uid : undefined,
    read,
  };
}

function variablesOf(workflow: Workflow, node: WorkflowNode, pod: RunPod | undefined): Map<string, string | undefined> {
  const { name, namespace, uid } = workflow.metadata ?? {};
  const under = (prefix: string, parameters: Parameter[] = []): [string, string | undefined][] =>
    parameters.map(({ name, value }) => [`${prefix}.parameters.${name}`, value]);
  return new Map([
    ...Object.entries({
      "workflow.name": name,
      "workflow.namespace": namespace,
      "workflow.uid": uid,
      "pod.name": pod?.snapshot.name,
    }),
    ...under("workflow", workflow.status?.storedWorkflowTemplateSpec?.arguments?.parameters),
    ...under("workflow", specOf(workflow).arguments?.parameters),
    ...under("inputs", node.inputs?.parameters),
  ]);
}

function readManifest(text: string, variables: Map<string, string | undefined>): Manifest {
  const filled = text.replace(/\{\{([^{}]*)\}\}/g, (_, name: string) => variables.get(name.trim()) ?? UNKNOWN);
  return orUndefined(() => parseYamlValue<Manifest>(filled, { logLevel: "silent" })) ?? {};
}
