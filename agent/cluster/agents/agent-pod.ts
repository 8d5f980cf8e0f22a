import type { V1Pod } from "@kubernetes/client-node";
import type { Container } from "./exec.ts";

export const AGENT_SELECTOR = "app.kubernetes.io/component=agent";
const RELEASE_LABEL = "app.kubernetes.io/instance";

export interface AgentPod extends Container {
  node?: string;
  release: string;
  /** The name of its recorder's Lease. */
  recorderLease?: string;
  /** Why its container does not run, if it does not. */
  down?: string;
}

/** Other products have a component `agent` too, and the chart's name can be overridden, so its variable decides. */
export function agentPodOf({ metadata, spec, status }: V1Pod): AgentPod | undefined {
  const { name: container, env } =
    spec?.containers.find(({ env }) => env?.some(({ name }) => name === "STEPWARDEN_CONFIG")) ?? {};
  const recorderLease = env?.find(({ name }) => name === "STEPWARDEN_RECORDER_LEASE")?.value;
  const { name: pod, namespace, labels } = metadata ?? {};
  if (!container || !pod || !namespace) return undefined;
  const state = status?.containerStatuses?.find(({ name }) => name === container)?.state;
  const down = state?.running
    ? undefined
    : ((state?.waiting ?? state?.terminated)?.reason ?? status?.phase ?? "Pending");
  return {
    namespace,
    pod,
    container,
    node: spec?.nodeName,
    release: labels?.[RELEASE_LABEL] ?? "",
    recorderLease,
    down,
  };
}
