import type { OtherResources } from "../../proto/snapshot.ts";
import { plural } from "../base/text.ts";
import { diskLimitToSet, NEAR_DISK_SHARE } from "../model/disk.ts";
import { isGuaranteed, type ResourceName } from "./formula.ts";
import { toQuantity } from "./quantity.ts";
import { hasTrait, type Trait } from "./setting.ts";
import { limitToSet } from "./shortage.ts";
import type { Suggestion } from "./size-pod.ts";
import type { UsageTotals } from "./totals.ts";

/** A step's pods that may need more than any that was measured. While there is one, nothing is lowered. */
export interface PodsWithoutFigures {
  unfinishedPods: number;
  unmeasuredPods: number;
}

interface Row extends PodsWithoutFigures, Record<ResourceName, Suggestion> {
  totals: UsageTotals;
  disk?: Suggestion;
  tightLimits?: boolean;
  others?: OtherResources;
  taskRequests?: { memory?: string; cpu?: string };
}

type Note = string | false | undefined;

const SPARED: [Trait, string][] = [
  ["heap", "its memory limit stays, since a heap may be sized from it"],
  ["memory-volume", "its memory limit stays, since a memory volume is sized from it"],
  ["limits.memory", "its memory limit stays, since the downward API hands it out"],
];

export function listNotes(row: Row): string[] {
  const { memory, cpu } = row.taskRequests ?? {};
  const task = [memory, cpu && `${cpu} CPU`].filter(Boolean).join(" and ");
  return [
    ...describeRuns(row),
    ...describeHolds(row),
    describeCap(row, "memory"),
    describeCap(row, "cpu"),
    ...describeDisk(row),
    hasTrait(row.totals, "other-resources") &&
      !row.others &&
      "keep its other resources, such as a GPU, since no pod is left to copy them from",
    task && `its task's steps take turns, so they share the sum of their requests: ${task}`,
  ].filter((note): note is string => !!note);
}

function countRuns(count: number, runs: number): string {
  return runs === 1 ? "its only run" : `${count} of ${runs} runs`;
}

function describeDisk({ totals, disk }: Row): Note[] {
  if (!disk) return [];
  const { runs, diskEvictedRuns, diskHitBytes, diskLimitBytes, diskPodLimitBytes, diskPeakBytes } = totals;
  const short = findShortfall(disk);
  const isEnginesLimit =
    !diskLimitBytes && diskPodLimitBytes > 0 && diskPeakBytes >= NEAR_DISK_SHARE * diskPodLimitBytes;
  return [
    diskEvictedRuns > 0 &&
      `evicted for its disk use in ${countRuns(diskEvictedRuns, runs)}${diskHitBytes ? "" : "; explain names the limit to raise"}`,
    isEnginesLimit &&
      `its pod's ephemeral-storage limit comes from the engine's containers, and should be ${toQuantity("memory", diskLimitToSet(diskPeakBytes))}`,
    short &&
      `its ephemeral-storage ${short} should be ${toQuantity("memory", disk.wanted?.[short] ?? 0)}, which its node or its namespace may not allow`,
  ];
}

function findShortfall({ wanted, suggested }: Suggestion): "limit" | "request" | undefined {
  return (["limit", "request"] as const).find((name) => (suggested?.[name] ?? 0) < (wanted?.[name] ?? 0));
}

function describeRuns({ totals, memory }: Row): Note[] {
  const { runs, oomKilledRuns, throttledRuns, savedRuns, filledRuns, memoryRuns, podLimitBytes } = totals;
  const share = (count: number): string => countRuns(count, runs);
  const podLimit = limitToSet({ ...totals, limitBytes: podLimitBytes });
  return [
    savedRuns > 0 && `saved by a raise of its memory in ${share(savedRuns)}`,
    filledRuns > 0 &&
      `filled its raise in ${share(filledRuns)}, as a program does that sizes itself to its limit, so its need is unknown`,
    oomKilledRuns > 0 && `OOM-killed in ${share(oomKilledRuns)}`,
    savedRuns + oomKilledRuns === 0 && !!limitToSet(totals) && "came close to its memory limit",
    !!podLimit && `set the pod's memory limit, in spec.resources, to ${toQuantity("memory", podLimit)}`,
    throttledRuns > 0 && `throttled by its CPU limit in ${share(throttledRuns)}`,
    totals.starvedRuns > 0 && `its CPU is not lowered, since a busy node starved it in ${share(totals.starvedRuns)}`,
    totals.ceilingBytes > totals.peakBytes && !memory.suggested && "too short to tell its own memory from page cache",
    memoryRuns + oomKilledRuns + throttledRuns + filledRuns === 0 &&
      "no run both succeeded and was measured to its end",
  ];
}

function describeHolds({ totals, unfinishedPods, unmeasuredPods, tightLimits, memory }: Row): Note[] {
  const have = (count: number): string => plural(count, "pod has", "pods have");
  const spared = hasTrait(totals, "ties-known")
    ? SPARED.find(([tie]) => hasTrait(totals, tie))?.[1]
    : "its limits stay, since an older agent did not record what depends on them";
  const isLimitKept = memory.suggested && (memory.suggested.limit ?? 0) === totals.limitBytes;
  const handedOut = (["memory", "cpu"] as const).filter((resource) => hasTrait(totals, `requests.${resource}`));
  return [
    unfinishedPods > 0 && `nothing is lowered, since ${have(unfinishedPods)} not finished`,
    unmeasuredPods > 0 && `nothing is lowered, since ${have(unmeasuredPods)} finished with no figures`,
    hasTrait(totals, "best-effort") &&
      !memory.suggested?.request &&
      "no request is added, so that its pod stays BestEffort",
    hasTrait(totals, "pod-level") && "nothing is lowered, since its pod's spec.resources set what it reserves",
    ...handedOut.map((resource) => `its ${resource} request is not lowered, since the downward API hands it out`),
    isLimitKept && tightLimits && spared,
    isLimitKept && !tightLimits && isGuaranteed(totals) && "its requests equal its limits, which only --limits lowers",
  ];
}

function describeCap(row: Row, resource: ResourceName): Note {
  const [{ wanted, suggested }, { totals }] = [row[resource], row];
  const which = findShortfall(row[resource]);
  const holder = hasTrait(totals, "pod-level") ? "its pod's spec.resources, its node" : "its node";
  if (which) {
    const amount = toQuantity(resource, wanted?.[which] ?? 0);
    return `its ${resource} ${which} should be ${amount}, which ${holder} or its namespace does not allow`;
  }
  return (suggested?.request ?? 0) > (wanted?.request ?? 0) && `a LimitRange allows no lower ${resource} request`;
}
