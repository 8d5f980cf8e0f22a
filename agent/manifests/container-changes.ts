import { parseQuantity } from "../base/units.ts";
import { EPHEMERAL_STORAGE } from "../model/disk.ts";
import type { DeclaredContainer, Field } from "../model/manifest.ts";
import type { ResourceAdvice, StepAdvice } from "../sizing/advice.ts";
import type { Sizes } from "../sizing/formula.ts";
import { toQuantity } from "../sizing/quantity.ts";

type Advice = Pick<ResourceAdvice, "request" | "limit" | "suggested">;

/** By its key in a manifest, the advice for each resource. */
const RESOURCES = {
  memory: (advice: StepAdvice): Advice | undefined => advice.memory,
  cpu: (advice: StepAdvice): Advice | undefined => advice.cpu,
  [EPHEMERAL_STORAGE]: (advice: StepAdvice): Advice | undefined => advice.disk,
};
type Resource = keyof typeof RESOURCES;
const SIDES = ["request", "limit"] as const;
type Side = (typeof SIDES)[number];

/** What a LimitRange gives a container that states nothing. */
export type RangeDefaults = Partial<Record<"default" | "defaultRequest", Record<string, string>>>;

/** One resource of a container. Zero is none. */
export interface Sizing {
  resource: Resource;
  measured: Required<Sizes>;
  advised: Required<Sizes>;
}

export interface Change {
  field: Field;
  resource: Resource;
  side: Side;
  /** What its latest run had. */
  from?: string;
  to: string;
}

export function listSizings(advice: StepAdvice | undefined): Sizing[] {
  return (Object.keys(RESOURCES) as Resource[]).flatMap((resource) => {
    const own = advice && RESOURCES[resource](advice);
    if (!own) return [];
    const measured = { request: own.request ?? 0, limit: own.limit ?? 0 };
    const { request = measured.request, limit = measured.limit } = own.suggested ?? {};
    return { resource, measured, advised: { request, limit } };
  });
}

export function isChanged({ measured, advised }: Sizing): boolean {
  return SIDES.some((side) => measured[side] !== advised[side]);
}

/** Whether it gets less than the other, of which a missing limit is the most. */
export function isBelow(sizes: Required<Sizes>, other: Required<Sizes>): boolean {
  return sizes.request < other.request || (sizes.limit || Infinity) < (other.limit || Infinity);
}

/** Why the container, as it is written, would not get these sizes. `ranges` are its namespace's LimitRanges. */
export function findMismatch(
  container: DeclaredContainer,
  resource: Resource,
  sizes: Required<Sizes>,
  ranges: RangeDefaults[],
): string | undefined {
  const presets = (key: keyof RangeDefaults): number[] =>
    ranges.map((range) => parseQuantity(range[key]?.[resource] ?? "") ?? 0);
  const isSame = (amount: number, side: Side): boolean =>
    Math.abs(amount - sizes[side]) < (resource === "cpu" ? 0.001 : 1);
  for (const side of ["limit", "request"] as const) {
    const text = findStated(container, resource, side)?.text;
    const amount = parseQuantity(text ?? "");
    if (text && amount === undefined) {
      const what = /\{\{|\$[({]/.test(text) ? "a parameter" : "not a quantity";
      return `its ${resource} ${side} is ${what}, ${text}`;
    }
    // Kubernetes takes the limit for a missing request. An engine may share a LimitRange's request out among containers.
    const implied = side === "request" && findStated(container, resource, "limit") ? sizes.limit : 0;
    const isPreset =
      side === "limit"
        ? presets("default").some((preset) => isSame(preset, side))
        : sizes.request > 0 && presets("defaultRequest").some((preset) => sizes.request <= preset);
    if (amount === undefined ? isSame(implied, side) || isPreset : isSame(amount, side)) continue;
    const ran = sizes[side] ? write(resource, sizes[side]) : "none";
    return `its ${resource} ${side} is ${text ?? "not set"} here, but its latest run had ${ran}`;
  }
  return undefined;
}

export function listChanges(container: DeclaredContainer, { resource, measured, advised }: Sizing): Change[] {
  const isStated = (side: Side): boolean => !!findStated(container, resource, side);
  const isLimitChanged = advised.limit !== measured.limit;
  const followsLimit = isStated("limit") && measured.request === measured.limit && advised.request === advised.limit;
  const isRequestChanged = advised.request !== measured.request;
  // A request that is not stated would follow a new limit.
  const isDue = {
    request: isStated("request") ? isRequestChanged : (isRequestChanged || isLimitChanged) && !followsLimit,
    limit: isLimitChanged,
  };
  return SIDES.filter((side) => isDue[side]).map((side) => ({
    ...{ field: container.resources.at(`${side}s`, resource), resource, side },
    from: measured[side] ? write(resource, measured[side]) : undefined,
    to: write(resource, advised[side]),
  }));
}

function findStated({ resources, defaults }: DeclaredContainer, resource: Resource, side: Side): Field | undefined {
  return [resources, defaults].map((layer) => layer?.at(`${side}s`, resource)).find((field) => field?.exists);
}

/** The schema of a custom resource takes a whole number or a string, and so refuses a bare `1.5`. */
function write(resource: Resource, amount: number): string {
  if (amount === 0) return "0";
  if (resource !== "cpu") return toQuantity("memory", amount);
  return Number.isInteger(amount) ? String(amount) : `${Math.round(amount * 1000)}m`;
}

/** Whether it would then request more than its limit, which it may inherit from a caller that was never measured. */
export function exceedsLimit(container: DeclaredContainer, changes: Change[]): boolean {
  return changes.some(({ resource }) => {
    const [request = 0, limit = Infinity] = SIDES.map((side) => {
      const changed = changes.find((change) => change.resource === resource && change.side === side);
      return parseQuantity(changed?.to ?? findStated(container, resource, side)?.text ?? "");
    });
    return request > limit;
  });
}
