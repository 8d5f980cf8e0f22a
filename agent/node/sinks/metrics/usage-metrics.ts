import Counter from "prom-client/lib/counter.js";
import Gauge from "prom-client/lib/gauge.js";
import type Registry from "prom-client/lib/registry.js";
import type { PodUsage } from "../../../../proto/usage.ts";
import { type Clock, MINUTE } from "../../../base/clock.ts";
import { clean } from "../../../base/text.ts";
import { BATCH_LABEL, KEY_LABELS, USAGE_SERIES } from "../../../sizing/series.ts";
import type { PodLayout } from "../../../sizing/setting.ts";
import { emptyTotals, FIGURES, idOf, MERGES, merge, toTotals, type UsageTotals } from "../../../sizing/totals.ts";

export const MOST_BATCHES = 200;
/** A peak must age out of a query's range, even that of a step that runs all the time. */
const OPEN_MS = 24 * 60 * MINUTE;
const IDLE_MS = 2 * 60 * MINUTE;
/** After this long Prometheus has had a batch's last run, so the batch may make room for another. */
const SCRAPED_MS = 5 * MINUTE;

/** Runs of one container of one step, which share their series. */
interface Batch {
  id: string;
  labels: Record<string, string>;
  totals: UsageTotals;
  openedAt: number;
  lastRunAt: number;
}

/** What finished steps used, by namespace, template, step and container. */
export class UsageMetrics {
  /** The one with the oldest last run comes first. */
  private batches: Batch[] = [];
  private readonly dropped: Counter;

  constructor(
    registry: Registry,
    private readonly clock: Clock,
    private readonly findLayout: (usage: PodUsage) => PodLayout,
  ) {
    const labelNames = [...Object.values(KEY_LABELS), BATCH_LABEL];
    for (const figure of FIGURES) {
      const collect = (): void => {
        this.expire();
        metric.reset();
        for (const { labels, totals } of this.batches) metric.inc(labels, totals[figure]);
      };
      const { name, help } = USAGE_SERIES[figure];
      const options = { name, help, labelNames, registers: [registry], collect };
      const metric: Counter | Gauge = MERGES[figure] === "sum" ? new Counter(options) : new Gauge(options);
    }
    const help = "Runs that are in no series, since the node had too many.";
    this.dropped = new Counter({ name: "stepwarden_usage_dropped_runs_total", help, registers: [registry] });
  }

  /** Call it once for each pod. */
  observe(namespace: string, usage: PodUsage): void {
    this.expire();
    const [now, endedMs, layout] = [this.clock.now(), this.clock.wall(), this.findLayout(usage)];
    for (const container of layout.containers) {
      const key = { namespace, template: clean(usage.template), step: clean(usage.step), container: container.name };
      const id = idOf(key);
      const open = this.batches.find((batch) => batch.id === id && now - batch.openedAt < OPEN_MS);
      if (!open && !this.makeRoom()) {
        this.dropped.inc();
        continue;
      }
      const { labels, openedAt, totals } = open ?? {
        labels: {
          ...Object.fromEntries(
            Object.entries(key).map(([part, text]) => [KEY_LABELS[part as keyof typeof key], text]),
          ),
          [BATCH_LABEL]: crypto.randomUUID().slice(-12),
        },
        openedAt: now,
        totals: emptyTotals(),
      };
      const run = toTotals(usage, container, endedMs, layout);
      this.batches = this.batches.filter((batch) => batch !== open);
      this.batches.push({ id, labels, openedAt, lastRunAt: now, totals: merge(totals, run) });
    }
  }

  private makeRoom(): boolean {
    if (this.batches.length < MOST_BATCHES) return true;
    return this.clock.now() - (this.batches[0] as Batch).lastRunAt >= SCRAPED_MS && !!this.batches.shift();
  }

  private expire(): void {
    const now = this.clock.now();
    this.batches = this.batches.filter(({ lastRunAt }) => now - lastRunAt < IDLE_MS);
  }
}
