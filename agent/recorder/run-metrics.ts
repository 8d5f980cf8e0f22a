import Counter from "prom-client/lib/counter.js";
import Histogram from "prom-client/lib/histogram.js";
import type Registry from "prom-client/lib/registry.js";
import type { Tally, TallySum } from "../../proto/history.ts";

/** A PodMonitor sets `namespace` to the recorder's own. */
export const NAMESPACE_LABEL = "run_namespace";
const MOST_NAMESPACES = 200;
/** No namespace can have this name. */
const OTHERS = "(other)";

const SUMS: Partial<Record<TallySum, [name: string, help: string]>> = {
  failedSeconds: ["failed_seconds_total", "Time that the failed runs took."],
  retriedSeconds: ["retried_seconds_total", "Time in which runs that succeeded ran an attempt that they retried."],
  requestedCoreSeconds: ["cpu_requested_core_seconds_total", "CPU that the measured steps requested."],
  unusedCoreSeconds: ["cpu_unused_core_seconds_total", "CPU that they requested and did not use."],
  requestedByteSeconds: ["memory_requested_byte_seconds_total", "Memory that the measured steps requested."],
  unusedByteSeconds: ["memory_unused_byte_seconds_total", "Memory that they requested above their peaks."],
  savedSteps: ["saved_steps_total", "Steps that succeeded after passing a memory limit that an agent had raised."],
  endedPods: ["ended_pods_total", "Pods of the recorded runs that an agent ended."],
};

/** The totals of `report`, from the same tally. No label names a template, a step or a run. */
export class RunMetrics {
  private readonly namespaces = new Set<string>();
  private readonly runs: Counter;
  private readonly failures: Counter;
  private readonly cures: Counter;
  private readonly sums: [TallySum, Counter][];
  private readonly durations: Histogram;

  constructor(
    registry: Registry,
    prefix: string,
    private readonly namesNamespaces: boolean,
  ) {
    const own = namesNamespaces ? [NAMESPACE_LABEL] : [];
    const counter = (name: string, help: string, ...labels: string[]): Counter =>
      new Counter({ name: prefix + name, help, labelNames: [...own, ...labels], registers: [registry] });
    this.runs = counter("runs_total", "Finished runs that were recorded.", "verdict");
    this.failures = counter("failures_total", "Failed runs, without the cancelled ones.", "class", "reason");
    this.cures = counter("cured_steps_total", "Steps that failed, and then passed on a retry.");
    this.sums = Object.entries(SUMS).map(([sum, [name, help]]) => [sum as TallySum, counter(name, help)]);
    this.durations = new Histogram({
      name: `${prefix}run_seconds`,
      help: "How long the runs that succeeded took.",
      buckets: [10, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 14_400, 43_200, 86_400],
      registers: [registry],
    });
  }

  observe(namespace: string, { endings, durations, steps, sums }: Tally): void {
    if (this.namesNamespaces && this.namespaces.size < MOST_NAMESPACES) this.namespaces.add(namespace);
    const labels = this.namesNamespaces
      ? { [NAMESPACE_LABEL]: this.namespaces.has(namespace) ? namespace : OTHERS }
      : {};
    for (const [seconds, runs] of durations) {
      this.runs.inc({ ...labels, verdict: "succeeded" }, runs);
      this.durations.observe(seconds);
    }
    for (const [causeClass, reason, runs] of endings) {
      const isCancelled = causeClass === "cancelled";
      this.runs.inc({ ...labels, verdict: isCancelled ? "cancelled" : "failed" }, runs);
      if (!isCancelled) this.failures.inc({ ...labels, class: causeClass, reason }, runs);
    }
    for (const { cured } of steps) this.cures.inc(labels, cured);
    for (const [sum, counter] of this.sums) if (sums[sum]) counter.inc(labels, sums[sum]);
  }
}
