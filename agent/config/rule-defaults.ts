import type { Action } from "../../proto/config.ts";
import type { Reason } from "../../proto/findings.ts";
import { MINUTE, SECOND } from "../base/clock.ts";

export interface RuleDefaults {
  action: Action;
  reportAfterMs: number;
  /** Absent where ending the pod would mend nothing, so that `action: end` is refused. */
  endAfterMs?: number;
}

export const RULE_DEFAULTS: Record<Reason, RuleDefaults> = {
  InitContainerOOMKilled: { action: "end", reportAfterMs: 0, endAfterMs: 5 * SECOND },
  SandboxLost: { action: "end", reportAfterMs: 3 * SECOND, endAfterMs: MINUTE },
  SupersededAttempt: { action: "end", reportAfterMs: 0, endAfterMs: 30 * SECOND },
  SandboxFailed: { action: "report", reportAfterMs: 0, endAfterMs: 10 * MINUTE },
  ContainerOOMKilled: { action: "report", reportAfterMs: 0 },
  VolumeStuck: { action: "report", reportAfterMs: 2 * MINUTE, endAfterMs: 10 * MINUTE },
  ImagePullFailed: { action: "report", reportAfterMs: 2 * MINUTE, endAfterMs: 15 * MINUTE },
  ContainerNotStarted: { action: "report", reportAfterMs: 2 * MINUTE, endAfterMs: 10 * MINUTE },
  ExecutorHung: { action: "report", reportAfterMs: MINUTE, endAfterMs: 5 * MINUTE },
  SidecarOutlivesStep: { action: "report", reportAfterMs: 2 * MINUTE, endAfterMs: 10 * MINUTE },
  StuckTerminating: { action: "report", reportAfterMs: 2 * MINUTE },
  PodDeletedWhileRunning: { action: "report", reportAfterMs: 0 },
  ProcessOOMKilled: { action: "report", reportAfterMs: 0, endAfterMs: 5 * MINUTE },
  ProgressStalled: { action: "report", reportAfterMs: 0, endAfterMs: 0 },
  ProgressInvalid: { action: "report", reportAfterMs: 0 },
  ExecutorSkew: { action: "report", reportAfterMs: 0 },
  PodMetadataMissing: { action: "report", reportAfterMs: 0 },
  NodeUnhealthy: { action: "report", reportAfterMs: 0 },
};
