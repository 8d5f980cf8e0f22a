import type { V1Container } from "@kubernetes/client-node";
import { TASK_RESULT_SUFFIX } from "../../../proto/names.ts";
import { type Api, ignoring, type Json, ref } from "../api.ts";
import type { Cluster } from "../cluster.ts";
import { images } from "./images.ts";
import { container, createPod, forever, ownerOf, type PodOptions, podTemplate, uniqueName } from "./pod.ts";

const prefix = "workflows.argoproj.io/";
const progressPath = "/var/run/argo/progress";
const volumeMounts = [{ name: "var-run-argo", mountPath: "/var/run/argo" }];

export interface ArgoOptions extends PodOptions {
  /** Created unless it exists. The same workflow and step give the same pod name and node id, as in Argo. */
  workflow?: string;
  workflowSpec?: object;
  step?: string;
  daemon?: boolean;
  /** The script of each member, by name. It takes the place of `script`. */
  containerSet?: Record<string, string>;
  /** The tag of the executor's image. */
  executor?: string;
}

const fnv32a = (text: string): number =>
  Buffer.from(text).reduce((hash, byte) => Math.imul(hash ^ byte, 16777619) >>> 0, 2166136261);

export const nodeIdOf = (pod: Json): string => pod.metadata.annotations[`${prefix}node-id`];
export const executorResultOf = (pod: Json): Json => ref("WorkflowTaskResult", nodeIdOf(pod), pod.metadata.namespace);
export const ownResultOf = (pod: Json): Json =>
  ref("WorkflowTaskResult", nodeIdOf(pod) + TASK_RESULT_SUFFIX, pod.metadata.namespace);

/** A pod as Argo's controller would make it. Nothing re-creates it, and nothing makes its task result. */
export async function createArgoPod(cluster: Cluster, api: Api, options: ArgoOptions = {}): Promise<Json> {
  const { workflow = uniqueName("flow"), step = "step", daemon, containerSet, executor = "v3.7.2" } = options;
  const wanted = { kind: "Workflow", metadata: { name: workflow }, spec: options.workflowSpec ?? {} };
  const owner = (await api.create(wanted).catch(ignoring(409))) ?? (await api.get(wanted));
  const image = images.executor(executor);
  await cluster.loadBusyboxAs(image);

  const nodeName = `${workflow}[0].${step}`;
  const nodeId = `${workflow}-${fnv32a(nodeName)}`;
  const scripts = containerSet ?? { main: options.script ?? forever };
  const members = Object.keys(scripts).map((name) => ({ name }));
  const template = {
    name: step,
    daemon,
    ...(containerSet ? { containerSet: { containers: members } } : { container: {} }),
  };
  const argo = (name: string, command: string[], variables: object): Partial<V1Container> => {
    const all = { ARGO_CONTAINER_NAME: name, ARGO_NODE_ID: nodeId, ARGO_PROGRESS_FILE: progressPath, ...variables };
    return { command, volumeMounts, env: Object.entries(all).map(([name, value]) => ({ name, value })) };
  };
  const helper = (name: string, variables: object): V1Container =>
    container(name, "", { image }, argo(name, ["argoexec", name], variables));
  const worker = ([name, script]: [string, string]): V1Container => {
    const command = ["/var/run/argo/argoexec", "emissary", "--", "sh", "-c", script];
    return container(name, "", argo(name, command, { PROGRESS_FILE: progressPath }), options.main);
  };
  const shape = {
    init: [helper("init", { ARGO_TEMPLATE: JSON.stringify(template) })],
    containers: [helper("wait", { WAIT_FOR: Object.keys(scripts).join(" ") }), ...Object.entries(scripts).map(worker)],
    emptyDirs: ["var-run-argo"],
    labels: { [`${prefix}workflow`]: workflow, [`${prefix}completed`]: "false" },
    annotations: { [`${prefix}node-id`]: nodeId, [`${prefix}node-name`]: nodeName },
  };
  return createPod(api, options.name ?? `${workflow}-${step}-${fnv32a(nodeName)}`, podTemplate(shape, options), owner);
}

/** The task result that the executor makes when `wait` starts. */
export function createExecutorResult(api: Api, pod: Json, fields: object = {}): Promise<Json> {
  const { apiVersion, kind, metadata } = ownerOf(pod);
  return api.create({
    kind: "WorkflowTaskResult",
    metadata: {
      name: nodeIdOf(pod),
      namespace: pod.metadata.namespace,
      labels: { [`${prefix}workflow`]: metadata.name, [`${prefix}report-outputs-completed`]: "false" },
      ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }],
    },
    ...fields,
  });
}
