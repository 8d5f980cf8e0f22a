import type { SizeToSet } from "../../../proto/findings.ts";
import type { MemoryAtKill, OomKills } from "../../../proto/observation.ts";
import type { Resize } from "../../../proto/resize.ts";
import type { ContainerSnapshot, PodSnapshot } from "../../../proto/snapshot.ts";
import { sum } from "../../base/sum.ts";
import { quoted } from "../../base/text.ts";
import { formatRoughly, formatSize, memoryQuantity, parseSize } from "../../base/units.ts";
import { askedMemory } from "../../model/memory.ts";
import { hasSucceeded } from "../../model/pod.ts";
import type { RuleInput } from "../../model/rule.ts";
import { bytesLeftFor, findKillScope, findMemoryNeed, limitAtKill } from "../../sizing/need.ts";
import { podTotal } from "../../sizing/pod-total.ts";
import { limitToSet, type MemoryNeed, requestToSet } from "../../sizing/shortage.ts";

/** The kills that the kernel counted in one run of a container. */
export function killsIn({ facts }: RuleInput<"oomKills">, id: string | undefined): OomKills | undefined {
  return id === undefined ? undefined : facts.oomKills?.value[id];
}

/** An exit code of 137 is no evidence: the kubelet invents it, and any SIGKILL gives it. */
export function wasOomKilled(input: RuleInput<"oomKills">, run: { id?: string; reason?: string } | undefined): boolean {
  return run?.reason === "OOMKilled" || killsIn(input, run?.id) !== undefined;
}

/** A run that was killed, unless a later one has ended well. */
export function oomKilledRun(input: RuleInput<"oomKills">, container: ContainerSnapshot): { id?: string } | undefined {
  if (wasOomKilled(input, container)) return container;
  return !hasSucceeded(container) && wasOomKilled(input, container.previous) ? container.previous : undefined;
}

export type OomFacts = "oomKills" | "usageSoFar" | "resizes";

export const OOM_NEEDS = { oomKills: "watched", usageSoFar: "watched", resizes: "watched" } as const;

export interface Shortage {
  /** How memory ran out, in words that follow the container's name. */
  what: string;
  /** What held the memory and how fast it grew, as a sentence with a space before it. Empty if it was not measured. */
  measured: string;
  fix: string;
  /** The limit that the fix names. */
  limitBytes?: number;
  size?: SizeToSet;
}

export function shortage(input: RuleInput<OomFacts>, container: ContainerSnapshot, runId: string = ""): Shortage {
  const kills = killsIn(input, runId);
  const run = input.facts.usageSoFar?.value[runId];
  const memory = run?.memory;
  const rss = kills?.rssBytes === undefined ? "" : ` at ${formatSize(kills.rssBytes)}`;
  const victim = kills?.victim ? ` (the kernel killed "${kills.victim}"${rss})` : "";
  const scope = findKillScope(input, runId);
  const need = findMemoryNeed(input, container);
  const resize = scope === "node" ? undefined : input.facts.resizes?.value[container.name];
  const leftBytes = bytesLeftFor(container, run);
  // The pod of one container has that container's limit, and the kernel may name either.
  const isOwnLimit = !input.pod.memoryLimit && leftBytes === 0 && impliedPodLimit(input.pod) === need.limitBytes;
  // What it holds after a kill that nobody measured says nothing of what it needs.
  const atKillBytes = memory?.heldBytes || (kills?.rssBytes ?? 0);
  const peakBytes = atKillBytes > 0 || !kills ? Math.max(need.peakBytes, atKillBytes) : 0;
  const { what, fix, size } = resize
    ? raisedLimitHit(input.pod, container, resize, memory, need)
    : limitHit(
        input.pod,
        container,
        scope === "pod" && isOwnLimit && container.memoryLimit ? "container" : scope,
        need,
        peakBytes,
      );
  const isInFiles = !!memory?.heldBytes && memory.volumeBytes > memory.heldBytes / 2;
  const volumes = [...new Set(input.pod.containers.flatMap(({ memoryVolumes = [] }) => memoryVolumes))];
  const left = ` Files that an earlier container left in ${describePlace(volumes)} held ${formatSize(leftBytes)}.`;
  const ofHelper = container.role === "helper" && input.engine.helperMemoryFix;
  const onDisk = " Or keep those files on disk, since a memory volume counts against the limit.";
  return {
    what: what + victim,
    measured:
      (memory?.heldBytes ? describeMemory(container, memory, isInFiles) : "") +
      (leftBytes > 0 ? left : "") +
      (scope === "node" ? "" : describeWithheld(input, container)),
    fix: fix + (isInFiles || leftBytes > 0 ? onDisk : "") + (ofHelper ? ` ${ofHelper}` : ""),
    limitBytes: scope === "node" ? undefined : limitToSet(need),
    size,
  };
}

/** The memory limit that this need calls for, or the given request. With no limit of its own, a container has the pod's. */
export function sizeToSet(
  pod: PodSnapshot,
  container: ContainerSnapshot,
  need: MemoryNeed,
  request?: number,
): SizeToSet | undefined {
  const bytes = request ?? limitToSet(need);
  if (!bytes) return undefined;
  if (!request && !container.memoryLimit) return podLimitToSet(pod);
  const beside = pod.containers
    .filter(({ name, role }) => name !== container.name && role !== "init" && container.role !== "init")
    .map(askedMemory);
  const add = (field: "requestBytes" | "limitBytes"): number => sum(beside, (each) => each[field]);
  return {
    ...{ resource: "memory", field: request ? "request" : "limit", bytes },
    requestBytes: need.requestBytes || askedMemory(container).requestBytes,
    ...(need.limitBytes > 0 && { limitBytes: need.limitBytes }),
    ...(beside.length > 0 && { others: { requestBytes: add("requestBytes"), limitBytes: add("limitBytes") } }),
  };
}

