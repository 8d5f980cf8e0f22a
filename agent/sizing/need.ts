import type { ContainerRunUsage, MemoryAtKill, OomKills } from "../../proto/observation.ts";
import type { Resize } from "../../proto/resize.ts";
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
  const { pod, facts } = step;
  const resize = facts.resizes?.value[container.name];
  const declared = resize?.declared ?? askedMemory(container);
  const podLimitBytes = parseSize(pod.memoryLimit ?? "") ?? 0;
  const limitBytes = declared.limitBytes || podLimitBytes;
  const runs = Object.entries(facts.usageSoFar?.value ?? {}).filter(
    ([id, { name }]) => name === container.name || id === container.id || id === container.previous?.id,
  );
  const kills = [container, container.previous].flatMap((run) =>
    run?.reason === "OOMKilled" || facts.oomKills?.value[run?.id ?? ""] ? [run?.id ?? ""] : [],
  );
  const findLimitHit = (id: string): number => {
    const scope = findKillScope(step, id);
    if (scope === "node") return 0;
    if (resize) return limitAtKill(container, resize, facts.usageSoFar?.value[id]?.memory).bytes;
    return (scope === "pod" && podLimitBytes) || limitBytes;
  };
  const hits = [
    ...kills.map(findLimitHit),
    ...(runs.some(([, run]) => run.thrashed) ? [raisedLimit(container, resize) ?? limitBytes] : []),
  ];
  const peaks = runs.map(([, run]) => (run.peakBytes ?? 0) + bytesLeftFor(container, run));
  return { ...declared, limitBytes, peakBytes: Math.max(0, ...peaks), hitBytes: Math.max(0, ...hits) };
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

/** The status of a container that has ended shows the raised limit, even if the kill came before it took effect. */
export function limitAtKill(
  container: ContainerSnapshot,
  resize: Resize,
  memory: MemoryAtKill | undefined,
): { bytes: number; wasRaiseLate: boolean } {
  const { declared, fromBytes, toBytes, refusal } = resize;
  const granted = raisedLimit(container, resize) ?? declared.limitBytes;
  const diedAtOldLimit = toBytes > fromBytes * 1.05 && (memory?.heldBytes || Infinity) <= fromBytes * 1.01;
  const wasRaiseLate = !refusal && toBytes > fromBytes && (granted < toBytes || diedAtOldLimit);
  return { bytes: wasRaiseLate ? fromBytes : granted, wasRaiseLate };
}
