import { isRunNamed } from "../../engines/declared/run-name.ts";
import { findPodLayout } from "../../engines/pod-layout.ts";
import { stepKeyId } from "../../model/step-key.ts";
import { parseReference } from "../../runs/target.ts";
import type { Templates } from "../../runs/templates.ts";
import type { AdviceOptions } from "../../sizing/advice.ts";
import type { PodsWithoutFigures } from "../../sizing/notes.ts";
import { addTotals, type KeyedTotals, toTotals } from "../../sizing/totals.ts";
import type { ClusterReader } from "../cluster-reader.ts";
import { readFromHistory } from "./from-history.ts";
import { collectOtherResources } from "./other-resources.ts";
import { readBounds } from "./read-bounds.ts";
import { readTemplates } from "./read-templates.ts";
import { selectRuns } from "./select-runs.ts";
import { readStepPods, type StepPod } from "./step-pods.ts";

export interface UsageReading extends Pick<AdviceOptions, "bounds" | "withoutFigures" | "otherResources"> {
  allTotals: KeyedTotals[];
  /** With those of the steps that the name or the selector does not mean. */
  unfiltered?: KeyedTotals[];
  /** By `stepKeyId`, the runs that succeeded. The totals count pods, of which one run can have many. */
  goodRuns?: ReadonlyMap<string, number>;
  warnings: string[];
}

/**
 * Adds up history, and the pods and Events that it lacks. A name or a label selector picks steps, each of which still
 * rests on all of its runs.
 */
export async function readFromCluster(
  cluster: ClusterReader,
  name: string | undefined,
  sinceMs: number = 0,
  labelSelector?: string,
): Promise<UsageReading> {
  const [{ pods, warnings }, history] = await Promise.all([
    readStepPods(cluster),
    readFromHistory(cluster, name, sinceMs),
  ]);
  const selected = labelSelector ? await selectRuns(cluster, labelSelector) : undefined;
  const { allTotals, goodRuns } = history;
  const counted = new Set<string>();
  const picked = selected ? new Set<string>() : history.picked;
  warnings.push(...history.warnings, ...(selected?.warnings ?? []));
  if (pods.length + allTotals.size === 0) return { allTotals: [], warnings };
  const [owners, admission, isRecorded] = await Promise.all([
    readTemplates(cluster, pods),
    readBounds(cluster),
    history.findRecorded(pods),
  ]);
  for (const pod of pods) {
    const { key, aliases } = owners.templates.identify(pod);
    const isPicked =
      selected?.hasPod(pod) ?? (name === undefined || isNamed(pod, [key.template, key.step, ...aliases], name));
    if (isPicked) picked.add(stepKeyId(key));
    const { usage, beganMs } = pod;
    if (typeof usage === "string" || beganMs < sinceMs || isRecorded(pod, key)) continue;
    const run = stepKeyId(key) + (usage.run?.name ?? (usage.parent ?? usage.owner)?.uid ?? pod.name);
    if (usage.succeeded && !counted.has(run)) goodRuns.set(stepKeyId(key), (goodRuns.get(stepKeyId(key)) ?? 0) + 1);
    if (usage.succeeded) counted.add(run);
    const layout = findPodLayout(usage);
    for (const container of layout.containers) {
      addTotals(allTotals, { ...key, container: container.name, totals: toTotals(usage, container, beganMs, layout) });
    }
  }
  return {
    allTotals: [...allTotals.values()].filter((row) => picked.has(stepKeyId(row)) || selected?.hasTemplate(row)),
    unfiltered: [...allTotals.values()],
    goodRuns,
    bounds: admission.bounds,
    withoutFigures: countWithoutFigures(pods, owners.templates),
    otherResources: collectOtherResources(pods, owners.templates),
    warnings: [...warnings, ...owners.warnings, ...admission.warnings],
  };
}

export function countWithoutFigures(pods: StepPod[], templates: Templates): Map<string, PodsWithoutFigures> {
  const counts = new Map<string, PodsWithoutFigures>();
  for (const pod of pods) {
    if (typeof pod.usage !== "string") continue;
    const id = stepKeyId(templates.identify(pod).key);
    counts.getOrInsert(id, { unfinishedPods: 0, unmeasuredPods: 0 })[`${pod.usage}Pods`] += 1;
  }
  return counts;
}

/** A run or a schedule may also be given as kubectl prints it, `KIND/NAME`, or as `ENGINE/RUN`. */
function isNamed({ owner, parent, run, name: pod }: StepPod, names: string[], text: string): boolean {
  const objects = [owner, parent, { kind: "Pod", name: pod }];
  if ([...names, ...objects.map((object) => object?.name)].includes(text)) return true;
  const { prefix, kind, name } = parseReference(text);
  const rest = prefix === run?.engine ? name : text;
  if (run && (names.includes(rest) || isRunNamed(run, rest))) return true;
  if (kind?.starts) return kind.starts.kind.name === owner?.kind && names.includes(name);
  return !!kind && objects.some((object) => object?.kind === kind.name && object.name === name);
}
