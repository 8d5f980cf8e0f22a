import type { StepKey } from "../model/step-key.ts";
import { TRAITS } from "./setting.ts";

/** A PodMonitor sets `namespace` and `container` to the agent's own, and would rename labels of ours by those names. */
export const KEY_LABELS: Record<keyof StepKey | "container", string> = {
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

/** How a figure of two totals is joined. The agent, the command and its PromQL all follow this. */
export type Merge = "sum" | "max" | "latest";

const series = (merge: Merge) => (name: string, help: string) => ({ name: `stepwarden_usage_${name}`, help, merge });
const [sum, max, latest] = [series("sum"), series("max"), series("latest")];

/** The figures of a step's totals, each with its series. */
export const USAGE_SERIES = {
  runs: sum("runs_total", "Runs of a step's container."),
  memoryRuns: sum("memory_measured_runs_total", "Runs that showed all the memory that they needed."),
  cpuRuns: sum("cpu_measured_runs_total", "Runs that showed all the CPU that they needed."),
  unmeasuredRuns: sum("unmeasured_runs_total", "Runs that succeeded, and whose memory is unknown."),
  filledRuns: sum("filled_runs_total", "Runs that grew into their raise, so that their need is unknown."),
  oomKilledRuns: sum("oom_killed_runs_total", "Runs that lost a process to the OOM killer."),
  throttledRuns: sum("throttled_runs_total", "Runs that were throttled for a quarter of their time or more."),
  starvedRuns: sum("starved_runs_total", "Runs that a busy node gave less CPU than they wanted."),
  savedRuns: sum("saved_runs_total", "Runs that succeeded after passing their declared memory limit."),
  seconds: sum("run_seconds_total", "Time that the runs took."),
  cpuSeconds: sum("cpu_seconds_total", "CPU time that the runs used."),
  peakBytes: max("memory_peak_bytes", "The most memory that a run was seen to use, without page cache."),
  ceilingBytes: max("memory_ceiling_bytes", "The highest peak of a measured run, or its upper bound if it was short."),
  burstBytes: max("memory_burst_bytes", "The most memory that a run may have used between two samples."),
  oomBytes: max("memory_oom_bytes", "The most memory that a run had when it was OOM-killed."),
  hitBytes: max("memory_hit_limit_bytes", "The highest memory limit that a run was killed or thrashed at."),
  meanCores: max("cpu_mean_cores", "The highest of the runs' average CPU use."),
  peakCores: max("cpu_peak_cores", "The most CPU that a run used between two samples."),
  ceilingCores: max("cpu_ceiling_cores", "The most CPU that a run may have used in any one second."),
  throttledCores: max("cpu_throttled_limit_cores", "The highest CPU limit that throttled a run."),
  lastRunSeconds: max("last_run_timestamp_seconds", "When the latest run ended."),
  requestBytes: latest("memory_request_bytes", "The latest run's memory request, or 0."),
  limitBytes: latest("memory_limit_bytes", "The latest run's memory limit, or 0."),
  requestCores: latest("cpu_request_cores", "The latest run's CPU request, or 0."),
  limitCores: latest("cpu_limit_cores", "The latest run's CPU limit, or 0."),
  /** Besides what the engine's own containers request. */
  roomBytes: latest("memory_room_bytes", "The memory that the latest run's containers may request together, or 0."),
  roomCores: latest("cpu_room_cores", "The CPU that the latest run's containers may request together, or 0."),
  podLimitBytes: latest("memory_pod_limit_bytes", "The latest run's pod-level memory limit, or 0."),
  podLimitCores: latest("cpu_pod_limit_cores", "The latest run's pod-level CPU limit, or 0."),
  engineLimitBytes: latest("memory_engine_limit_bytes", "The memory limits of the engine's containers in that pod."),
  engineLimitCores: latest("cpu_engine_limit_cores", "The CPU limits of the engine's containers in that pod."),
  traits: latest("traits", `What restricts the advice. From the lowest bit: ${TRAITS.join(", ")}.`),
  diskPeakBytes: max("disk_peak_bytes", "The most that the emptyDirs and logs of a run's whole pod took."),
  diskWholeBytes: max("disk_measured_peak_bytes", "The same, of the runs that succeeded and were measured in full."),
  diskEvictedRuns: sum("disk_evicted_runs_total", "Runs that were evicted for a limit on their disk use."),
  diskHitBytes: max("disk_hit_limit_bytes", "The highest ephemeral-storage limit that a run was evicted under."),
  diskRequestBytes: latest("disk_request_bytes", "The latest run's ephemeral-storage request, or 0."),
  diskLimitBytes: latest("disk_limit_bytes", "The latest run's ephemeral-storage limit, or 0."),
  diskPodLimitBytes: latest("disk_pod_limit_bytes", "The ephemeral-storage limit of the latest run's whole pod, or 0."),
  diskRoomBytes: latest("disk_room_bytes", "The disk that the latest run's containers may request together, or 0."),
};
