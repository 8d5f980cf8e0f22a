import type { V1LimitRange, V1ResourceQuota } from "@kubernetes/client-node";
import { RESOURCE_QUOTAS } from "../../base/resources.ts";
import { parseQuantity } from "../../base/units.ts";
import { EPHEMERAL_STORAGE } from "../../model/disk.ts";
import { type NamespaceBounds, noBounds } from "../../sizing/admission.ts";
import type { ClusterReader } from "../cluster-reader.ts";

export const LIMIT_RANGES = { apiVersion: "v1", plural: "limitranges" };
const RESOURCES = [
  ["memory", "memory"],
  ["cpu", "cpu"],
  ["disk", EPHEMERAL_STORAGE],
] as const;

/** By namespace, what its LimitRanges and quotas allow one pod. */
export async function readBounds(
  cluster: ClusterReader,
): Promise<{ bounds: Map<string, NamespaceBounds>; warnings: string[] }> {
  const [ranges, quotas] = await Promise.all([
    cluster.list<V1LimitRange>(LIMIT_RANGES, {}),
    cluster.list<V1ResourceQuota>(RESOURCE_QUOTAS, {}),
  ]);
  const bounds = new Map<string, NamespaceBounds>();
  const boundsIn = (namespace: string = ""): NamespaceBounds => bounds.getOrInsertComputed(namespace, noBounds);
  const read = (amounts: Record<string, string> | undefined, key: string): number | undefined =>
    parseQuantity(amounts?.[key] ?? "");

  for (const [kind, resource] of RESOURCES) {
    for (const { metadata, spec } of ranges) {
      for (const { type, min, max, maxLimitRequestRatio } of spec?.limits ?? []) {
        if (type !== "Container" && type !== "Pod") continue;
        const own = boundsIn(metadata?.namespace)[kind][type === "Pod" ? "pod" : "container"];
        own.min = Math.max(own.min, read(min, resource) ?? 0);
        own.max = Math.min(own.max, read(max, resource) ?? Infinity);
        own.ratio = Math.min(own.ratio, read(maxLimitRequestRatio, resource) ?? Infinity);
      }
    }
    // A quota with a scope may not count this pod.
    for (const { metadata, spec } of quotas.filter(({ spec }) => !spec?.scopes?.length && !spec?.scopeSelector)) {
      const own = boundsIn(metadata?.namespace)[kind];
      const hard = (key: string): number => read(spec?.hard, key) ?? Infinity;
      own.podRequest = Math.min(own.podRequest, hard(resource), hard(`requests.${resource}`));
      own.pod.max = Math.min(own.pod.max, hard(`limits.${resource}`));
    }
  }
  const refusals = [LIMIT_RANGES, RESOURCE_QUOTAS].flatMap(({ plural }) => cluster.refusals.get(plural) ?? []);
  return { bounds, warnings: refusals.map(({ message }) => `the advice may not be admitted: ${message}`) };
}
