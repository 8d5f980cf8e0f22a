import type { V1Container } from "@kubernetes/client-node";
import type { OtherResources } from "../../../proto/snapshot.ts";

/** What a container's `resources` hold besides memory and CPU, or nothing. */
export function findOtherResources({
  resources: { requests, limits, claims } = {},
}: V1Container): OtherResources | undefined {
  const others = ({ memory: _memory, cpu: _cpu, ...rest }: Record<string, string> = {}): Record<string, string> => rest;
  const found = { requests: others(requests), limits: others(limits), ...(claims?.length && { claims }) };
  return Object.values(found).some((part) => Object.keys(part).length > 0) ? found : undefined;
}
