import type { CoreV1Event } from "@kubernetes/client-node";
import { DAY } from "./clock.ts";

/** When the Event last occurred. core/v1 and events.k8s.io/v1 record that in different fields. */
export function timeOf(event: CoreV1Event | undefined): number {
  const time =
    event?.series?.lastObservedTime ?? event?.lastTimestamp ?? event?.eventTime ?? event?.metadata.creationTimestamp;
  return time ? new Date(time).getTime() : -Infinity;
}

/** Reads a timestamp of the API, which the client's types call a `Date` and the wire makes a string. */
export function msOf(time: string | Date | null | undefined): number | undefined {
  return Date.parse(String(time)) || undefined;
}

/** RFC 3339, for milliseconds since 1970. */
export function formatTime(ms: number): string {
  return new Date(ms).toISOString();
}

/** The date in UTC, as in 2030-01-31. */
export function formatDay(ms: number): string {
  return formatTime(ms).slice(0, 10);
}

/** In UTC. */
export function startOfDay(ms: number): number {
  return Math.floor(ms / DAY) * DAY;
}

/** For how long at least one of them lasts. */
export function measureUnion(spans: { fromMs: number; toMs: number }[]): number {
  let [totalMs, reachedMs] = [0, 0];
  for (const { fromMs, toMs } of spans.filter((span) => span.fromMs < span.toMs).sort((a, b) => a.fromMs - b.fromMs)) {
    totalMs += Math.max(0, toMs - Math.max(fromMs, reachedMs));
    reachedMs = Math.max(reachedMs, toMs);
  }
  return totalMs;
}

export function timestampOf(ms: number | undefined): string | undefined {
  return ms ? formatTime(ms) : undefined;
}

/** For the fields of the API that want microseconds. */
export function formatMicroTime(ms: number): string {
  return formatTime(ms).replace("Z", "000Z");
}
