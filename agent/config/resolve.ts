import type { Config, Policy, RuleConfig } from "../../proto/config.ts";
import { DECLARATIONS } from "../engines/catalog.ts";
import type { RuleDeclaration } from "../model/rule.ts";
import { resolveEngines } from "./engines.ts";
import type { ConfigFile, GivenRule } from "./schema.ts";

/** `after` delays the rule's action, but never a raise. A pod is never ended before it is reported. */
function resolveRule({ defaultAction, afterMs }: RuleDeclaration, given: GivenRule): RuleConfig {
  const action = given?.action ?? defaultAction;
  if (action !== "end" && action !== "fail")
    return { action, reportAfterMs: given?.after ?? afterMs.report, endAfterMs: 0 };
  const endAfterMs = given?.after ?? afterMs[action] ?? 0;
  return { action, reportAfterMs: Math.min(afterMs.report, endAfterMs), endAfterMs };
}

/** A wait is inherited only with its action: one that was meant for a report must not hasten an ending. */
function resolvePolicy(given: ConfigFile["policies"][number], above: Record<string, GivenRule>): Policy {
  const entries = DECLARATIONS.flatMap((declared) => {
    const [own, inherited] = [given.rules[declared.reason], above[declared.reason]];
    if (!own) return [];
    const keepsAction = !own.action || own.action === (inherited?.action ?? declared.defaultAction);
    return [[declared.reason, resolveRule(declared, keepsAction ? { ...inherited, ...own } : own)]];
  });
  const { namespaces } = given;
  const name = given.name ?? `${namespaces[0]}${namespaces.length > 1 ? ", ..." : ""}`;
  const { logs } = given.history;
  const { fromLogs } = given.progress;
  return {
    ...{ name, namespaces, rules: Object.fromEntries(entries) },
    ...(logs !== undefined && { history: { logs } }),
    ...(fromLogs !== undefined && { progress: { fromLogs } }),
  };
}

export function resolveConfig(file: ConfigFile): Config {
  const { hold, limits, breaker, progress, history } = file;
  return {
    rules: Object.fromEntries(DECLARATIONS.map((one) => [one.reason, resolveRule(one, file.rules[one.reason])])),
    namespaces: [...new Set(file.namespaces)],
    excludeNamespaces: file.excludeNamespaces,
    policies: file.policies.map((given) => resolvePolicy(given, file.rules)),
    engines: resolveEngines(file.engines),
    readKubeletDir: file.readKubeletDir,
    readPodLogs: file.readPodLogs,
    kernelLog: file.kernelLog,
    readWorkflows: file.readWorkflows,
    seekEvents: file.seekEvents,
    hold: { enabled: hold.enabled, forMs: hold.for },
    limits: {
      evictionsPerStep: limits.evictionsPerStep,
      endsPerMinute: limits.endsPerMinute,
      nodeWarmupMs: limits.nodeWarmup,
      memoryFactor: limits.memoryFactor,
      doubtfulWaitMs: limits.doubtfulWait,
      restateForMs: limits.restateFor,
    },
    breaker: { pods: breaker.pods, windowMs: breaker.window, cooldownMs: breaker.cooldown },
    progress: {
      enabled: progress.enabled && (file.readKubeletDir || file.readPodLogs),
      fromLogs: progress.fromLogs,
      intervalMs: progress.interval,
      writesPerSecond: progress.writesPerSecond,
    },
    usage: file.usage,
    journal: { maxBytes: file.journal.maxSize },
    history: {
      enabled: history.enabled,
      maxBytes: history.maxSize,
      retentionMs: history.retention,
      logs: history.logs,
    },
    logLevel: file.logLevel,
  };
}
