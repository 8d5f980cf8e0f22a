import type { MemorySizes, Resize } from "../../proto/resize.ts";
import type { ContainerSnapshot } from "../../proto/snapshot.ts";
import { parseSize } from "../base/units.ts";

/** What the container's spec asks for now. A request that is left out is the limit. */
export function askedMemory({ memoryLimit, memoryRequest }: ContainerSnapshot): MemorySizes {
  const limitBytes = parseSize(memoryLimit ?? "") ?? 0;
  return { limitBytes, requestBytes: parseSize(memoryRequest ?? "") ?? limitBytes };
}

/** The limit that the kubelet has granted, which lags behind the spec's during a resize. */
export function grantedLimit(container: ContainerSnapshot): number {
  return parseSize(container.grantedMemoryLimit ?? container.memoryLimit ?? "") ?? 0;
}

/** The container's limit if the agent has raised it. */
export function raisedLimit(container: ContainerSnapshot, resize: Resize | undefined): number | undefined {
  const limitBytes = Math.min(grantedLimit(container), askedMemory(container).limitBytes);
  return resize?.askedBytes.includes(limitBytes) && limitBytes > resize.declared.limitBytes ? limitBytes : undefined;
}