function podLimitToSet({ memoryLimit }: PodSnapshot): SizeToSet | undefined {
  const need = atLimit(memoryLimit);
  const bytes = limitToSet(need);
  return bytes ? { resource: "memory", field: "pod-limit", bytes, limitBytes: need.limitBytes } : undefined;
}

/** A sentence with a space before it, or nothing if the container's last call for a raise was met. */
export function describeWithheld({ withheld }: RuleInput, { name }: ContainerSnapshot): string {
  const why = withheld?.[name];
  return typeof why === "string" ? ` A raise was withheld: ${why}.` : "";
}

/** A sentence with a space before it, or nothing if the limit is enough. */
export function limitToTry(need: MemoryNeed): string {
  return sizeToTry(limitToSet(need));
}

/** The need of a step that is known only to have reached this limit. */
export function atLimit(limit: string | undefined): MemoryNeed {
  const limitBytes = parseSize(limit ?? "") ?? 0;
  return { requestBytes: 0, limitBytes, peakBytes: 0, hitBytes: limitBytes };
}

function sizeToTry(bytes: number | undefined): string {
  return bytes ? ` Try ${memoryQuantity(bytes)}.` : "";
}

function raisedLimitHit(
  pod: PodSnapshot,
  container: ContainerSnapshot,
  resize: Resize,
  memory: MemoryAtKill | undefined,
  need: MemoryNeed,
): Omit<Shortage, "measured"> {
  const { bytes, wasRaiseLate } = limitAtKill(container, resize, memory);
  const [limit, own] = [formatSize(bytes), formatSize(resize.declared.limitBytes)];
  const hit = limit === own ? `hit its ${own} limit` : `was raised from ${own} to ${limit}, still grew to that limit`;
  return {
    what: wasRaiseLate ? `${hit} before a raise could take effect` : hit,
    fix: `${limit === own ? "Raise" : "Look for a leak, or raise"} its memory limit.${limitToTry(need)}`,
    size: sizeToSet(pod, container, need),
  };
}

function limitHit(
  pod: PodSnapshot,
  container: ContainerSnapshot,
  scope: OomKills["scope"],
  need: MemoryNeed,
  peakBytes: number,
): Omit<Shortage, "measured"> {
  const limit = container.memoryLimit;
  // A container with no limit of its own is held to the pod's.
  if (pod.memoryLimit && (scope === "pod" || (!limit && scope !== "node"))) {
    return {
      what: `hit the pod's ${pod.memoryLimit} limit`,
      fix: `Raise the pod's memory limit, in spec.resources.${limitToTry(atLimit(pod.memoryLimit))}`,
      size: podLimitToSet(pod),
    };
  }
  if (limit && pod.memoryLimit && scope !== "node") {
    const what = scope ? `hit its ${limit} limit` : `hit its ${limit} limit or the pod's ${pod.memoryLimit}`;
    return {
      what,
      fix: `Raise its memory limit, and the pod's in spec.resources by as much.${limitToTry(need)}`,
      size: sizeToSet(pod, container, need),
    };
  }
  if (limit && scope !== "node") {
    const podBytes = scope === "pod" ? impliedPodLimit(pod) : 0;
    const what = podBytes > 0 ? `hit the pod's ${formatSize(podBytes)} limit` : `hit its ${limit} limit`;
    return { what, fix: `Raise its memory limit.${limitToTry(need)}`, size: sizeToSet(pod, container, need) };
  }
  const who = scope ? { node: "the node", pod: "the pod", container: "it" }[scope] : "the node or the pod";
  const request = requestToSet({ ...need, peakBytes });
  const despite = limit ? `below its ${limit} limit` : "with no limit of its own";
  return {
    what: `was OOM-killed ${despite} when ${who} ran short of memory`,
    fix: `Give it a memory request that covers what it uses.${sizeToTry(request)}`,
    size: sizeToSet(pod, container, need, request),
  };
}

/** The limit that the kubelet gives a pod's cgroup from those of its containers. Zero if one of them has none. */
function impliedPodLimit({ containers }: PodSnapshot): number {
  const limits = containers.map((container) => ({
    amount: askedMemory(container).limitBytes,
    isInit: container.role === "init",
  }));
  return limits.every(({ amount }) => amount > 0) ? podTotal(limits) : 0;
}

function describePlace(memoryVolumes: string[] = []): string {
  return memoryVolumes.length > 0 ? `memory volume ${quoted(memoryVolumes)}` : "/dev/shm or other shared memory";
}

function describeMemory({ memoryVolumes }: ContainerSnapshot, memory: MemoryAtKill, isInFiles: boolean): string {
  const { heldBytes, volumeBytes, grownBytes, grownInMs } = memory;
  const holder = isInFiles
    ? `Files in ${describePlace(memoryVolumes)} held ${formatSize(volumeBytes)}`
    : `Its processes held ${formatSize(heldBytes - volumeBytes)}`;
  const growth = grownBytes < heldBytes / 100 ? "was hardly growing" : `grew by ${formatSize(grownBytes)}`;
  return ` ${holder}, and its memory ${growth} in the last ${formatRoughly(grownInMs)}.`;
}
