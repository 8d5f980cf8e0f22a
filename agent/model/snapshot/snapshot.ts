import type { V1Container, V1ContainerStateTerminated, V1ContainerStatus, V1Pod } from "@kubernetes/client-node";
import { KEEP_ANNOTATION, KEEP_LOGS_ANNOTATION } from "../../../proto/names.ts";
import type { ContainerSnapshot, Owner, PodSnapshot, Role } from "../../../proto/snapshot.ts";
import { clean } from "../../base/text.ts";
import { msOf } from "../../base/time.ts";
import { claims, type EngineBehaviour } from "../engine.ts";
import { findDiskLimits } from "./disk-limits.ts";
import { failedPull } from "./failed-pull.ts";
import { findFolders } from "./folders.ts";
import { kubeletEviction } from "./kubelet-eviction.ts";
import { containerObstacle } from "./obstacles.ts";
import { findOtherResources } from "./other-resources.ts";
import { progressSettings } from "./progress-settings.ts";
import { containerResize, declaredMemory, podResize } from "./resize.ts";
import { findTies } from "./ties.ts";

/** Reduces a Pod to what the rules need. Returns nothing for a pod that is not a step. */
export function toSnapshot(pod: V1Pod, engines: readonly EngineBehaviour[]): PodSnapshot | undefined {
  const { metadata, spec, status = {} } = pod;
  if (!metadata?.uid || !metadata.name || !metadata.namespace || !spec) return undefined;
  const owner = ownerOf(pod);
  const engine = engines.find((candidate) => claims(candidate, pod, owner));
  const description = engine?.describe(pod, owner);
  if (!engine || !description) return undefined;
  const { roleOf, traits } = description;
  const statuses = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  const describe = (container: V1Container, role: Role): ContainerSnapshot => {
    const own = statuses.find(({ name }) => name === container.name);
    const ties = role === "helper" ? [] : findTies(pod, container, description.isOwnVolume);
    return { ...containerOf(pod, container, role, own), ...(ties.length > 0 && { ties }) };
  };
  const condition = (type: string) => status.conditions?.find((candidate) => candidate.type === type);
  const sandbox = condition("PodReadyToStartContainers");
  const disruption = condition("DisruptionTarget");
  return compact<PodSnapshot>({
    uid: metadata.uid,
    name: metadata.name,
    namespace: metadata.namespace,
    engine: engine.name,
    owner,
    ...traits,
    phase: (status.phase ?? "Pending") as PodSnapshot["phase"],
    statusReason: word(status.reason),
    restartPolicy: spec.restartPolicy ?? "Always",
    sandboxReady: sandbox?.status === "True" ? true : sandbox?.status === "False" ? false : undefined,
    hasAddress: !!status.podIP && !spec.hostNetwork,
    runtime: word(statuses.find(({ containerID }) => containerID)?.containerID?.split("://")[0]),
    hasRuntimeClass: !!spec.runtimeClassName,
    memoryLimit: spec.resources?.limits?.memory,
    memoryRequest: spec.resources?.requests?.memory,
    cpuLimit: spec.resources?.limits?.cpu,
    cpuRequest: spec.resources?.requests?.cpu,
    ...podResize(pod),
    deadlineSeconds: spec.activeDeadlineSeconds,
    deletion: metadata.deletionTimestamp && {
      deadline: msOf(metadata.deletionTimestamp) ?? 0,
      graceSeconds: metadata.deletionGracePeriodSeconds ?? 0,
      finalizers: (metadata.finalizers ?? []).slice(0, 10).map((name) => clean(name)),
    },
    disruption: disruption?.status === "True" ? (word(disruption.reason) ?? "Disrupted") : undefined,
    restartsAll: condition("AllContainersRestarting")?.status === "True" || restartsAll(pod, statuses) || undefined,
    eviction: status.reason === "Evicted" ? kubeletEviction(status.message) : undefined,
    hasDiskLimit: hasDiskLimit(pod) || undefined,
    diskLimits: findDiskLimits(pod),
    keep: isKept(metadata.annotations?.[KEEP_ANNOTATION] ?? metadata.labels?.[KEEP_ANNOTATION]),
    keepLogs: keepsLogs(metadata.annotations?.[KEEP_LOGS_ANNOTATION]),
    containers: [
      ...(spec.initContainers ?? []).map((c) => describe(c, c.restartPolicy === "Always" ? "native-sidecar" : "init")),
      ...spec.containers.map((container) => describe(container, roleOf(container))),
    ],
    ...progressSettings(pod, description),
  });
}

/** Whoever wrote `True` or `yes`, or made it a label, meant the pod to be kept. */
function isKept(value: string | undefined): boolean {
  return value !== undefined && !/^\s*(false|no|off|0)\s*$/i.test(value);
}

/** Logs can hold secrets, so a value that is no clear yes counts as a no. */
function keepsLogs(value: string | undefined): boolean | undefined {
  return value === undefined ? undefined : /^(true|yes|on|1)$/i.test(value.trim());
}

