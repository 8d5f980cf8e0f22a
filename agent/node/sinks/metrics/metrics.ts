import { readdirSync } from "node:fs";
import Counter from "prom-client/lib/counter.js";
import Gauge from "prom-client/lib/gauge.js";
import Histogram from "prom-client/lib/histogram.js";
import Registry from "prom-client/lib/registry.js";
import { REMEDIES } from "../../../../proto/decision.ts";
import { VERSION } from "../../../base/version.ts";
import type { Call } from "../../../kube/call.ts";
import { isTerminal } from "../../../model/pod.ts";
import type { RuleDeclaration } from "../../../model/rule.ts";
import { mostSevereFirst } from "../../core/findings.ts";
import type { PodState } from "../../core/pod-state.ts";
import type { UsageMetrics } from "./usage-metrics.ts";

/** What the gauges show. It is gathered at each scrape, and costs nothing in between. */
export interface Gauges {
  /** One entry for each standing finding, each followed pod and each degraded part. */
  reasons: string[];
  engines: string[];
  degraded: string[];
  /** Pods that can never run, and that are still there. */
  deadPods: number;
  fallbacks: { finding: number; progress: number };
  breakerOpen: boolean;
  watchUp: boolean;
  watchAgeMs: number;
  writesQueued: number;
}

/** The reasons that count as current trouble. A finished pod keeps its findings only as the cause of its failure. */
export function activeReasons(state: PodState): string[] {
  const counted = mostSevereFirst(state).filter(({ rule }) => rule?.outlastsPod || !isTerminal(state.pod));
  return counted.flatMap(({ finding }) => finding?.reason ?? []);
}

const ALERTED_OUTCOMES = ["done", "forbidden"];
const LAG_BUCKETS = [0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 5, 10, 20, 30, 60, 300];

/** Every label has a small fixed vocabulary, and none names a pod or a namespace, except in `usage`. */
export class Metrics {
  readonly registry = new Registry();
  /** Present only with `usage.metrics`. */
  usage: UsageMetrics | undefined;
  readonly findings = this.counter("stepwarden_findings_total", "Findings raised.", ["reason"]);
  readonly actions = this.counter("stepwarden_actions_total", "Attempts to end a pod.", [
    "reason",
    "remedy",
    "outcome",
  ]);
  readonly refusals = this.counter("stepwarden_refusals_total", "Decisions to leave a pod.", ["reason", "code"]);
  readonly resizes = this.counter("stepwarden_resizes_total", "Requests to resize a container's memory.", ["outcome"]);
  readonly saved = this.counter(
    "stepwarden_steps_saved_total",
    "Steps that succeeded after passing their declared memory limit.",
  );
  readonly stepLogs = this.counter("stepwarden_step_logs_total", "Logs of containers that did not succeed.", [
    "outcome",
  ]);
  readonly lag = new Histogram({
    name: "stepwarden_report_lag_seconds",
    help: "From a finding or a change of progress until the API server has it.",
    labelNames: ["kind"],
    buckets: LAG_BUCKETS,
    registers: [this.registry],
  });
  private readonly requests = this.counter("stepwarden_api_requests_total", "API calls.", [
    "verb",
    "resource",
    "result",
  ]);
  private readonly cpu = this.counter("process_cpu_seconds_total", "User and system CPU time.");
  private readonly standing = this.gauge("stepwarden_findings_standing", "Findings on steps that have not ended.", [
    "reason",
  ]);
  private readonly deadPods = this.gauge("stepwarden_dead_pods", "Pods that the kubelet will never start.");
  private readonly pods = this.gauge("stepwarden_pods", "Pods that are followed.", ["engine"]);
  private readonly degraded = this.gauge("stepwarden_degraded", "Parts that the agent must do without.", ["part"]);
  private readonly fallbacks = this.gauge("stepwarden_fallback_namespaces", "Namespaces on the fallback.", ["kind"]);
  private readonly breakerOpen = this.gauge("stepwarden_breaker_open", "Whether the breaker is open.");
  private readonly watchUp = this.gauge("stepwarden_watch_up", "Whether the view of the node is current.");
  private readonly watchAge = this.gauge("stepwarden_watch_age_seconds", "Since the watch last heard from the server.");
  private readonly writesQueued = this.gauge("stepwarden_writes_queued", "Writes that wait or are under way.");
  private readonly memory = this.gauge("process_resident_memory_bytes", "Resident memory.");
  private readonly descriptors = this.gauge("process_open_fds", "Open file descriptors.");
  private readonly reasons: string[];
  private readonly engines: string[];

  constructor(rules: readonly RuleDeclaration[], engines: readonly { name: string }[]) {
    this.reasons = rules.map(({ reason }) => reason);
    this.engines = engines.map(({ name }) => name);
    this.gauge("stepwarden_build_info", "The agent's version.", ["version"]).set({ version: VERSION }, 1);
    // A series that first appears at 1 shows no increase.
    for (const { reason } of rules) this.findings.inc({ reason }, 0);
    for (const { reason } of rules.filter(({ afterMs }) => (afterMs.end ?? afterMs.fail) !== undefined)) {
      for (const remedy of REMEDIES) {
        for (const outcome of ALERTED_OUTCOMES) this.actions.inc({ reason, remedy, outcome }, 0);
      }
    }
    this.resizes.inc({ outcome: "requested" }, 0);
    for (const kind of ["finding", "progress"]) this.lag.zero({ kind });
  }

  countRequest({ verb, resource, subresource }: Call, status: number): void {
    const name = subresource ? `${resource.plural}/${subresource}` : resource.plural;
    const result = RESULTS[status] ?? (status < 300 ? "ok" : status < 500 ? "invalid" : "server-error");
    this.requests.inc({ verb, resource: name, result });
  }

  render(gauges: Gauges): Promise<string> {
    tally(this.standing, "reason", gauges.reasons, this.reasons);
    tally(this.pods, "engine", gauges.engines, this.engines);
    tally(this.degraded, "part", gauges.degraded, []);
    for (const [kind, count] of Object.entries(gauges.fallbacks)) this.fallbacks.set({ kind }, count);
    this.deadPods.set(gauges.deadPods);
    this.breakerOpen.set(Number(gauges.breakerOpen));
    this.watchUp.set(Number(gauges.watchUp));
    this.watchAge.set(gauges.watchAgeMs / 1000);
    this.writesQueued.set(gauges.writesQueued);
    const { user, system } = process.cpuUsage();
    this.cpu.reset();
    this.cpu.inc((user + system) / 1e6);
    this.memory.set(process.memoryUsage.rss());
    this.descriptors.set(readdirSync("/proc/self/fd").length - 1);
    return this.registry.metrics();
  }

  private counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  private gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name, help, labelNames, registers: [this.registry] });
  }
}

function tally(gauge: Gauge, label: string, values: readonly string[], always: readonly string[]): void {
  gauge.reset();
  for (const value of always) gauge.set({ [label]: value }, 0);
  for (const value of values) gauge.inc({ [label]: value });
}

const RESULTS: Record<number, string> = {
  0: "unreachable",
  401: "unauthorized",
  403: "forbidden",
  404: "not-found",
  409: "conflict",
  410: "expired",
  429: "throttled",
};
