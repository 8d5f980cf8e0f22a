import type { KubeletEviction } from "../../proto/snapshot.ts";
import { memoryQuantity, parseSize } from "../base/units.ts";
import type { EngineFiles } from "../model/engine.ts";
import { isTerminal } from "../model/pod.ts";
import type { Diagnosis, Rule } from "../model/rule.ts";
import type { Symptom } from "../model/symptom.ts";

const WRITE_LESS = "or have the step write less. Run unchanged, it will be evicted again.";

/** The kubelet's own evictions. One through the Eviction API is `PodDeletedWhileRunning`. */
export const podEvicted: Rule<"events"> = {
  reason: "PodEvicted",
  severity: 145,
  effect: "damages",
  class: "infrastructure",
  defaultAction: "report",
  afterMs: { report: 0 },
  needs: { events: "watched" },
  check({ pod, facts, engine }): Diagnosis {
    if (!isTerminal(pod)) return undefined;
    const eviction = pod.eviction ?? facts.events?.value.eviction;
    if (!eviction) return facts.events ? undefined : "unknown";
    return evictionSymptom(eviction, pod.phase === "Succeeded", engine.ownFiles?.(pod));
  },
};

export function evictionSymptom(eviction: KubeletEviction, hasSucceeded: boolean, files?: EngineFiles): Symptom {
  const [why, fix] = (files && blameEngineFiles(eviction, files)) ?? describe(eviction);
  const doubt = hasSucceeded ? "; it exited 0 when it was told to stop, so its work may be incomplete" : "";
  return {
    cause: eviction.cause,
    subject: [eviction.name, eviction.limit, hasSucceeded].join(" "),
    ...(eviction.limit && { class: "resources" }),
    summary: `the kubelet evicted the pod ${why}${doubt}.`,
    fix: doubt ? `Check its output before anything uses it. ${fix}` : fix,
  };
}

/** Returns nothing where they take little of the limit. */
function blameEngineFiles(
  eviction: KubeletEviction,
  { words, mostBytes }: EngineFiles,
): [why: string, fix: string] | undefined {
  const limitBytes = parseSize(eviction.limit ?? "") ?? Infinity;
  if (eviction.cause !== "pod-disk-limit" || limitBytes > mostBytes * 4) return undefined;
  const [why, fix] = describe(eviction);
  const raise = `Raise that limit to ${memoryQuantity(mostBytes * 2)} more than the step writes. The engine's own files leave it little or no room.`;
  return [`${why}, which also counts ${words}`, limitBytes <= mostBytes ? raise : fix];
}

function describe({ cause, name, limit }: KubeletEviction): [why: string, fix: string] {
  switch (cause) {
    case "pod-disk-limit":
      return [`for using more than its ephemeral-storage limit of ${limit}`, `Raise that limit, ${WRITE_LESS}`];
    case "container-disk-limit":
      return [
        `because container "${name}" used more than its ephemeral-storage limit of ${limit}`,
        `Raise that limit, ${WRITE_LESS}`,
      ];
    case "volume-size-limit":
      return [`because volume "${name}" grew past its sizeLimit of ${limit}`, `Raise the sizeLimit, ${WRITE_LESS}`];
    case "node-pressure":
      return [
        `because the node was low on ${name}`,
        name === "memory" || name === "ephemeral-storage"
          ? `Request as much ${name} as the step uses, since pods that exceed their request are evicted first. Then run it again, if it is safe to repeat.`
          : `Find what uses up the node's ${name}. Then run the step again, if it is safe to repeat.`,
      ];
    case "rejected":
      return [`before it started, because the node had ${name}`, "Run the step again. If that recurs, check the node."];
    default:
      return [
        "for a cause that it did not name",
        "Read the pod's status message and the node's conditions before you run the step again.",
      ];
  }
}