/** Whether a container has exited with a code that one of its `RestartAllContainers` rules matches. */
function restartsAll({ spec }: V1Pod, statuses: V1ContainerStatus[]): boolean {
  return [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].some(({ name, restartPolicyRules }) => {
    const exitCode = statuses.find((status) => status.name === name)?.state?.terminated?.exitCode;
    if (exitCode === undefined) return false;
    const rule = restartPolicyRules?.find(
      ({ exitCodes }) => !!exitCodes?.values?.includes(exitCode) === (exitCodes?.operator === "In"),
    );
    return rule?.action === "RestartAllContainers";
  });
}

function hasDiskLimit({ spec }: V1Pod): boolean {
  const containers = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
  return (
    containers.some(({ resources }) => resources?.limits?.["ephemeral-storage"]) ||
    !!spec?.volumes?.some(({ emptyDir }) => emptyDir?.sizeLimit)
  );
}

function memoryVolumesOf({ spec }: V1Pod, { volumeMounts = [] }: V1Container): string[] | undefined {
  const names = (spec?.volumes ?? [])
    .filter(({ name, emptyDir }) => emptyDir?.medium === "Memory" && volumeMounts.some((mount) => mount.name === name))
    .map(({ name }) => name);
  return names.length > 0 ? names : undefined;
}

/** A container that never started has no start time, or that of 1970. */
function ranMsOf(run: V1ContainerStateTerminated | undefined): number | undefined {
  const [from = 0, to = 0] = [run?.startedAt, run?.finishedAt].map((time) => msOf(time));
  return from > 0 && to >= from ? to - from : undefined;
}

function startGateOf(container: V1Container, status: V1ContainerStatus | undefined): ContainerSnapshot["startGate"] {
  if (status?.started) return undefined;
  if (
    container.lifecycle?.postStart &&
    !status?.state?.running &&
    !status?.state?.terminated &&
    !status?.lastState?.terminated
  )
    return "postStart";
  return container.startupProbe && "startupProbe";
}

function ownerOf({ metadata }: V1Pod): Owner | undefined {
  const owner = metadata?.ownerReferences?.find(({ controller }) => controller);
  if (!owner) return undefined;
  return {
    apiVersion: clean(owner.apiVersion),
    kind: clean(owner.kind),
    name: clean(owner.name),
    uid: clean(owner.uid, 64),
  };
}

function containerOf(
  pod: V1Pod,
  container: V1Container,
  role: Role,
  status: V1ContainerStatus | undefined,
): ContainerSnapshot {
  const { waiting, running, terminated } = status?.state ?? {};
  const { limits, requests } = container.resources ?? {};
  const previous = status?.lastState?.terminated;
  const reason = word(terminated?.reason ?? waiting?.reason);
  const restartsAlone =
    role !== "native-sidecar" &&
    (container.restartPolicyRules?.length || /Always|OnFailure/.test(container.restartPolicy ?? ""));
  return compact<ContainerSnapshot>({
    name: container.name,
    role,
    state: terminated ? "terminated" : running ? "running" : "waiting",
    id: idOf(status?.containerID ?? terminated?.containerID),
    reason,
    exitCode: terminated?.exitCode,
    ...containerObstacle(startErrorOf(status)),
    ...failedPull(pod, container, waiting),
    memoryLimit: limits?.memory,
    memoryRequest: requests?.memory,
    ...containerResize(container, status),
    declaredMemory: declaredMemory(pod, container.name),
    cpuLimit: limits?.cpu,
    cpuRequest: requests?.cpu,
    otherResources: role === "helper" ? undefined : findOtherResources(container),
    memoryVolumes: memoryVolumesOf(pod, container),
    folders: (terminated ?? previous)?.exitCode ? findFolders(pod, container) : undefined,
    ranMs: ranMsOf(terminated),
    restarts: status?.restartCount || undefined,
    previous:
      previous &&
      compact({ id: idOf(previous.containerID), reason: word(previous.reason), exitCode: previous.exitCode }),
    startGate: startGateOf(container, status),
    restartsAlone: restartsAlone ? true : undefined,
  });
}

/** A back-off's message gives no cause, and any termination message but a `StartError`'s is the workload's own. */
function startErrorOf(status: V1ContainerStatus | undefined): string | undefined {
  const { waiting, terminated } = status?.state ?? {};
  if (waiting && waiting.reason !== "CrashLoopBackOff") return waiting.message;
  const run = waiting ? status?.lastState?.terminated : terminated;
  return run?.reason === "StartError" ? run.message : undefined;
}

function idOf(containerId: string | undefined): string | undefined {
  return containerId?.match(/:\/\/(\w{1,16})/)?.[1];
}

/** Old kubelets put a whole error where a reason belongs. */
function word(text: string | undefined): string | undefined {
  if (!text) return undefined;
  return /^[\w.-]{1,64}$/.test(text) ? text : "Other";
}

function compact<T extends object>(object: T): T {
  const defined: Partial<T> = {};
  for (const key in object) if (object[key] !== undefined) defined[key] = object[key];
  return defined as T;
}
