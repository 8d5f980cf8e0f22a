import type { MemoryAtKill, OomKills } from "../../../proto/observation.ts";
import type { Resize } from "../../../proto/resize.ts";
import type { ContainerSnapshot, PodSnapshot } from "../../../proto/snapshot.ts";
import { quoted } from "../../base/text.ts";
import { formatRoughly, formatSize, parseSize } from "../../base/units.ts";
import { raisedLimit } from "../../model/memory.ts";
import { hasSucceeded } from "../../model/pod.ts";
import type { RuleInput } from "../../model/rule.ts";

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
}

export function shortage(
  input: RuleInput<OomFacts>,
  container: ContainerSnapshot,
  runId: string | undefined,
): Shortage {
  const kills = killsIn(input, runId);
  const memory = input.facts.usageSoFar?.value[runId ?? ""]?.memory;
  const size = kills?.rssBytes === undefined ? "" : ` at ${formatSize(kills.rssBytes)}`;
  const victim = kills?.victim ? ` (the kernel killed "${kills.victim}"${size})` : "";
  const scope = kills?.scope ?? memory?.scope;
  const resize = scope === "node" ? undefined : input.facts.resizes?.value[container.name];
  const { what, fix } = resize
    ? raisedLimitHit(container, resize, memory)
    : limitHit(input.pod, container, scope, memory?.heldBytes);
  const isInFiles = !!memory?.heldBytes && memory.volumeBytes > memory.heldBytes / 2;
  return {
    what: what + victim,
    measured: memory?.heldBytes ? describeMemory(container, memory, isInFiles) : "",
    fix: isInFiles ? `${fix} Or keep those files on disk, since a memory volume counts against the limit.` : fix,
  };
}

/** What it needed is unknown, since it was stopped. Doubling finds that in few tries. */
export function limitToTry(limit: string | undefined): string {
  const bytes = parseSize(limit ?? "");
  return bytes ? ` Try ${formatSize(2 * bytes)}.` : "";
}

/** The status of a container that has ended shows the raised limit, even if the kill came before it took effect. */
function raisedLimitHit(
  container: ContainerSnapshot,
  resize: Resize,
  memory: MemoryAtKill | undefined,
): Omit<Shortage, "measured"> {
  const { declared, fromBytes, toBytes, refusal } = resize;
  const granted = raisedLimit(container, resize) ?? declared.limitBytes;
  const diedAtOldLimit = toBytes > fromBytes * 1.05 && (memory?.heldBytes || Infinity) <= fromBytes * 1.01;
  const wasLate = !refusal && toBytes > fromBytes && (granted < toBytes || diedAtOldLimit);
  const limit = formatSize(wasLate ? fromBytes : granted);
  const own = formatSize(declared.limitBytes);
  const hit = limit === own ? `hit its ${own} limit` : `was raised from ${own} to ${limit}, still grew to that limit`;
  return {
    what: wasLate ? `${hit} before a raise could take effect` : hit,
    fix: `${limit === own ? "Raise" : "Look for a leak, or raise"} its memory limit.${limitToTry(limit)}`,
  };
}

function limitHit(
  pod: PodSnapshot,
  container: ContainerSnapshot,
  scope: OomKills["scope"],
  heldBytes: number | undefined,
): Omit<Shortage, "measured"> {
  const limit = container.memoryLimit;
  // A container with no limit of its own is held to the pod's.
  if (pod.memoryLimit && (scope === "pod" || (!limit && scope !== "node"))) {
    return {
      what: `hit the pod's ${pod.memoryLimit} limit`,
      fix: `Raise the pod's memory limit, in spec.resources.${limitToTry(pod.memoryLimit)}`,
    };
  }
  if (limit && pod.memoryLimit && scope !== "node") {
    const what = scope ? `hit its ${limit} limit` : `hit its ${limit} limit or the pod's ${pod.memoryLimit}`;
    return { what, fix: `Raise its memory limit, and the pod's in spec.resources by as much.${limitToTry(limit)}` };
  }
  if (limit && scope !== "node")
    return { what: `hit its ${limit} limit`, fix: `Raise its memory limit.${limitToTry(limit)}` };
  const who = scope ? { node: "the node", pod: "the pod", container: "it" }[scope] : "the node or the pod";
  const despite = limit ? `below its ${limit} limit` : "with no limit of its own";
  const request = Math.min(2 * (heldBytes ?? 0), parseSize(limit ?? "") ?? Infinity);
  return {
    what: `was OOM-killed ${despite} when ${who} ran short of memory`,
    fix: `Give it a memory request that covers what it uses.${request > 0 ? ` Try ${formatSize(request)}.` : ""}`,
  };
}

function describeMemory({ memoryVolumes }: ContainerSnapshot, memory: MemoryAtKill, isInFiles: boolean): string {
  const { heldBytes, volumeBytes, grownBytes, grownInMs } = memory;
  const place = memoryVolumes ? `memory volume ${quoted(memoryVolumes)}` : "/dev/shm or other shared memory";
  const holder = isInFiles
    ? `Files in ${place} held ${formatSize(volumeBytes)}`
    : `Its processes held ${formatSize(heldBytes - volumeBytes)}`;
  const growth = grownBytes < heldBytes / 100 ? "was hardly growing" : `grew by ${formatSize(grownBytes)}`;
  return ` ${holder}, and its memory ${growth} in the last ${formatRoughly(grownInMs)}.`;
}
