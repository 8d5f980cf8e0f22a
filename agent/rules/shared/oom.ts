import type { OomKills } from "../../../proto/observation.ts";
import type { ContainerSnapshot, PodSnapshot } from "../../../proto/snapshot.ts";
import { formatSize } from "../../base/units.ts";
import { hasSucceeded } from "../../core/pod.ts";
import type { RuleInput } from "../../core/rule.ts";

/** The kills that the kernel counted in one run of a container. */
export function killsIn({ facts }: RuleInput<"oomKills">, id: string | undefined): OomKills | undefined {
  return id === undefined ? undefined : facts.oomKills?.value[id];
}

/** An exit code of 137 is no evidence: the kubelet invents it, and any SIGKILL gives it. */
export function wasOomKilled(input: RuleInput<"oomKills">, run: { id?: string; reason?: string } | undefined): boolean {
  return run?.reason === "OOMKilled" || killsIn(input, run?.id) !== undefined;
}

/** How memory ran out, in words that follow the container's name, and what to do about it. */
export function shortage(
  pod: PodSnapshot,
  container: ContainerSnapshot,
  kills: OomKills | undefined,
): { what: string; fix: string } {
  const size = kills?.rssBytes === undefined ? "" : ` at ${formatSize(kills.rssBytes)}`;
  const victim = kills?.victim ? ` (the kernel killed "${kills.victim}"${size})` : "";
  const limit = container.memoryLimit;
  // A container with no limit of its own is held to the pod's.
  if (pod.memoryLimit && (kills?.scope === "pod" || (!limit && kills?.scope !== "node"))) {
    return {
      what: `hit the pod's ${pod.memoryLimit} limit${victim}`,
      fix: "Raise the pod's memory limit, in spec.resources.",
    };
  }
  if (limit && pod.memoryLimit && kills?.scope !== "node") {
    const what = kills?.scope ? `hit its ${limit} limit` : `hit its ${limit} limit or the pod's ${pod.memoryLimit}`;
    return { what: what + victim, fix: "Raise its memory limit, and the pod's in spec.resources by as much." };
  }
  if (limit && kills?.scope !== "node") {
    return { what: `hit its ${limit} limit${victim}`, fix: "Raise its memory limit." };
  }
  const place = { node: "the node", pod: "the pod", container: "it" };
  const who = kills?.scope ? place[kills.scope] : "the node or the pod";
  const despite = limit ? `below its ${limit} limit` : "with no limit of its own";
  return {
    what: `was OOM-killed ${despite} when ${who} ran short of memory${victim}`,
    fix: "Give it a memory request that covers what it uses.",
  };
}

/** A run that was killed, unless a later one has ended well. */
export function oomKilledRun(input: RuleInput<"oomKills">, container: ContainerSnapshot): { id?: string } | undefined {
  if (wasOomKilled(input, container)) return container;
  return !hasSucceeded(container) && wasOomKilled(input, container.previous) ? container.previous : undefined;
}
