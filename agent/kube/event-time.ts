import type { CoreV1Event } from "@kubernetes/client-node";

/** When the Event last occurred. core/v1 and events.k8s.io/v1 record that in different fields. */
export function timeOf(event: CoreV1Event | undefined): number {
  const time =
    event?.series?.lastObservedTime ?? event?.lastTimestamp ?? event?.eventTime ?? event?.metadata.creationTimestamp;
  return time ? new Date(time).getTime() : -Infinity;
}
