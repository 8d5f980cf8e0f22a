import type { DeclaredContainer, DeclaredStep } from "../model/manifest.ts";
import type { StepAdvice } from "../sizing/advice.ts";
import { hasTrait } from "../sizing/setting.ts";
import {
  type Change,
  exceedsLimit,
  findMismatch,
  isBelow,
  isChanged,
  listChanges,
  listSizings,
  type RangeDefaults,
} from "./container-changes.ts";
import { type MeasuredStep, type Measurements, nameStep } from "./measurements.ts";
import type { Strangers } from "./strangers.ts";

/** A step that runs the definition, and what was measured of it. */
export interface Use {
  step: DeclaredStep;
  measured?: MeasuredStep;
}

export interface Surroundings {
  measurements: Measurements;
  /** By namespace. */
  ranges: ReadonlyMap<string, RangeDefaults[]>;
  strangers: Strangers;
}

export interface Outcome {
  changes: (Change & { container: string })[];
  /** Why it is left as it is. */
  obstacle?: string;
  /** Why it gets only the advice that raises a value. */
  doubt?: string;
  /** Containers with advice that the definition does not hold, such as those that a webhook adds. */
  absent?: string[];
}

type Advice = Map<string, StepAdvice>;

/**
 * The changes to the containers of one pod, which must fit every step that runs it. They are made all or not at all,
 * since containers that take turns rely on each other's requests. At least one of the uses was measured.
 */
export function sizeDefinition(uses: Use[], around: Surroundings, given: Pick<Outcome, "obstacle" | "doubt">): Outcome {
  const { measurements, ranges } = around;
  const steps = [...new Set(uses.flatMap(({ measured }) => measured ?? []))];
  const namespaces = [...new Set(steps.map(({ key }) => key.namespace))];
  const [{ step: first }] = uses.filter(({ measured }) => measured) as [Use];
  const { containers } = first;
  const adviseIn = (namespace: string, isHeld: (container: string) => boolean): Advice =>
    measurements.advise(steps, namespace, isHeld);
  const free = adviseIn(first.key.namespace, () => false);
  const advisedNames = [...free].flatMap(([name, advice]) => (listSizings(advice).some(isChanged) ? name : []));
  if (advisedNames.length === 0) return { changes: [] };

  const unmeasured = uses.find(({ step, measured }) => !measured && !step.isOptional)?.step.key;
  const stranger = around.strangers.findNeedier(first, free);
  const common =
    given.doubt ??
    (unmeasured && `${nameStep(unmeasured)} runs it too, and has not been measured`) ??
    (stranger && `${nameStep(stranger)} may run it too, and is not known to fit`);
  const findDoubt = (container: string): string | undefined =>
    common ??
    steps
      .map((step) => (step.containers.has(container) ? measurements.findDoubt(step, container) : undefined))
      .find(Boolean);
  const isAnyHeld = [...free.keys()].some(findDoubt);
  const [advice, ...others] = namespaces.map((namespace) =>
    namespace === first.key.namespace && !isAnyHeld ? free : adviseIn(namespace, (name) => !!findDoubt(name)),
  ) as [Advice];
  const isLowered = (all: Advice, name: string): boolean =>
    listSizings(all.get(name)).some(({ advised, measured }) => isBelow(advised, measured));
  const doubt = containers.map(({ name }) => (isLowered(free, name) ? findDoubt(name) : undefined)).find(Boolean);

  const compare = (
    { key, containers: own }: DeclaredStep,
    all: Advice,
    which: "measured" | "advised",
  ): string | undefined => {
    const check = (container: DeclaredContainer): (string | undefined)[] =>
      listSizings(all.get(container.name)).map((sizing) => {
        const mismatch = findMismatch(container, sizing.resource, sizing[which], ranges.get(key.namespace) ?? []);
        return mismatch && own.length > 1 ? `in container ${container.name}, ${mismatch}` : mismatch;
      });
    return own.flatMap(check).find(Boolean);
  };
  const findDifference = ({ step, measured }: Use): string | undefined => {
    if (!measured) return undefined;
    const own = steps.length > 1 ? measurements.advise([measured], step.key.namespace, () => false) : free;
    const difference = findOtherTurns(step, measured) ?? compare(step, own, "measured");
    if (difference) return steps.length > 1 ? `${difference} as ${nameStep(step.key)}` : difference;
    return isSame(own, advice, "measured")
      ? undefined
      : "the steps that share it run with different requests or limits";
  };
  const obstacle = given.obstacle ?? uses.map(({ step }) => step.obstacle).find(Boolean);
  if (obstacle) return { changes: [], obstacle };
  const difference = uses.map(findDifference).find(Boolean);
  if (difference)
    return compare(first, advice, "advised") ? { changes: [], obstacle: difference } : { changes: [], doubt };
  if (others.some((other) => !isSame(other, advice, "advised")))
    return { changes: [], obstacle: `the LimitRanges or quotas of ${namespaces.join(", ")} call for different sizes` };

  const changes = containers.flatMap((container) =>
    listSizings(advice.get(container.name))
      .flatMap((sizing) => listChanges(container, sizing))
      .map((change) => ({ ...change, container: container.name })),
  );
  const isBroken = (container: DeclaredContainer): boolean =>
    exceedsLimit(
      container,
      changes.filter((change) => change.container === container.name),
    );
  const broken = uses.find(({ step }) => step.containers.some(isBroken))?.step.key;
  if (broken) return { changes: [], obstacle: `as ${nameStep(broken)}, it would request more than its limit` };
  return { changes, doubt, absent: advisedNames.filter((name) => !containers.some((own) => own.name === name)) };
}

function isSame(some: Advice, all: Advice, which: "measured" | "advised"): boolean {
  const spell = (advice: StepAdvice | undefined): string[] =>
    listSizings(advice).map((sizing) => JSON.stringify([sizing.resource, sizing[which]]));
  return [...some].every(([name, advice]) => spell(advice).every((each) => spell(all.get(name)).includes(each)));
}

/** The largest of the containers that take turns carries the request of them all, so none may have come or gone. */
function findOtherTurns({ containers }: DeclaredStep, measured: MeasuredStep): string | undefined {
  const turns = [...measured.containers].flatMap(([name, totals]) => (hasTrait(totals, "in-turn") ? name : []));
  const gone = turns.find((name) => !containers.some((container) => container.name === name));
  const added = turns.length > 0 && containers.find(({ name }) => !measured.containers.has(name));
  if (gone) return `it has no container ${gone}, which its latest run had`;
  return added ? `its latest run had no container ${added.name}` : undefined;
}
