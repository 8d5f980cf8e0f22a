import type { ContainerUsage, PodUsage, UsageFigures } from "../../proto/usage.ts";
import { WAITS, type Wait } from "../../proto/usage.ts";
import { formatSize } from "../base/units.ts";
import { describeDiskUsage } from "./describe-disk.ts";

/** Below this share, a limit has only slowed a container's start. */
const NOTABLE_THROTTLING = 0.05;
const NOTABLE_WAIT = 0.1;
const AWAITED: Record<Wait, string> = {
  cpuWaitSeconds: "its node's CPU",
  diskWaitSeconds: "disk",
  memoryWaitSeconds: "memory",
};

/** A step's usage in one line, main containers first. An engine's helpers are left to the JSON. */
export function describeUsage({ containers, pod }: PodUsage): string {
  const shown = containers.filter(({ role, samples }) => role !== "helper" && samples > 0);
  if (shown.length === 0) return "its containers ended before they could be measured";
  return shown
    .toSorted((a, b) => Number(b.role === "main") - Number(a.role === "main"))
    .map((container) => `"${container.name}" ${describeContainerUsage(container)}`)
    .concat(describeDiskUsage(pod))
    .join("; ");
}

export function describeMemory({ peakBytes, lowerBounds, requests, limits, raisedToBytes }: ContainerUsage): string {
  const sizes = [
    requests.memoryBytes && `request ${formatSize(requests.memoryBytes)}`,
    limits.memoryBytes && `limit ${formatSize(limits.memoryBytes)}`,
    raisedToBytes && `raised to ${formatSize(raisedToBytes)}`,
  ].filter(Boolean);
  const orMore = lowerBounds?.includes("peakBytes") ? " or more" : "";
  const memory = peakBytes === undefined ? "has no memory figure" : `peaked at ${formatSize(peakBytes)}${orMore}`;
  return `${memory}${sizes.length > 0 ? ` (${sizes.join(", ")})` : ""}`;
}

export function describeContainerUsage(container: ContainerUsage): string {
  const { cpuSeconds, throttledShare = 0, lowerBounds, oomKilled } = container;
  const seconds = container.turnSeconds ?? container.seconds;
  const atLeast = (name: keyof UsageFigures): string => (lowerBounds?.includes(name) ? "at least " : "");
  return [
    describeMemory(container),
    container.leftBytes && `found ${formatSize(container.leftBytes)} left in a memory volume`,
    cpuSeconds !== undefined &&
      `used ${atLeast("cpuSeconds")}${short(cpuSeconds)} CPU seconds${seconds ? ` in ${short(seconds)}s` : ""}`,
    throttledShare >= NOTABLE_THROTTLING && `was throttled ${Math.round(throttledShare * 100)}% of the time`,
    describeWaits(container, seconds),
    oomKilled && "was OOM-killed",
  ]
    .filter(Boolean)
    .join(", ");
}

function describeWaits(container: ContainerUsage, seconds: number = 0): string | undefined {
  const waits = WAITS.flatMap((wait) => {
    const waited = container[wait] ?? 0;
    return waited >= Math.max(1, NOTABLE_WAIT * seconds) ? `${short(waited)}s for ${AWAITED[wait]}` : [];
  });
  return waits.length > 0 ? `waited ${waits.join(" and ")}` : undefined;
}

function short(value: number): number {
  return value >= 10 ? Math.round(value) : Number(value.toPrecision(2));
}
