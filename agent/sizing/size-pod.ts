import { fitPod, type NamespaceBounds, noBounds, type PodRoom, type Proposal } from "./admission.ts";
import {
  findRange,
  isGuaranteed,
  presentSizes,
  type ResourceName,
  type Sizes,
  type SizingOptions,
  sizeCpu,
  sizeMemory,
} from "./formula.ts";
import { hasTrait } from "./setting.ts";
import type { UsageTotals } from "./totals.ts";
import { shareRequests } from "./turns.ts";

/** Both are absent for "not enough data". */
export interface Suggestion {
  /** What the container's runs call for. */
  wanted?: Sizes;
  /** The nearest to that with which its pod is admitted and scheduled. */
  suggested?: Sizes;
}

/** Sizes one resource for the containers of one pod. */
export function sizePod(
  containers: UsageTotals[],
  resource: ResourceName,
  options: SizingOptions,
  bounds: NamespaceBounds = noBounds(),
): Suggestion[] {
  const alone = containers.map((totals) => (resource === "memory" ? sizeMemory : sizeCpu)(totals, options));
  const wanted = shareRequests(containers, alone, resource, options).map((sizes) => sizes && exactly(sizes));
  const proposals = containers.map((totals, index): Proposal => {
    const present = presentSizes(totals, resource);
    return {
      present,
      wanted: wanted[index] ?? present,
      isInit: hasTrait(totals, "init"),
      equality: findEquality(totals, resource),
    };
  });
  const fitted = fitPod(proposals, resource, bounds[resource], findRoom(containers, resource)).map(exactly);
  return fitted.map((sizes, index) => ({ wanted: wanted[index], suggested: wanted[index] && sizes }));
}

function findEquality(totals: UsageTotals, resource: ResourceName): Proposal["equality"] {
  if (isGuaranteed(totals)) return "required";
  const [own, other] = [presentSizes(totals, resource), presentSizes(totals, resource === "cpu" ? "memory" : "cpu")];
  // With equal sizes of both resources, a Burstable pod would become Guaranteed.
  return own.request !== own.limit && other.limit !== undefined ? "forbidden" : "free";
}

function findRoom(containers: UsageTotals[], resource: ResourceName): PodRoom {
  const [pod] = containers as [UsageTotals];
  if (resource === "memory") {
    return {
      request: pod.roomBytes || Infinity,
      limit: pod.podLimitBytes || Infinity,
      engineLimit: pod.engineLimitBytes,
    };
  }
  // A node whose size is unknown has at least the cores that were used on it.
  const used = Math.max(...containers.map((totals) => findRange(totals, "cpu", {}).least));
  const request = pod.roomCores || Math.ceil(used * 10) / 10;
  return { request, limit: pod.podLimitCores || Infinity, engineLimit: pod.engineLimitCores };
}

/** Sums of cores pick up binary fractions. */
function exactly({ request, limit }: Sizes): Sizes {
  const round = (amount: number): number => Math.round(amount * 1000) / 1000;
  return { request: round(request), ...(limit !== undefined && { limit: round(limit) }) };
}
