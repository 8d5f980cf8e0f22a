import { TRAITS } from "./setting.ts";
import type { Figure, TotalsKey } from "./totals.ts";

/** A PodMonitor sets `namespace` and `container` to the agent's own, and would rename labels of ours by those names. */
export const KEY_LABELS: Record<keyof TotalsKey, string> = {
  namespace: "step_namespace",
  template: "template",
  step: "step",
  container: "step_container",
};

/**
 * A random id, shared by the runs that one agent adds up from zero. Under one id a series never resets, so its highest
 * value is its exact total. `increase` would miss each series' first run, which for a nightly step is its only one.
 */
export const BATCH_LABEL = "batch";

const series = (name: string, help: string): { name: string; help: string } => ({
  name: `stepwarden_usage_${name}`,
  help,
});

export const USAGE_SERIES: Record<Figure, { name: string; help: string }> = {
  runs: series("runs_total", "Runs of a step's container."),
  memoryRuns: series("memory_measured_runs_total", "Runs that showed all the memory that they needed."),
  cpuRuns: series("cpu_measured_runs_total", "Runs that showed all the CPU that they needed."),
  unmeasuredRuns: series("unmeasured_runs_total", "Runs that succeeded, and whose memory is unknown."),
  filledRuns: series("filled_runs_total", "Runs that grew into their raise, so that their need is unknown."),
  oomKilledRuns: series("oom_killed_runs_total", "Runs that lost a process to the OOM killer."),
  throttledRuns: series("throttled_runs_total", "Runs that were throttled for a quarter of their time or more."),
  starvedRuns: series("starved_runs_total", "Runs that a busy node gave less CPU than they wanted."),
  savedRuns: series("saved_runs_total", "Runs that succeeded after passing their declared memory limit."),
  seconds: series("run_seconds_total", "Time that the runs took."),
  cpuSeconds: series("cpu_seconds_total", "CPU time that the runs used."),
  peakBytes: series("memory_peak_bytes", "The most memory that a run was seen to use, without page cache."),
  ceilingBytes: series(
    "memory_ceiling_bytes",
    "The highest peak of a measured run, or its upper bound if it was short.",
  ),
  burstBytes: series("memory_burst_bytes", "The most memory that a run may have used between two samples."),
  oomBytes: series("memory_oom_bytes", "The most memory that a run had when it was OOM-killed."),
  hitBytes: series("memory_hit_limit_bytes", "The highest memory limit that a run was killed or thrashed at."),
  meanCores: series("cpu_mean_cores", "The highest of the runs' average CPU use."),
  peakCores: series("cpu_peak_cores", "The most CPU that a run used between two samples."),
  ceilingCores: series("cpu_ceiling_cores", "The most CPU that a run may have used in any one second."),
  throttledCores: series("cpu_throttled_limit_cores", "The highest CPU limit that throttled a run."),
  lastRunSeconds: series("last_run_timestamp_seconds", "When the latest run ended."),
  requestBytes: series("memory_request_bytes", "The latest run's memory request, or 0."),
  limitBytes: series("memory_limit_bytes", "The latest run's memory limit, or 0."),
  requestCores: series("cpu_request_cores", "The latest run's CPU request, or 0."),
  limitCores: series("cpu_limit_cores", "The latest run's CPU limit, or 0."),
  roomBytes: series("memory_room_bytes", "The memory that the latest run's containers may request together, or 0."),
  roomCores: series("cpu_room_cores", "The CPU that the latest run's containers may request together, or 0."),
  podLimitBytes: series("memory_pod_limit_bytes", "The latest run's pod-level memory limit, or 0."),
  podLimitCores: series("cpu_pod_limit_cores", "The latest run's pod-level CPU limit, or 0."),
  engineLimitBytes: series("memory_engine_limit_bytes", "The memory limits of the engine's containers in that pod."),
  engineLimitCores: series("cpu_engine_limit_cores", "The CPU limits of the engine's containers in that pod."),
  diskPeakBytes: series("disk_peak_bytes", "The most that the emptyDirs and logs of a run's whole pod took."),
  diskWholeBytes: series("disk_measured_peak_bytes", "The same, of the runs that succeeded and were measured in full."),
  diskEvictedRuns: series("disk_evicted_runs_total", "Runs that were evicted for a limit on their disk use."),
  diskHitBytes: series("disk_hit_limit_bytes", "The highest ephemeral-storage limit that a run was evicted under."),
  diskRequestBytes: series("disk_request_bytes", "The latest run's ephemeral-storage request, or 0."),
  diskLimitBytes: series("disk_limit_bytes", "The latest run's ephemeral-storage limit, or 0."),
  diskPodLimitBytes: series("disk_pod_limit_bytes", "The ephemeral-storage limit of the latest run's whole pod, or 0."),
  diskRoomBytes: series("disk_room_bytes", "The disk that the latest run's containers may request together, or 0."),
  traits: series("traits", `What restricts the advice. From the lowest bit: ${TRAITS.join(", ")}.`),
};
