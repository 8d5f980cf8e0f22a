import Counter from "prom-client/lib/counter.js";
import Gauge from "prom-client/lib/gauge.js";
import Histogram from "prom-client/lib/histogram.js";
import Registry from "prom-client/lib/registry.js";
import { RUN_EVENTS } from "../../proto/notify.ts";
import { RULES } from "../engines/catalog.ts";
import { NAMESPACE_LABEL, RunMetrics } from "./run-metrics.ts";

const PREFIX = "stepwarden_recorder_";

export class RecorderMetrics {
  readonly registry = new Registry();
  readonly leader = this.gauge("leader", "1 while this copy holds the Lease.");
  readonly complete = this.gauge("watching", "1 while this copy watches every kind that the cluster serves.");
  readonly unwritten = this.gauge("runs_unwritten", "Finished runs that are not yet in history.");
  readonly size = this.gauge("history_bytes", "What records and logs take of history.maxSize.");
  readonly runs: RunMetrics;
  readonly lost = this.counter("runs_lost_total", "Finished runs that could not be recorded.");
  readonly gaps = this.counter("gaps_total", "Times that runs may have been missed.");
  readonly stuck = this.gauge("runs_stuck", "Unfinished runs that have been stuck for their wait.", [
    "reason",
    NAMESPACE_LABEL,
  ]);
  readonly sent = this.counter("notifications_sent_total", "Messages that were delivered.", ["receiver", "event"]);
  readonly dropped = this.counter("notifications_dropped_total", "Messages that were given up.", ["receiver", "why"]);
  readonly queued = this.gauge("notifications_queued", "Messages that wait to be delivered.", ["receiver"]);
  readonly lag = new Histogram({
    name: `${PREFIX}lag_seconds`,
    help: "From seeing a run end until it is in history.",
    buckets: [2.5, 5, 10, 30, 60, 300],
    registers: [this.registry],
  });
  private readonly memory = new Gauge({
    name: "process_resident_memory_bytes",
    help: "Resident memory.",
    registers: [this.registry],
  });

  constructor(private readonly namesNamespaces: boolean = false) {
    this.runs = new RunMetrics(this.registry, PREFIX, namesNamespaces);
  }

  /** A counter's series must start at zero for its first step to count as an increase. */
  addReceiver(receiver: string): void {
    for (const event of [...RUN_EVENTS, "digest"]) this.sent.inc({ receiver, event }, 0);
    for (const why of ["rejected", "expired", "overflow"]) this.dropped.inc({ receiver, why }, 0);
  }

  setStuck(runs: { reason: string; namespace: string }[]): void {
    this.stuck.reset();
    for (const { reason, effect } of RULES) if (effect.startsWith("blocks")) this.stuck.set({ reason }, 0);
    for (const { reason, namespace } of runs)
      this.stuck.inc({ reason, ...(this.namesNamespaces && { [NAMESPACE_LABEL]: namespace }) });
  }

  async render(): Promise<Response> {
    this.memory.set(process.memoryUsage.rss());
    return new Response(await this.registry.metrics(), { headers: { "content-type": this.registry.contentType } });
  }

  private gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name: PREFIX + name, help, labelNames, registers: [this.registry] });
  }

  private counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name: PREFIX + name, help, labelNames, registers: [this.registry] });
  }
}
