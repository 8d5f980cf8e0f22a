import { Glob } from "bun";
import type { Config, Policy } from "../../proto/config.ts";
import type { PodSnapshot } from "../../proto/snapshot.ts";

type Scope = Pick<Config, "namespaces" | "excludeNamespaces">;

/** A regular expression would do, but one with many stars can take minutes to fail. */
export function matchesAny(patterns: readonly string[], namespace: string): boolean {
  return patterns.some((pattern) => new Glob(pattern).match(namespace));
}

export function isWatchedNamespace({ namespaces, excludeNamespaces }: Scope, namespace: string): boolean {
  return (namespaces.length === 0 || namespaces.includes(namespace)) && !matchesAny(excludeNamespaces, namespace);
}

export function policyFor({ policies }: Config, namespace: string): Policy | undefined {
  return policies.find(({ namespaces }) => matchesAny(namespaces, namespace));
}

export function withPolicy(config: Config, policy: Policy | undefined): Config {
  if (!policy) return config;
  return {
    ...config,
    rules: { ...config.rules, ...policy.rules },
    history: { ...config.history, ...policy.history },
    progress: { ...config.progress, ...policy.progress },
  };
}

/** The configuration as it applies to the pods of one namespace. */
export function configFor(config: Config, namespace: string): Config {
  return withPolicy(config, policyFor(config, namespace));
}

/** Whether `holds` is true outside the policies or under any of them. */
export function holdsAnywhere(config: Config, holds: (config: Config) => boolean): boolean {
  return [undefined, ...config.policies].some((policy) => holds(withPolicy(config, policy)));
}

/**
 * The namespaces in which `holds` is true, as RBAC can name them: it has neither patterns nor exceptions, so either
 * makes it the whole cluster, which is `[undefined]`. The chart's `stepwarden.scope` works out the same.
 */
export function scopesWhere(config: Config, holds: (config: Config) => boolean): (string | undefined)[] {
  const ofPolicies = config.policies.flatMap((policy) => (holds(withPolicy(config, policy)) ? policy.namespaces : []));
  const isOpenEnded = holds(config) || ofPolicies.some((pattern) => pattern.includes("*"));
  if (config.namespaces.length === 0 && isOpenEnded) return [undefined];
  const named = config.namespaces.length > 0 ? config.namespaces : [...new Set(ofPolicies)];
  return named.filter((namespace) => isWatchedNamespace(config, namespace) && holds(configFor(config, namespace)));
}

export function wantsLogs(config: Config, { keepLogs, namespace }: PodSnapshot): boolean {
  return keepLogs ?? policyFor(config, namespace)?.history?.logs ?? config.history.logs;
}

/** `history.logs` is false by default, so only a policy or the pod can refuse this. */
export function mayReadLogEnd(config: Config, { keepLogs, namespace }: PodSnapshot): boolean {
  return config.readPodLogs && (keepLogs ?? policyFor(config, namespace)?.history?.logs ?? true);
}

export function wantsLogProgress(config: Config, { progressFromLog, namespace }: PodSnapshot): boolean {
  return progressFromLog ?? policyFor(config, namespace)?.progress?.fromLogs ?? config.progress.fromLogs;
}

/** Where the agent looks for a pod's progress. `isPartial`: the pod may report it in a place that this install cannot read. */
export function findProgressSources(config: Config, pod: PodSnapshot): Record<"file" | "log" | "isPartial", boolean> {
  const { readKubeletDir, readPodLogs, progress } = config;
  const [hasFile, wantsLog] = [!!pod.progressFile, wantsLogProgress(config, pod)];
  return {
    file: progress.enabled && hasFile && readKubeletDir,
    log: progress.enabled && wantsLog && readPodLogs,
    isPartial: (hasFile && !readKubeletDir) || (wantsLog && !readPodLogs),
  };
}
