import type { ContainerRunUsage, MemoryAtKill, OomKills } from "../../proto/observation.ts";
import type { MemorySizes, Resize } from "../../proto/resize.ts";
import type { ContainerSnapshot, PodSnapshot } from "../../proto/snapshot.ts";
import { parseSize } from "../base/units.ts";
import { askedMemory, raisedLimit } from "../model/memory.ts";
import type { Readings } from "../model/readings.ts";
import type { MemoryNeed } from "./shortage.ts";

/** A pod with what its node knows of its memory. */
export interface MeasuredPod {
  pod: PodSnapshot;
  facts: Pick<Readings, "oomKills" | "usageSoFar" | "resizes">;
}

/** Less than this in memory volumes is not worth a word. */
const NOTABLE_LEFT_BYTES = 4 * 2 ** 20;

/** What all the runs of a container have shown. One with no limit of its own is held to its pod's. */
export function findMemoryNeed(step: MeasuredPod, container: ContainerSnapshot): MemoryNeed {
  const { facts } = step;
  const resize = facts.resizes?.value[container.name];
  const declared = findDeclared(step, container);
  const runs = listRuns(step, container).map(([, run]) => run);
  const hits = [
    ...findKills(step, container).values(),
    ...(runs.some((run) => run.thrashed) ? [raisedLimit(container, resize) ?? declared.limitBytes] : []),
  ];
  const peaks = runs.map((run) => (run.peakBytes ?? 0) + bytesLeftFor(container, run));
  return { ...declared, peakBytes: Math.max(0, ...peaks), hitBytes: Math.max(0, ...hits) };
}

/** By the id of each run that was OOM-killed, the limit that it hit. That is zero where its node ran short. */
export function findKills(step: MeasuredPod, container: ContainerSnapshot): Map<string, number> {
  const { pod, facts } = step;
  const resize = facts.resizes?.value[container.name];
  const findLimitHit = (id: string): number => {
    const scope = findKillScope(step, id);
    if (scope === "node") return 0;
    if (resize) return limitAtKill(container, resize, facts.usageSoFar?.value[id]?.memory).bytes;
    return (scope === "pod" && parseSize(pod.memoryLimit ?? "")) || findDeclared(step, container).limitBytes;
  };
  const kills = new Map<string, number>();
  for (const [id, { killedAtBytes }] of listRuns(step, container))
    if (killedAtBytes !== undefined) kills.set(id, killedAtBytes);
  for (const { id = "", reason } of [container.previous ?? {}, container])
    if (reason === "OOMKilled" || facts.oomKills?.value[id]) kills.set(id, findLimitHit(id));
  return kills;
}

function findDeclared({ pod, facts }: MeasuredPod, container: ContainerSnapshot): MemorySizes {
  const declared = facts.resizes?.value[container.name]?.declared ?? askedMemory(container);
  return { ...declared, limitBytes: declared.limitBytes || (parseSize(pod.memoryLimit ?? "") ?? 0) };
}

function listRuns({ facts }: MeasuredPod, container: ContainerSnapshot): [id: string, ContainerRunUsage][] {
  return Object.entries(facts.usageSoFar?.value ?? {}).filter(
    ([id, { name }]) => name === container.name || id === container.id || id === container.previous?.id,
  );
}

/** Files that ended containers left in memory volumes. A sidecar does not answer for them, or they would count twice. */
export function bytesLeftFor({ role }: ContainerSnapshot, run: ContainerRunUsage | undefined): number {
  const bytes = run?.leftBytes ?? 0;
  return (role === "init" || role === "main") && bytes >= NOTABLE_LEFT_BYTES ? bytes : 0;
}

/** Whose memory ran out when this run of a container was killed. */
export function findKillScope({ facts }: MeasuredPod, runId: string): OomKills["scope"] {
  const { memory, leftBytes = 0 } = facts.usageSoFar?.value[runId] ?? {};
  const isCrowded = leftBytes >= NOTABLE_LEFT_BYTES && memory?.scope === undefined;
  return facts.oomKills?.value[runId]?.scope ?? (isCrowded ? "pod" : memory?.scope);
}

/**
 * The status of a container that has ended shows the raised limit, even if the kill came before it took effect. It can
 * also lag behind a raise, so what the container held rules out the limits below that.
 */
export function limitAtKill(
  container: ContainerSnapshot,
  resize: Resize,
  memory: MemoryAtKill | undefined,
): { bytes: number; wasRaiseLate: boolean } {
  const { declared, fromBytes, toBytes, refusal } = resize;
  const roomy = [declared.limitBytes, ...resize.askedBytes].filter((bytes) => (memory?.heldBytes ?? 0) <= bytes * 1.05);
  const leastBytes = roomy.length > 0 ? Math.min(...roomy) : 0;
  const granted = Math.max(leastBytes, raisedLimit(container, resize) ?? declared.limitBytes);
  const diedAtOldLimit = toBytes > fromBytes * 1.05 && (memory?.heldBytes || Infinity) <= fromBytes * 1.01;
  const wasRaiseLate = !refusal && toBytes > fromBytes && (granted < toBytes || diedAtOldLimit);
  return { bytes: wasRaiseLate ? fromBytes : granted, wasRaiseLate };
}
