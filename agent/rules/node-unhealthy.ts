import { formatDuration } from "../base/units.ts";
import type { NodeRule } from "../model/rule.ts";

/** By the `nodeCause` that other rules give their symptoms. */
const CAUSES: Record<string, string> = {
  "addresses-exhausted": "could not get an address",
  "network-plugin": "were failed by the network plugin",
  "name-reserved": "found their sandbox's name reserved",
  "runtime-timeout": "timed out in the container runtime",
  "pause-image": "lacked the pause image",
  "sandbox-lost": "lost their sandbox",
  "storage-driver": "found their storage driver missing",
  "runtime-cannot-start": "had a container that the runtime did not start",
  "runtime-cannot-stop": "could not be stopped by the runtime",
};

export const nodeUnhealthy: NodeRule = {
  reason: "NodeUnhealthy",
  severity: 10,
  effect: "advice",
  class: "infrastructure",
  defaultAction: "report",
  afterMs: { report: 0 },
  describe: (cause, { pods, windowMs, cooldownMs }) => ({
    summary: `${pods} or more pods on this node ${CAUSES[cause] ?? cause} within ${formatDuration(windowMs)}.`,
    fix: `If other nodes are healthy, cordon this one and repair it. Until ${formatDuration(cooldownMs)} after the last such failure, no pod that could still start is evicted.`,
  }),
};
