import type { KeyedTotals } from "../../sizing/advice.ts";
import { BATCH_LABEL, KEY_LABELS, USAGE_SERIES } from "../../sizing/series.ts";
import { emptyTotals, FIGURES, type Figure, idOf, MERGES, type TotalsKey } from "../../sizing/totals.ts";
import type { UsageReading } from "./from-cluster.ts";
import type { Prometheus, Sample } from "./prometheus.ts";

const KEYS = Object.values(KEY_LABELS).join(", ");

interface Selection {
  namespace: string | undefined;
  /** A template or a step. The series name no run. */
  name: string | undefined;
  sinceMs: number;
}

/** Adds up the series of `usage.metrics`, over all nodes. */
export async function readFromPrometheus(prometheus: Prometheus, selection: Selection): Promise<UsageReading> {
  const allTotals = new Map<string, KeyedTotals>();
  let timeSeconds: number | undefined;
  // One by one, since each reads weeks of samples. All are for the moment of the first, so that they count the same runs.
  for (const figure of FIGURES) {
    for (const { metric, value } of await prometheus.query(queryOf(figure, selection), timeSeconds)) {
      timeSeconds ??= value[0];
      const key = keyOf(metric);
      if (selection.name !== undefined && ![key.template, key.step].includes(selection.name)) continue;
      const entry = allTotals.get(idOf(key)) ?? { ...key, totals: emptyTotals() };
      if (Number.isFinite(Number(value[1]))) entry.totals[figure] = Math.max(0, Number(value[1]));
      allTotals.set(idOf(key), entry);
    }
    if (allTotals.size === 0) break;
  }
  return { allTotals: [...allTotals.values()], warnings: [...prometheus.warnings] };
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
