import {
  findRange,
  isGuaranteed,
  LEAST_REQUEST,
  presentSizes,
  type ResourceName,
  type Sizes,
  type SizingOptions,
  sizeRequest,
  takesNoRequest,
} from "./formula.ts";
import { hasTrait } from "./setting.ts";
import type { UsageTotals } from "./totals.ts";

/**
 * Steps that take turns in one pod each have all that it reserves, which is the sum of their requests. So that sum is
 * sized for the largest step, which carries it. `alone` is what each container would get in a pod of its own.
 */
export function shareRequests(
  containers: UsageTotals[],
  alone: (Sizes | undefined)[],
  resource: ResourceName,
  options: SizingOptions,
): (Sizes | undefined)[] {
  const steps = containers.flatMap((totals, index) => {
    const [present, own] = [presentSizes(totals, resource), alone[index]];
    const followsLimit = isGuaranteed(totals) || (own?.limit !== present.limit && own?.request === own?.limit && !!own);
    if (!hasTrait(totals, "in-turn") || followsLimit || takesNoRequest(totals, present.request)) return [];
    return { index, own, present, ...findRange(totals, resource, options) };
  });
  if (steps.length < 2 || steps.every(({ own }) => !own)) return alone;

  const largest = steps.reduce((a, b) => (b.least > a.least ? b : a));
  const others = steps.filter((step) => step !== largest);
  const sum = (amounts: number[]): number => amounts.reduce((a, b) => a + b, 0);
  const reserved = sum(steps.map(({ present }) => present.request));
  const wanted = sizeRequest(resource, reserved, {
    least: largest.least,
    most: Math.max(...steps.map(({ most }) => most)),
  });
  const idle = ({ request }: Sizes): number => Math.min(request, LEAST_REQUEST[resource]);
  const isLowered = wanted + sum(others.map(({ present }) => idle(present))) < reserved;

  return alone.map((sizes, index) => {
    const step = steps.find((each) => each.index === index);
    if (!step) return sizes;
    const { present, own } = step;
    const carried = isLowered ? wanted : present.request + Math.max(0, wanted - reserved);
    const share = step === largest ? carried : isLowered ? idle(present) : present.request;
    const request = Math.min(share, (own ?? present).limit ?? Infinity);
    return own || request !== present.request ? { ...(own ?? present), request } : undefined;
  });
}
