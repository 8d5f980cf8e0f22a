import type { DeclaredStep } from "../model/manifest.ts";
import type { StepKey } from "../model/step-key.ts";
import type { StepAdvice } from "../sizing/advice.ts";
import { isBelow, listSizings, type Sizing } from "./container-changes.ts";
import type { MeasuredStep, Measurements } from "./measurements.ts";

/** `sizings` has those of each container of the step that it is compared with. */
interface Candidate {
  key: StepKey;
  sizings: Sizing[][];
}

/**
 * The measured steps that no known manifest runs. A deleted run leaves no trace of what it called, so one that looks
 * like a step whose definition can be shared may be that step.
 */
export class Strangers {
  private readonly byContainer = new Map<string, MeasuredStep[]>();
  private readonly candidates = new Map<string, Candidate[]>();
  private readonly advice = new Map<MeasuredStep, Map<string, StepAdvice>>();

  constructor(
    steps: MeasuredStep[],
    private readonly measurements: Measurements,
  ) {
    for (const step of steps)
      for (const name of step.containers.keys())
        this.byContainer.get(name)?.push(step) ?? this.byContainer.set(name, [step]);
  }

  /** One that ran with this step's sizes, and for which this advice would be too little. */
  findNeedier(step: DeclaredStep, advice: Map<string, StepAdvice>): StepKey | undefined {
    if (!step.callers) return undefined;
    const own = step.containers.map(({ name }) => listSizings(advice.get(name)));
    const needsMore = ({ sizings }: Candidate): boolean => {
      let isMore = false;
      for (const [index, all] of own.entries())
        for (const ours of all) {
          const theirs = sizings[index]?.find(({ resource }) => resource === ours.resource);
          if (!theirs) continue;
          if (isBelow(ours.measured, theirs.measured) || isBelow(theirs.measured, ours.measured)) return false;
          isMore ||= isBelow(ours.advised, ours.measured) && isBelow(ours.advised, theirs.advised);
        }
      return isMore;
    };
    return this.listCandidates(step).find(needsMore)?.key;
  }

  /** Of those that have the same sizes and advice, the first stands for all. */
  private listCandidates({ key, callers, containers }: DeclaredStep): Candidate[] {
    const [wanted, names] = [callers === "any-name" ? undefined : key.step, containers.map(({ name }) => name)];
    return this.candidates.getOrInsertComputed(JSON.stringify([wanted, names]), () => {
      const alike = (this.byContainer.get(names[0] ?? "") ?? [])
        .filter(
          ({ key, containers }) => key.step === (wanted ?? key.step) && names.every((name) => containers.has(name)),
        )
        .map((step) => ({ key: step.key, sizings: names.map((name) => listSizings(this.advise(step).get(name))) }));
      return [...Map.groupBy(alike, ({ sizings }) => JSON.stringify(sizings)).values()].flatMap(
        ([first]) => first ?? [],
      );
    });
  }

  private advise(step: MeasuredStep): Map<string, StepAdvice> {
    const { measurements } = this;
    return this.advice.getOrInsertComputed(step, () =>
      measurements.advise([step], step.key.namespace, (name) => !!measurements.findDoubt(step, name)),
    );
  }
}
