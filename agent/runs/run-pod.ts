import type {
  V1Container,
  V1ContainerStateTerminated,
  V1Pod,
  V1PodCondition,
  V1PodSpec,
} from "@kubernetes/client-node";
import { FINDING_ANNOTATION, USAGE_ANNOTATION, WATCH_LABEL } from "../../proto/names.ts";
import type { PodSnapshot } from "../../proto/snapshot.ts";
import { cleanImage } from "../base/text.ts";
import { msOf } from "../base/time.ts";
import { claimsIn } from "../engines/pod-steps.ts";
import { readerFor } from "../engines/readers.ts";

type ToSnapshot = (pod: V1Pod) => PodSnapshot | undefined;

import type { RunPod } from "../model/run.ts";
import { readSetup } from "./read-setup.ts";

/** Longer ones are whole documents, such as a copy of the manifest, and a list of pods would hold thousands. */
const LONGEST_ANNOTATION = 512;

/** Returns nothing for a pod that is neither a step nor one that steps refer to. */
export function runPodOf(pod: V1Pod, toSnapshot: ToSnapshot): RunPod | undefined {
  const snapshot = toSnapshot(pod);
  if (!snapshot) return servicePodOf(pod, toSnapshot);
  const { metadata = {}, spec, status = {} } = pod;
  const statuses = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  const containers = statuses.map(
    ({ name, state, lastState, restartCount }): [string, RunPod["containers"][string]] => {
      const ended = state?.terminated ?? lastState?.terminated;
      const container = {
        startedMs: msOf((state?.running ?? state?.terminated)?.startedAt),
        endedMs: msOf(state?.terminated?.finishedAt),
        ranBefore: timeRun(lastState?.terminated),
        waitingMessage: state?.waiting?.message,
        endMessage: ended?.exitCode ? ended.message : undefined,
        restarts: restartCount,
        image: findImage(spec, name),
        setup: spec && ended?.exitCode ? readSetup(spec, name) : undefined,
      };
      return [name, container];
    },
  );
  const conditions = status.conditions ?? [];
  const createdMs = msOf(metadata.creationTimestamp) ?? 0;
  const changes = [
    ...containers.map(([, { startedMs, endedMs }]) => endedMs ?? startedMs ?? 0),
    ...conditions.map(({ lastTransitionTime }) => msOf(lastTransitionTime) ?? 0),
  ];
  const isKept = ([key, value]: [string, string]): boolean =>
    key === FINDING_ANNOTATION || key === USAGE_ANNOTATION || value.length <= LONGEST_ANNOTATION;
  return {
    snapshot,
    node: spec?.nodeName,
    labels: metadata.labels ?? {},
    annotations: Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(isKept)),
    createdMs,
    scheduledMs: trueSince(conditions, "PodScheduled"),
    readyMs: trueSince(conditions, "ContainersReady"),
    changedMs: Math.max(createdMs, ...changes),
    message: status.message ?? conditions.find(({ type }) => type === "DisruptionTarget")?.message,
    nodeLostMs: nodeLostMsOf(conditions),
    scheduling: spec && !spec.nodeName ? schedulingOf(pod, spec) : undefined,
    images: Object.fromEntries(
      statuses.flatMap(({ name, imageID }) => imageID?.match(/sha256:\w{64}$/)?.map((digest) => [name, digest]) ?? []),
    ),
    containers: Object.fromEntries(containers),
  };
}

/** A pod that is asked for by name is explained even if no agent would watch it. */
export function anyPodOf(pod: V1Pod, toSnapshot: ToSnapshot): RunPod | undefined {
  return runPodOf(pod, toSnapshot) ?? runPodOf(asLabelled(pod), toSnapshot);
}

function asLabelled(pod: V1Pod): V1Pod {
  return { ...pod, metadata: { ...pod.metadata, labels: { [WATCH_LABEL]: "true" }, ownerReferences: [] } };
}

function servicePodOf(pod: V1Pod, toSnapshot: ToSnapshot): RunPod | undefined {
  const isService = pod.metadata?.ownerReferences?.some(({ kind }) => readerFor({ name: kind })?.isServicePod?.(pod));
  const known = isService && runPodOf(asLabelled(pod), toSnapshot);
  return known ? { ...known, isService: true } : undefined;
}

function findImage(spec: V1PodSpec | undefined, name: string): string | undefined {
  const image = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].find(
    (each) => each.name === name,
  )?.image;
  return image && cleanImage(image);
}

function timeRun(run: V1ContainerStateTerminated | undefined): [number, number] | undefined {
  const [startedMs, endedMs] = [msOf(run?.startedAt), msOf(run?.finishedAt)];
  return startedMs && endedMs ? [startedMs, endedMs] : undefined;
}

function trueSince(conditions: V1PodCondition[], wanted: string): number | undefined {
  return msOf(conditions.find(({ type, status }) => type === wanted && status === "True")?.lastTransitionTime);
}

/** The node controller turns only `Ready` off. The kubelet turns `ContainersReady` off too, or names a readiness gate. */
function nodeLostMsOf(conditions: V1PodCondition[]): number | undefined {
  const [ready, containers] = ["Ready", "ContainersReady"].map((name) => conditions.find(({ type }) => type === name));
  const isLost =
    ready?.status === "False" && containers?.status === "True" && ready.reason !== "ReadinessGatesNotReady";
  return isLost ? msOf(ready.lastTransitionTime) : undefined;
}

function schedulingOf({ metadata, status }: V1Pod, spec: V1PodSpec): RunPod["scheduling"] {
  const ephemeral = (spec.volumes ?? []).flatMap(({ name, ephemeral }) =>
    ephemeral ? `${metadata?.name}-${name}` : [],
  );
  return {
    gates: (spec.schedulingGates ?? []).map(({ name }) => name),
    refusal: status?.conditions?.find((condition) => condition.type === "PodScheduled" && condition.status === "False")
      ?.message,
    isNominated: !!status?.nominatedNodeName,
    demands: demandsOf(spec),
    claims: [...claimsIn(spec.volumes), ...ephemeral],
  };
}

/** What the scheduler must find room for. */
function demandsOf(spec: V1PodSpec): string {
  const pairs = (values: object = {}): string =>
    Object.entries(values)
      .map(([key, value]) => `${key}=${value}`)
      .join(", ");
  const requests = ({ name, resources }: V1Container): string =>
    pairs(resources?.requests) && `${pairs(resources?.requests)} for "${name}"`;
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const affinity = terms
    .map(({ matchExpressions = [] }) =>
      matchExpressions.map((each) => [each.key, each.operator, each.values?.join()].join(" ").trim()).join(" and "),
    )
    .join(", or ");
  const { podAffinity, podAntiAffinity } = spec.affinity ?? {};
  const claims = claimsIn(spec.volumes);
  return [
    pairs(spec.resources?.requests),
    ...[...spec.containers, ...(spec.initContainers ?? [])].map(requests),
    pairs(spec.nodeSelector) && `a node with ${pairs(spec.nodeSelector)}`,
    affinity && `a node where ${affinity}`,
    podAffinity?.requiredDuringSchedulingIgnoredDuringExecution && "a place beside certain other pods",
    podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution && "a place apart from certain other pods",
    ...claims.map((claim) => `claim "${claim}"`),
  ]
    .filter(Boolean)
    .join("; ");
}
