import type { EngineDeclaration } from "./engines.ts";
import type { Reason } from "./findings.ts";

export type Action = "off" | "report" | "end" | "fail" | "raise";

export interface RuleConfig {
  action: Action;
  reportAfterMs: number;
  endAfterMs: number;
}

/** Other settings, in some namespaces. */
export interface Policy {
  name: string;
  /** Names, in which `*` stands for any text. */
  namespaces: string[];
  /** Only the rules that the policy sets. */
  rules: Record<Reason, RuleConfig>;
  history?: { logs: boolean };
  progress?: { fromLogs: boolean };
}

/** The configuration with every default filled in, as the journal stores it. `config.schema.json` is the file's. */
export interface Config {
  rules: Record<Reason, RuleConfig>;
  /** Empty means all. */
  namespaces: string[];
  /** Names, in which `*` stands for any text. */
  excludeNamespaces: string[];
  /** The first that matches a pod's namespace applies. */
  policies: Policy[];
  /** The declared engines that are watched, each in full. */
  engines: EngineDeclaration[];
  readKubeletDir: boolean;
  readPodLogs: boolean;
  kernelLog: boolean;
  readWorkflows: boolean;
  seekEvents: boolean;
  hold: { enabled: boolean; forMs: number };
  limits: {
    evictionsPerStep: number;
    endsPerMinute: number;
    nodeWarmupMs: number;
    doubtfulWaitMs: number;
    restateForMs: number;
    memoryFactor: number;
  };
  breaker: { pods: number; windowMs: number; cooldownMs: number };
  progress: { enabled: boolean; fromLogs: boolean; intervalMs: number; writesPerSecond: number };
  usage: { enabled: boolean; metrics: boolean };
  journal: { maxBytes: number };
  history: { enabled: boolean; maxBytes: number; retentionMs: number; logs: boolean };
  logLevel: "debug" | "info" | "warn" | "error";
}
