import Registry from "prom-client/lib/registry.js";
import { findPodLayout } from "../../../agent/engines/pod-layout.ts";
import { UsageMetrics } from "../../../agent/node/sinks/metrics/usage-metrics.ts";

/** The usage series of one run of one agent. */
export function exporter(clock) {
  const registry = new Registry();
  const metrics = new UsageMetrics(registry, clock, findPodLayout);
  const lines = async (name = "") =>
    (await registry.metrics()).split("\n").filter((line) => line.startsWith(`stepwarden_usage_${name}`));
  return { observe: (namespace, usage) => metrics.observe(namespace, usage), lines, registry };
}
