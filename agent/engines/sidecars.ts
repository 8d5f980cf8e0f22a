import type { V1Container } from "@kubernetes/client-node";
import type { Role } from "../../proto/snapshot.ts";

const WELL_KNOWN =
  /^(istio-proxy|linkerd-proxy|envoy|kuma-sidecar|consul-dataplane|daprd|vault-agent|cloud-?sql-proxy|fluent-?bit|fluentd|otc-container|(.+-)?sidecar(-.+)?)$/;

/** A plain pod does not say which containers do the work, so all are main unless named like a sidecar. */
export function roleByName(container: V1Container, all: readonly V1Container[]): Role {
  return WELL_KNOWN.test(container.name) && all.some(({ name }) => !WELL_KNOWN.test(name)) ? "sidecar" : "main";
}
