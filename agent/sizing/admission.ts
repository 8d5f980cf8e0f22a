import type { ResourceName, Sizes } from "./formula.ts";
import { podTotal } from "./pod-total.ts";

const MI = 2 ** 20;
const RETREATS = 20;
/** How many of the smallest amounts worth writing make one byte, or one core. */
const GRAINS = { memory: 1 / MI, cpu: 1000 };

/** For one resource of a container or a pod. `ratio` is the most that a limit may be, in times its request. */
export interface Bounds {
  min: number;
  max: number;
  ratio: number;
}

/** What a namespace's LimitRanges and quotas allow. `podRequest` is the most that one pod may request. */
export type NamespaceBounds = Record<ResourceName | "disk", { container: Bounds; pod: Bounds; podRequest: number }>;

export function noBounds(): NamespaceBounds {
  const open = (): Bounds => ({ min: 0, max: Infinity, ratio: Infinity });
  const resource = (): NamespaceBounds["cpu"] => ({ container: open(), pod: open(), podRequest: Infinity });
  return { memory: resource(), cpu: resource(), disk: resource() };
}

export interface Proposal {
  present: Sizes;
  wanted: Sizes;
  isInit: boolean;
  /** Whether its request must equal its limit, or must not, for its pod to keep its QoS class. */
  equality: "required" | "forbidden" | "free";
}

export interface PodRoom {
  /** The most that the containers may request together, on their node and under their pod's own resources. */
  request: number;
  /** The pod's own limit, which no container's may exceed. */
  limit: number;
  /** The limits of the containers that the engine adds. */
  engineLimit: number;
}

/**
 * The sizes nearest to the wanted ones that the pod would be admitted and scheduled with. It has run with the present
 * ones, so a change that does not fit is taken back towards those.
 */
export function fitPod(
  proposals: Proposal[],
  resource: ResourceName,
  bounds: NamespaceBounds[ResourceName],
  room: PodRoom,
): Sizes[] {
  const { container, pod, podRequest } = bounds;
  const grains = GRAINS[resource];
  /** The totals of the init containers and of the others. Only the latter share the pod with the engine's own. */
  const phases = (all: Sizes[], which: keyof Sizes): number[] =>
    [true, false].map((isInit) =>
      podTotal(
        all.flatMap((sizes, index) =>
          proposals[index]?.isInit === isInit ? { amount: sizes[which] ?? 0, isInit } : [],
        ),
      ),
    );
  const present = proposals.map((proposal) => proposal.present);
  const own = { ...container, max: Math.min(container.max, room.limit) };

  /** Takes back ever more of the changes to `which` that go in this direction, until the pod fits. */
  const retreat = (from: Sizes[], which: keyof Sizes, direction: 1 | -1, fits: (all: Sizes[]) => boolean): Sizes[] => {
    let all = from;
    for (let left = RETREATS - 1; left >= 0 && !fits(all); left--) {
      all = proposals.map((proposal, index) => {
        const [old, sizes] = [proposal.present[which], from[index] as Sizes];
        const change = (sizes[which] ?? 0) - (old ?? 0);
        if (old === undefined || change * direction <= 0) return sizes;
        const amount = old + Math.trunc((change * grains * left) / RETREATS) / grains;
        const isCapped = which === "request" && direction > 0;
        return fitContainer({ ...sizes, [which]: amount }, proposal, own, grains, isCapped ? "limit" : "request");
      });
    }
    return all;
  };
  const staysWithin = (all: Sizes[], which: keyof Sizes, most: number): boolean =>
    phases(all, which).every((total, phase) => total <= Math.max(most, phases(present, which)[phase] ?? 0));
  const hasRoom = (all: Sizes[]): boolean => staysWithin(all, "request", Math.min(room.request, podRequest, pod.max));
  const requestsEnough = (all: Sizes[]): boolean => {
    const requests = phases(all, "request");
    const isNotLowered = phases(present, "request").every((total, phase) => total <= (requests[phase] ?? 0));
    const [request, limit] = [Math.max(...requests), Math.max(...phases(all, "limit")) + room.engineLimit];
    return (request >= pod.min || isNotLowered) && request >= limit / pod.ratio;
  };

  const wanted = proposals.map((proposal) => fitContainer(proposal.wanted, proposal, own, grains, "request"));
  const limited = retreat(wanted, "limit", 1, (all) => staysWithin(all, "limit", pod.max - room.engineLimit));
  const fitted = retreat(retreat(limited, "request", 1, hasRoom), "request", -1, requestsEnough);
  // A floor for the whole pod may clash with its room.
  const hasFloor = pod.min > 0 || pod.ratio < Infinity;
  return hasFloor && !(hasRoom(fitted) && requestsEnough(fitted)) ? present : fitted;
}

/** `yields` is the one of the two that gives way where they are too far apart. */
function fitContainer(
  sizes: Sizes,
  { present, equality }: Proposal,
  { min, max, ratio }: Bounds,
  grains: number,
  yields: keyof Sizes,
): Sizes {
  const request = sizes.request > 0 ? Math.max(sizes.request, min) : 0;
  if (sizes.limit === undefined) return { request };
  const apart = equality === "required" ? 1 : ratio;
  const reach = yields === "limit" ? Math.floor(request * apart * grains) / grains : Infinity;
  const highest = Math.max(Math.min(max, Math.max(reach, request)), present.limit ?? 0);
  const limit = Math.max(Math.min(sizes.limit, highest), min);
  if (equality === "required") return { request: limit, limit };
  const lowest = Math.min(
    Math.ceil((limit * grains) / ratio) / grains,
    limit === present.limit ? present.request : limit,
  );
  const top = equality === "forbidden" ? Math.max(present.request, limit - 1 / grains) : limit;
  const fitted = { request: Math.min(Math.max(request, lowest), top, limit), limit };
  return equality === "forbidden" && fitted.request === limit ? present : fitted;
}
