import type { Rule } from "../core/rule.ts";
import { executorSkew } from "../engines/argo/executor-skew.ts";
import { podMetadataMissing } from "../engines/argo/pod-metadata-missing.ts";
import { supersededAttempt } from "../engines/tekton/superseded-attempt.ts";
import { containerNotStarted } from "./container-not-started.ts";
import { containerOomKilled } from "./container-oom-killed.ts";
import { executorHung } from "./executor-hung.ts";
import { imagePullFailed } from "./image-pull-failed.ts";
import { initContainerOomKilled } from "./init-container-oom-killed.ts";
import { podDeletedWhileRunning } from "./pod-deleted-while-running.ts";
import { processOomKilled } from "./process-oom-killed.ts";
import { progressInvalid } from "./progress-invalid.ts";
import { progressStalled } from "./progress-stalled.ts";
import { sandboxFailed } from "./sandbox-failed.ts";
import { sandboxLost } from "./sandbox-lost.ts";
import { sidecarOutlivesStep } from "./sidecar-outlives-step.ts";
import { stuckTerminating } from "./stuck-terminating.ts";
import { volumeStuck } from "./volume-stuck.ts";

export const RULES: readonly Rule[] = [
  initContainerOomKilled,
  sandboxLost,
  supersededAttempt,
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
  executorSkew,
  podMetadataMissing,
];
