import type { AnyRule } from "../model/rule.ts";
import { containerNotStarted } from "./container-not-started.ts";
import { containerOomKilled } from "./container-oom-killed.ts";
import { cpuStarved } from "./cpu-starved.ts";
import { cpuThrottled } from "./cpu-throttled.ts";
import { diskNearLimit } from "./disk-near-limit.ts";
import { executorHung } from "./executor-hung.ts";
import { imagePullFailed } from "./image-pull-failed.ts";
import { initContainerOomKilled } from "./init-container-oom-killed.ts";
import { memoryNearLimit } from "./memory-near-limit.ts";
import { memoryThrashing } from "./memory-thrashing.ts";
import { podDeletedWhileRunning } from "./pod-deleted-while-running.ts";
import { podEvicted } from "./pod-evicted.ts";
import { processOomKilled } from "./process-oom-killed.ts";
import { progressInvalid } from "./progress-invalid.ts";
import { progressStalled } from "./progress-stalled.ts";
import { sandboxFailed } from "./sandbox-failed.ts";
import { sandboxLost } from "./sandbox-lost.ts";
import { sidecarOutlivesStep } from "./sidecar-outlives-step.ts";
import { startupBlocked } from "./startup-blocked.ts";
import { stepIdle } from "./step-idle.ts";
import { stuckTerminating } from "./stuck-terminating.ts";
import { volumeStuck } from "./volume-stuck.ts";

/** The rules for every engine's pods. A rule that concerns one engine is in that engine's folder. */
export const COMMON_RULES: readonly AnyRule[] = [
  initContainerOomKilled,
  sandboxLost,
  sandboxFailed,
  containerOomKilled,
  volumeStuck,
  imagePullFailed,
  containerNotStarted,
  executorHung,
  sidecarOutlivesStep,
  stuckTerminating,
  podDeletedWhileRunning,
  processOomKilled,
  progressStalled,
  progressInvalid,
  podEvicted,
  startupBlocked,
  memoryThrashing,
  memoryNearLimit,
  diskNearLimit,
  cpuThrottled,
  cpuStarved,
  stepIdle,
];
