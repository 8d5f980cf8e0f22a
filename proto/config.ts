import type { Reason } from "./findings.ts";

export type Action = "off" | "report" | "end" | "raise";

export interface RuleConfig {
  action: Action;
  reportAfterMs: number;
  endAfterMs: number;
}

/** The configuration with every default filled in, as the journal stores it. `config.schema.json` is the file's. */
export interface Config {
  rules: Record<Reason, RuleConfig>;
  /** Empty means all. */
  namespaces: string[];
  kernelLog: boolean;
  readWorkflows: boolean;
  seekEvents: boolean;
  hold: { enabled: boolean; forMs: number };
  limits: {
    evictionsPerStep: number;
    endsPerMinute: number;
    nodeWarmupMs: number;
    restateForMs: number;
    memoryFactor: number;
  };
  breaker: { pods: number; windowMs: number; cooldownMs: number };
  progress: { enabled: boolean; intervalMs: number; writesPerSecond: number };
  usage: { enabled: boolean; metrics: boolean };
  journal: { maxBytes: number };
  logLevel: "debug" | "info" | "warn" | "error";
}
