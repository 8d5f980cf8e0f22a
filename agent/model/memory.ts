import type { MemorySizes, Resize } from "../../proto/resize.ts";
import type { ContainerSnapshot } from "../../proto/snapshot.ts";
import { parseSize } from "../base/units.ts";

const MI = 2 ** 20;

/** The limit to suggest, in times the peak. One that must equal its request reserves all of it, so it gets less. */
export const LIMIT_OVER_PEAK = { aboveRequest: 2, equalToRequest: 1.5 };

/** Up by at most an eighth, to a size that a person would write: 288Mi, 320Mi, 1.25Gi. */
export function roundBytes(bytes: number): number {
  const step = Math.max(MI, 2 ** (Math.floor(Math.log2(bytes)) - 3));
  return bytes === Infinity ? bytes : Math.ceil(bytes / step) * step;
}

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
