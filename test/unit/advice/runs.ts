import { emptyTotals, merge, toTotals } from "../../../agent/sizing/totals.ts";

export const MI = 2 ** 20;
export const GI = 2 ** 30;

/** An hour's run that asked for far too much. */
export const containerUsage = (fields = {}) => ({
  name: "main",
  role: "main",
  seconds: 3600,
  samples: 900,
  peakBytes: 200 * MI,
  peakWithCacheBytes: 900 * MI,
  cpuSeconds: 900,
  peakCores: 0.9,
  requests: { memoryBytes: 2 * GI, cpuCores: 2 },
  limits: { memoryBytes: 4 * GI },
  ...fields,
});

export const podUsage = (container = {}, fields = {}) => ({
  version: 1,
  containers: [containerUsage(container)],
  pod: {},
  template: "etl",
  step: "load",
  owner: { kind: "Workflow", name: "etl-x7k2p", uid: "w" },
  succeeded: true,
  ...fields,
});

/** The history of the pods' first containers. The last pod is the latest. */
export const totalsOfAll = (...pods) =>
  pods.map((pod, index) => toTotals(pod, pod.containers[0], 1000 * (index + 1))).reduce(merge, emptyTotals());
