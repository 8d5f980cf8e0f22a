import type { MemorySizes, Resize } from "../../proto/resize.ts";
import type { ContainerSnapshot } from "../../proto/snapshot.ts";
import { parseSize } from "../base/units.ts";

const MI = 2 ** 20;
/** A smaller raise than this share of the limit is not worth the time that it keeps the kubelet busy. */
const LEAST_RAISE_SHARE = 1 / 8;
/** A raise takes no more of what a node or a quota has left, so that the next pod still finds room. */
const ROOM_SHARE = 1 / 2;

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

/** The highest limit that the agent has given the container, even if it has taken that back since. */
export function highestRaise(container: ContainerSnapshot, resize: Resize | undefined): number | undefined {
  return Math.max(raisedLimit(container, resize) ?? 0, resize?.returned?.limitBytes ?? 0) || undefined;
}

export function isWorthwhile(limitBytes: number, toBytes: number): boolean {
  return toBytes >= limitBytes * (1 + LEAST_RAISE_SHARE);
}

export function wholeMi(bytes: number): number {
  return Math.floor(bytes / MI) * MI;
}

/** The wanted limit, cut down to its share of the room that is left. Nothing if too little of the raise remains. */
export function limitWithin(roomBytes: number, fromBytes: number, wantedBytes: number): number | undefined {
  const mostBytes = wholeMi(fromBytes + roomBytes * ROOM_SHARE);
  if (wantedBytes <= mostBytes) return wantedBytes;
  return isWorthwhile(fromBytes, mostBytes) ? mostBytes : undefined;
}
