import { findPodLayout } from "../../../agent/engines/pod-layout.ts";
import { addTotals, emptyTotals, merge, toTotals } from "../../../agent/sizing/totals.ts";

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
  burstCores: 0.9,
  ties: [],
  requests: { memoryBytes: 2 * GI, cpuCores: 2 },
  limits: { memoryBytes: 4 * GI },
  ...fields,
});

export const podUsage = (container = {}, fields = {}) => ({
  version: 1,
  containers: [containerUsage(container)],
  pod: {},
  node: { memoryBytes: 64 * GI, cpuCores: 16 },
  template: "etl",
  step: "load",
  owner: { kind: "Workflow", name: "etl-x7k2p", uid: "w" },
  succeeded: true,
  ...fields,
});

/** The rows that `usage` makes of these pods of one step. The last pod is the latest. */
export function rowsOf(...pods) {
  const rows = new Map();
  for (const [index, pod] of pods.entries()) {
    const layout = findPodLayout(pod);
    for (const container of layout.containers) {
      const key = { namespace: "ci", template: pod.template, step: pod.step, container: container.name };
      addTotals(rows, { ...key, totals: toTotals(pod, container, 1000 * (index + 1), layout) });
    }
  }
  return [...rows.values()];
}

/** The history of the pods' first containers. The last pod is the latest. */
export const totalsOfAll = (...pods) =>
  pods
    .map((pod, index) => toTotals(pod, pod.containers[0], 1000 * (index + 1), findPodLayout(pod)))
    .reduce(merge, emptyTotals());
