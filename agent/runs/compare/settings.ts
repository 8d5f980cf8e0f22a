import type { SettingGroup } from "../../../proto/run-samples.ts";
import type { ContainerSnapshot, PodSnapshot } from "../../../proto/snapshot.ts";
import type { PodUsage } from "../../../proto/usage.ts";
import { clean } from "../../base/text.ts";
import { parseQuantity } from "../../base/units.ts";
import { engineOf } from "../../engines/catalog.ts";
import type { RunPod } from "../../model/run.ts";
import { toQuantity } from "../../sizing/quantity.ts";
import type { StepAnswer } from "../answer.ts";
import { findSlowestMember, groupAttempts, type Subject } from "./sample.ts";

type Values = SettingGroup["values"];
type Sized = Pick<ContainerSnapshot, "memoryRequest" | "memoryLimit" | "cpuRequest" | "cpuLimit"> &
  Partial<ContainerSnapshot>;

/** What a run's pods were given, which is no secret. `hide` takes the values of parameters out of an image's name. */
export function readPodSettings(subject: Subject, pods: RunPod[], hide: (text: string) => string): SettingGroup[] {
  const byUid = new Map(pods.map((pod) => [pod.snapshot.uid, pod]));
  const findPod = ({ pod }: StepAnswer): RunPod[] => [byUid.get(pod?.uid ?? "") ?? []].flat();
  return [...groupAttempts(subject)].flatMap(([step, attempts]) => {
    const failed = attempts.filter(({ verdict }) => verdict === "failed");
    const telling = [...attempts, ...findSlowestMember(subject, attempts), ...failed];
    // A retry may be given more than the first attempt was.
    const first = attempts.filter(({ attempt = 1 }) => attempt === 1).flatMap(findPod);
    const { usage } = telling.findLast((attempt) => attempt.usage) ?? {};
    return [
      ...readImages(step, telling.flatMap(findPod), hide),
      ...keepAgreed(
        first.flatMap(({ snapshot }) => readResources(step, snapshot)),
        isSameQuantity,
      ),
      ...(usage ? [{ kind: "nodeType" as const, step, values: describeNode(usage) }] : []),
    ];
  });
}

export function placeOf({ kind, step, container }: Omit<SettingGroup, "values">): string {
  return JSON.stringify([kind, step, container]);
}

/** Where the members of a fan-out differ, two runs could differ merely in which of them have started. */
export function keepAgreed(groups: SettingGroup[], isSame: (a: string, b: string) => boolean): SettingGroup[] {
  const agree = (a: Values, b: Values): boolean =>
    a.length === b.length && a.every(([name, value], place) => b[place]?.[0] === name && isSame(value, b[place][1]));
  return [...Map.groupBy(groups, placeOf).values()].flatMap(([first, ...others]) =>
    first && others.every(({ values }) => agree(first.values, values)) ? [first] : [],
  );
}

function listOwnContainers(pod: PodSnapshot): ContainerSnapshot[] {
  const { ownContainers } = engineOf(pod);
  return pod.containers.filter(({ name, role }) => role !== "helper" && !ownContainers?.[role]?.test(name));
}

/** Nodes can hold different images under one tag, and the last pod's counts. */
function readImages(step: string, pods: RunPod[], hide: (text: string) => string): SettingGroup[] {
  const byContainer = new Map<string, Map<string, string>>();
  for (const { snapshot, containers, images } of pods) {
    for (const { name } of listOwnContainers(snapshot)) {
      const image = containers[name]?.image;
      const digests = byContainer.get(name) ?? new Map<string, string>();
      if (image) byContainer.set(name, digests.set(image, images[name] ?? digests.get(image) ?? ""));
    }
  }
  return [...byContainer].map(([container, digests]) => ({
    ...{ kind: "image", step, container },
    values: [...digests].map(([image, digest]) => [hide(image), digest]),
  }));
}

function readResources(step: string, pod: PodSnapshot): SettingGroup[] {
  const read = ({ name: container, declaredMemory, otherResources, ...sizes }: Sized): SettingGroup[] => {
    const memory = declaredMemory
      ? {
          request: toQuantity("memory", declaredMemory.requestBytes),
          limit: toQuantity("memory", declaredMemory.limitBytes),
        }
      : { request: sizes.memoryRequest, limit: sizes.memoryLimit };
    const requests = { memory: memory.request, cpu: sizes.cpuRequest, ...otherResources?.requests };
    const limits = { memory: memory.limit, cpu: sizes.cpuLimit, ...otherResources?.limits };
    return [
      { kind: "request", step, container, values: toValues(requests) },
      { kind: "limit", step, container, values: toValues(limits) },
    ];
  };
  const { memoryRequest, memoryLimit, cpuRequest, cpuLimit } = pod;
  const whole = { memoryRequest, memoryLimit, cpuRequest, cpuLimit };
  return [...listOwnContainers(pod), ...(Object.values(whole).some(Boolean) ? [whole] : [])].flatMap(read);
}

export function isSameQuantity(a: string, b: string): boolean {
  return (parseQuantity(a) ?? a) === (parseQuantity(b) ?? b);
}

/** Nodes of one type differ a little in their memory. */
function describeNode({ nodeType, node: { cpuCores, memoryBytes } = {} }: PodUsage): Values {
  const size = cpuCores && memoryBytes && `${Math.ceil(cpuCores)} cores and ${Math.round(memoryBytes / 2 ** 30)}Gi`;
  return toValues(nodeType ? { type: nodeType } : { size: size || undefined });
}

function toValues(fields: Record<string, string | undefined>): Values {
  return Object.entries(fields).flatMap(([name, value]): Values => (value ? [[clean(name), clean(value)]] : []));
}
