import type { DiskPeak } from "../../proto/observation.ts";
import type { KubeletEviction, PodSnapshot } from "../../proto/snapshot.ts";
import { memoryQuantity, parseSize } from "../base/units.ts";
import { describeDiskPeak } from "../model/describe-disk.ts";
import { diskLimitToSet, EPHEMERAL_STORAGE } from "../model/disk.ts";
import type { EngineFiles } from "../model/engine.ts";
import { isTerminal } from "../model/pod.ts";
import type { Diagnosis, Rule } from "../model/rule.ts";
import type { Symptom } from "../model/symptom.ts";
import { diskSizeToSet } from "./shared/disk-size.ts";

const WRITE_LESS = "or have the step write less. Run unchanged, it will be evicted again.";

/** The kubelet's own evictions. One through the Eviction API is `PodDeletedWhileRunning`. */
export const podEvicted: Rule<"events" | "disk"> = {
  reason: "PodEvicted",
  severity: 145,
  effect: "damages",
  class: "infrastructure",
  defaultAction: "report",
  afterMs: { report: 0 },
  needs: { events: "watched", disk: "watched" },
  check({ pod, facts, engine }): Diagnosis {
    if (!isTerminal(pod)) return undefined;
    const eviction = pod.eviction ?? facts.events?.value.eviction;
    if (!eviction) return facts.events ? undefined : "unknown";
    return evictionSymptom(eviction, pod.phase === "Succeeded", engine.ownFiles?.(pod), facts.disk?.value.peak, pod);
  },
};

export function evictionSymptom(
  eviction: KubeletEviction,
  hasSucceeded: boolean,
  files?: EngineFiles,
  peak?: DiskPeak,
  pod?: PodSnapshot,
): Symptom {
  const [why, usualFix] = (files && blameEngineFiles(eviction, files, !!peak)) ?? describe(eviction);
  const isForDisk = peak && (eviction.limit || eviction.name === EPHEMERAL_STORAGE);
  const measured = isForDisk ? ` Its disk use peaked at ${describeDiskPeak(peak)}.` : "";
  const { fix = usualFix, size } = (peak && suggestLimit(eviction, peak, pod)) ?? {};
  const doubt = hasSucceeded ? "; it exited 0 when it was told to stop, so its work may be incomplete" : "";
  return {
    cause: eviction.cause,
    subject: [eviction.name, eviction.limit, hasSucceeded].join(" "),
    ...(eviction.limit && { class: "resources" }),
    summary: `the kubelet evicted the pod ${why}${doubt}.${measured}`,
    fix: doubt ? `Check its output before anything uses it. ${fix}` : fix,
    size,
  };
}

/** The step was stopped before it had written all that it would, so this is a size to try. */
function suggestLimit(
  { cause, name, limit = "" }: KubeletEviction,
  { bytes, shares, isLowerBound }: DiskPeak,
  pod: PodSnapshot | undefined,
): Pick<Symptom, "fix" | "size"> | undefined {
  const limitBytes = parseSize(limit);
  if (!limitBytes) return undefined;
  const { largestVolume } = shares;
  const volumeBytes = largestVolume && largestVolume.name === name ? largestVolume.bytes : 0;
  const wanted = diskLimitToSet(Math.max(limitBytes, cause === "volume-size-limit" ? volumeBytes : bytes));
  const size = memoryQuantity(wanted);
  if (cause === "volume-size-limit") return { fix: `Raise the sizeLimit to ${size}, ${WRITE_LESS}` };
  const isUnseen =
    !isLowerBound && (cause === "container-disk-limit" ? (shares.logBytes ?? 0) : bytes) < limitBytes / 2;
  const hint =
    " Most of it was probably in the writable layer, which is whatever a container writes outside its volumes.";
  return {
    fix: `Raise that limit to ${size} if the namespace allows it, ${WRITE_LESS}${isUnseen ? hint : ""}`,
    size: diskSizeToSet(wanted, limitBytes, cause === "pod-disk-limit" ? pod : undefined),
  };
}

/** Returns nothing where they take little of the limit, or leave room and have been measured. */
function blameEngineFiles(
  eviction: KubeletEviction,
  { words, mostBytes }: EngineFiles,
  isMeasured: boolean,
): [why: string, fix: string] | undefined {
  const limitBytes = parseSize(eviction.limit ?? "") ?? Infinity;
  if (eviction.cause !== "pod-disk-limit" || limitBytes > mostBytes * (isMeasured ? 1 : 4)) return undefined;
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
