import { NoAnswerError } from "../../base/errors.ts";
import { stepKeyId } from "../../model/step-key.ts";
import { Templates } from "../../runs/templates.ts";
import { BATCH_LABEL, KEY_LABELS, USAGE_SERIES } from "../../sizing/series.ts";
import {
  addTotals,
  emptyTotals,
  FIGURES,
  type Figure,
  idOf,
  type KeyedTotals,
  MERGES,
  type TotalsKey,
} from "../../sizing/totals.ts";
import type { ClusterReader } from "../cluster-reader.ts";
import { countWithoutFigures, type UsageReading } from "./from-cluster.ts";
import { readFromHistory } from "./from-history.ts";
import { collectOtherResources } from "./other-resources.ts";
import type { Prometheus, Sample } from "./prometheus.ts";
import { readBounds } from "./read-bounds.ts";
import { readTemplates } from "./read-templates.ts";
import { readStepPods } from "./step-pods.ts";

const KEYS = Object.values(KEY_LABELS).join(", ");

interface Selection {
  namespace: string | undefined;
  /** A template or a step. The series name no run. */
  name: string | undefined;
  sinceMs: number;
}

type Surroundings = Omit<UsageReading, "allTotals"> & { templates: Templates };

/** Adds up the series of `usage.metrics`. The cluster, if there is one, says what the series cannot. */
export async function readFromPrometheus(
  prometheus: Prometheus,
  selection: Selection,
  cluster: ClusterReader | undefined,
): Promise<UsageReading> {
  const series = await readSeries(prometheus, selection);
  const { templates, warnings, ...rest } = await readSurroundings(
    series.length > 0 ? cluster : undefined,
    selection.sinceMs,
  );
  const allTotals = new Map<string, KeyedTotals>();
  const picked = new Set<string>();
  const { name } = selection;
  for (const row of series) {
    const { key, aliases } = templates.identify({ namespace: row.namespace, names: row });
    if (name === undefined || [key.template, key.step, ...aliases].includes(name)) picked.add(stepKeyId(key));
    addTotals(allTotals, { ...row, ...key });
  }
  return {
    allTotals: [...allTotals.values()].filter((row) => picked.has(stepKeyId(row))),
    unfiltered: [...allTotals.values()],
    ...rest,
    warnings: [...prometheus.warnings, ...warnings],
  };
}

async function readSurroundings(cluster: ClusterReader | undefined, sinceMs: number): Promise<Surroundings> {
  if (!cluster) return { templates: new Templates(), warnings: [] };
  try {
    const { pods, warnings } = await readStepPods(cluster);
    const [{ templates }, admission, { goodRuns }] = await Promise.all([
      readTemplates(cluster),
      readBounds(cluster),
      // The series count pods, of which one run can have many.
      readFromHistory(cluster, undefined, cluster.api.serverTime - sinceMs),
    ]);
    // The series know a pod only by its own names, so it must be looked up in the same way.
    const unowned = pods.map(({ owner, parent, ...pod }) => ({ ...pod, names: { ...pod.names, source: undefined } }));
    const withoutFigures = countWithoutFigures(unowned, templates);
    const otherResources = collectOtherResources(unowned, templates);
    return {
      templates,
      goodRuns,
      withoutFigures,
      otherResources,
      bounds: admission.bounds,
      warnings: [...warnings, ...admission.warnings],
    };
  } catch (error) {
    if (!(error instanceof NoAnswerError)) throw error;
    return { templates: new Templates(), warnings: [error.message] };
  }
}

async function readSeries(prometheus: Prometheus, selection: Selection): Promise<KeyedTotals[]> {
  const allTotals = new Map<string, KeyedTotals>();
  let timeSeconds: number | undefined;
  // One by one, since each reads weeks of samples. All are for the moment of the first, so that they count the same runs.
  for (const figure of FIGURES) {
    for (const { metric, value } of await prometheus.query(queryOf(figure, selection), timeSeconds)) {
      timeSeconds ??= value[0];
      const key = keyOf(metric);
      const entry = allTotals.getOrInsertComputed(idOf(key), () => ({ ...key, totals: emptyTotals() }));
      if (Number.isFinite(Number(value[1]))) entry.totals[figure] = Math.max(0, Number(value[1]));
    }
    if (allTotals.size === 0) break;
  }
  return [...allTotals.values()];
}

function queryOf(figure: Figure, { namespace, sinceMs }: Selection): string {
  const selector = namespace === undefined ? "" : `{${KEY_LABELS.namespace}=${JSON.stringify(namespace)}}`;
  const range = (of: Figure): string => `${USAGE_SERIES[of].name}${selector}[${sinceMs}ms]`;
  const highest = (of: Figure): string => `max_over_time(${range(of)})`;
  const merges = {
    max: `max by (${KEYS}) (${highest(figure)})`,
    // The inner `max` counts a batch once, though two replicas of Prometheus may both have scraped it.
    sum: `sum by (${KEYS}) (max by (${KEYS}, ${BATCH_LABEL}) (${highest(figure)}))`,
    latest: `max by (${KEYS}) (last_over_time(${range(figure)}) and topk by (${KEYS}) (1, ${highest("lastRunSeconds")}))`,
  };
  return merges[MERGES[figure]];
}

function keyOf(labels: Sample["metric"]): TotalsKey {
  const label = (part: keyof TotalsKey): string => labels[KEY_LABELS[part]] ?? "";
  return {
    namespace: label("namespace"),
    template: label("template"),
    step: label("step"),
    container: label("container"),
  };
}
