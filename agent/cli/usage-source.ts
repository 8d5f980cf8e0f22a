import type { EngineDeclaration } from "../../proto/engines.ts";
import { UserError } from "../base/errors.ts";
import { checkNamespaceName } from "../base/names.ts";
import { clean } from "../base/text.ts";
import { formatDuration, parseDuration } from "../base/units.ts";
import type { ClusterReader } from "../cluster/cluster-reader.ts";
import { type ConnectOptions, connect } from "../cluster/connect.ts";
import { readFromCluster, type UsageReading } from "../cluster/usage/from-cluster.ts";
import { readFromPrometheus } from "../cluster/usage/from-prometheus.ts";
import { Prometheus, TENANT_VARIABLE, TOKEN_VARIABLE } from "../cluster/usage/prometheus.ts";
import { openCluster } from "./open-cluster.ts";

export const DEFAULT_SINCE = "14d";
export const NO_CLUSTER =
  "The cluster was not read, so this advice knows nothing of its LimitRanges or its running pods.";
const LONGEST_SINCE_MS = 3650 * 86_400_000;

/** Where the figures of `usage` come from. */
export interface UsageSource {
  /** The one that the flags or the context name. Absent for all. */
  namespace: string | undefined;
  /** Prometheus can be read without one. */
  cluster: ClusterReader | undefined;
  read(
    cluster: ClusterReader | undefined,
    namespace: string | undefined,
    name?: string,
    selector?: string,
  ): Promise<UsageReading>;
  /** Why a step that ran may not be found. */
  whyNone: string;
}

type Flags = ConnectOptions & { "all-namespaces": boolean; since: string | undefined };

export async function useCluster(flags: Flags, engines: readonly EngineDeclaration[]): Promise<UsageSource> {
  const periodMs = flags.since === undefined ? Infinity : sinceMsOf(flags.since);
  const cluster = await openCluster(flags, engines);
  return {
    ...{ cluster, namespace: cluster.namespace },
    read: (reader = cluster, _, name, selector) =>
      readFromCluster(reader, name, Math.max(0, Date.now() - periodMs), selector),
    whyNone: "a step is known from its end, and without the recorder only until its pod and its Event are gone",
  };
}

export async function usePrometheus(
  url: string,
  flags: Flags,
  engines: readonly EngineDeclaration[],
): Promise<UsageSource> {
  const prometheus = new Prometheus(url, process.env[TOKEN_VARIABLE], process.env[TENANT_VARIABLE]);
  const sinceMs = sinceMsOf(flags.since ?? DEFAULT_SINCE);
  const isEverywhere = flags["all-namespaces"];
  checkNamespaceName(flags.namespace);
  // Only the default namespace cannot do without a kubeconfig.
  const cluster = await connect(flags, isEverywhere, engines).catch((error) => {
    if (error instanceof UserError && (isEverywhere || flags.namespace) && !flags.kubeconfig && !flags.context)
      return undefined;
    throw error;
  });
  return {
    ...{ cluster, namespace: flags.namespace ?? cluster?.namespace },
    read: (reader, namespace, name) => readFromPrometheus(prometheus, { namespace, name, sinceMs }, reader),
    whyNone: `Prometheus was asked for templates and steps of the last ${formatDuration(sinceMs)}, which it has only with usage.metrics on`,
  };
}

function sinceMsOf(text: string): number {
  const sinceMs = parseDuration(text) ?? 0;
  if (sinceMs >= 1000 && sinceMs <= LONGEST_SINCE_MS) return sinceMs;
  throw new UserError(`--since takes a duration from 1s to 3650d, such as 30d, not "${clean(text, 60)}"`);
}
