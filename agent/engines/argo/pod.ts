import type { V1Container, V1Pod } from "@kubernetes/client-node";
import { HOLD_FINALIZER } from "../../../proto/names.ts";
import type { ArgoTraits, Owner, Role } from "../../../proto/snapshot.ts";
import { clean, cleanImage } from "../../base/text.ts";
import type { Description, EngineFiles } from "../../model/engine.ts";
import { guessTemplate } from "../../model/step-key.ts";
import type { Template } from "./workflow.ts";

export const PREFIX = "workflows.argoproj.io/";
const HELPERS = ["wait", "supervisor"];
/** Kubeflow Pipelines 2 runs every task with these few templates, in a node such as `flow.root.train.executor`. */
const KUBEFLOW_TEMPLATE = /(^|-)system-(container-impl|container-driver|dag-driver)/;

/** `init` copies the program into an emptyDir. The sizes are those of versions 3.5 to 4.1. */
export const EXECUTOR_COPY: EngineFiles = {
  words: "the copy of Argo's executor, of 75Mi to 111Mi",
  mostBytes: 128 * 2 ** 20,
};

export function describeArgoPod(pod: V1Pod, owner: Owner | undefined): Description | undefined {
  const labels = pod.metadata?.labels ?? {};
  // Argo's agent and artifact-GC pods are not steps.
  if (!owner || labels[`${PREFIX}component`]) return undefined;
  const containers = [...(pod.spec?.initContainers ?? []), ...(pod.spec?.containers ?? [])];
  const template = templateOf(containers);
  const members = template?.containerSet?.containers?.map((member) => member.name) ?? ["main"];
  const hasMembers = containers.some(({ name }) => members.includes(name));
  const nodeId = nodeIdOf(pod, owner.name);
  return {
    traits: {
      step: `argo/${owner.uid}/${nodeId ?? pod.metadata?.name}`,
      names: { template: guessTemplate(owner.name), step: clean(stepNameOf(pod, template?.name), 63) },
      paused: containers.some((c) => ["BEFORE", "AFTER"].some((when) => isSet(envOf(c, `ARGO_DEBUG_PAUSE_${when}`)))),
      argo: {
        nodeId,
        template: kindOf(template),
        executor: executorOf(pod, containers),
        completed: labels[`${PREFIX}completed`] === "true",
        labelKeys: Object.keys(labels).filter((key) => !key.startsWith(PREFIX)),
        ...(pod.metadata?.finalizers?.some((name) => name !== HOLD_FINALIZER) && { lingers: true }),
      },
    },
    ownFileTraits: { readByArgo: true },
    roleOf({ name }): Role {
      if (HELPERS.includes(name)) return "helper";
      return !template || !hasMembers || members.includes(name) ? "main" : "sidecar";
    },
    progressPath: (container) => envOf(container, "ARGO_PROGRESS_FILE"),
  };
}

/** Of several entries with one name, the last wins. */
function envOf(container: V1Container, name: string): string | undefined {
  return container.env?.findLast((entry) => entry.name === name)?.value;
}

function isSet(value: string | undefined): boolean {
  return value !== undefined && value !== "false";
}

/** Returns nothing where a large template was offloaded to a ConfigMap. */
function templateOf(containers: V1Container[]): Template | undefined {
  const carrier = containers.find(({ env }) => env?.some(({ name }) => name === "ARGO_TEMPLATE"));
  if (!carrier) return {};
  try {
    const { name, daemon, containerSet }: Template = JSON.parse(envOf(carrier, "ARGO_TEMPLATE") ?? "");
    const members = containerSet?.containers?.map(({ name }) => ({ name }));
    return {
      name: typeof name === "string" ? name : undefined,
      daemon,
      containerSet: containerSet && { containers: members },
    };
  } catch {
    return undefined;
  }
}

/** Its template's name, or else the last part of its node's name, such as `train` in `flow[0].train(3:item)`. */
function stepNameOf(pod: V1Pod, template: string | undefined): string {
  const isShared = KUBEFLOW_TEMPLATE.test(template ?? "");
  if (template !== undefined && !isShared) return template;
  const nodeName = (pod.metadata?.annotations?.[`${PREFIX}node-name`] ?? "").replace(/\(.*?(?:\)|$)/gs, "");
  return /\.([\w-]+)$/.exec(isShared ? nodeName.replace(/\.executor$/, "") : nodeName)?.[1] ?? "main";
}

function kindOf(template: Template | undefined): ArgoTraits["template"] {
  if (!template) return "unknown";
  if (template.daemon) return "daemon";
  return template.containerSet ? "containerSet" : "plain";
}

function executorOf(pod: V1Pod, containers: V1Container[]): ArgoTraits["executor"] {
  const executor = containers.find(({ name }) => name === "init" || HELPERS.includes(name));
  if (!executor?.image) return undefined;
  const statuses = [...(pod.status?.initContainerStatuses ?? []), ...(pod.status?.containerStatuses ?? [])];
  const digest = /sha256:(\w{12})/.exec(statuses.find(({ name }) => name === executor.name)?.imageID ?? "");
  return { image: cleanImage(executor.image), imageId: digest?.[1] };
}

/**
 * The node id says whose task results are written, and any pod can claim any. It must be one of the owning
 * Workflow's. A copy of a step's pod, as `kubectl debug` makes, has the step's id but not the name that Argo derives.
 */
function nodeIdOf(pod: V1Pod, workflow: string): string | undefined {
  const annotations = pod.metadata?.annotations ?? {};
  const nodeName = annotations[`${PREFIX}node-name`];
  const suffix = nodeName === undefined ? undefined : `-${fnv32a(nodeName)}`;
  const derived = nodeName === workflow ? workflow : suffix && `${workflow}${suffix}`;
  const id = annotations[`${PREFIX}node-id`] ?? derived;
  const label = pod.metadata?.labels?.[`${PREFIX}workflow`] ?? workflow;
  if (id === undefined || label !== workflow || !/^[a-z0-9]([-.a-z0-9]{0,238}[a-z0-9])?$/.test(id)) return undefined;
  const hash = id.slice(workflow.length);
  if (!id.startsWith(workflow) || !/^(-\d+)?$/.test(hash)) return undefined;
  const name = pod.metadata?.name ?? "";
  return name === id || (hash && name.endsWith(hash)) ? id : undefined;
}

export function fnv32a(text: string): number {
  return Buffer.from(text).reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193), 0x811c9dc5) >>> 0;
}

/** What the executor adds to the log of each container that it wraps. */
export const LOG_NOISE = /^time=.* argo=true\b|^\{.*"argo":true|^Error: exit status \d+$/;
