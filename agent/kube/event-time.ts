import type { CoreV1Event } from "@kubernetes/client-node";

/** When it last happened, whichever of the two Event APIs wrote it. */
export function timeOf(event: CoreV1Event | undefined): number {
  const time =
    event?.series?.lastObservedTime ?? event?.lastTimestamp ?? event?.eventTime ?? event?.metadata.creationTimestamp;
  return time ? new Date(time).getTime() : -Infinity;
}
