import { plural } from "../base/text.ts";
import { type StepKey, stepKeyId } from "../model/step-key.ts";
import { type AdviceOptions, advise, type StepAdvice } from "../sizing/advice.ts";
import { ENOUGH_RUNS, type KeyedTotals, merge, type UsageTotals } from "../sizing/totals.ts";

export interface Usage extends AdviceOptions {
  allTotals: KeyedTotals[];
  /** By `stepKeyId`, the most runs that its good pods can come from. A fan-out has many pods in one run. */
  goodRuns?: ReadonlyMap<string, number>;
}

/** A step, with the containers of its latest pod. */
export interface MeasuredStep {
  key: StepKey;
  containers: Map<string, UsageTotals>;
}

export function nameStep({ template, step }: StepKey): string {
  return step && step !== template ? `${template}/${step}` : template;
}

/** What was measured, and the advice for steps that have one definition. */
export class Measurements {
  /** By `stepKeyId`. */
  readonly steps = new Map<string, MeasuredStep>();

  constructor(readonly usage: Usage) {
    for (const [id, rows] of Map.groupBy(usage.allTotals, stepKeyId)) {
      const latest = Math.max(...rows.map(({ totals }) => totals.lastRunSeconds));
      const last = rows.filter(({ totals }) => totals.lastRunSeconds === latest);
      const [{ namespace, template, step }] = rows as [KeyedTotals];
      const containers = new Map(last.map(({ container, totals }) => [container, totals]));
      this.steps.set(id, { key: { namespace, template, step }, containers });
    }
  }

  /** Why the runs of this step, or of one of its containers, are no ground for lowering anything. */
  findDoubt({ key, containers }: MeasuredStep, container?: string): string | undefined {
    const { unfinishedPods = 0, unmeasuredPods = 0 } = this.usage.withoutFigures?.get(stepKeyId(key)) ?? {};
    if (unfinishedPods > 0) return `${nameStep(key)} has ${plural(unfinishedPods, "unfinished pod")}`;
    if (unmeasuredPods > 0) return `${nameStep(key)} has ${plural(unmeasuredPods, "pod")} with no figures`;
    const pods = [...containers].flatMap(([name, { memoryRuns }]) => (name === (container ?? name) ? memoryRuns : []));
    const known = this.usage.goodRuns ? this.usage.goodRuns.get(stepKeyId(key)) : Infinity;
    if (known === undefined && Math.max(...pods) >= ENOUGH_RUNS)
      return `history has no run of ${nameStep(key)}, so its pods may all be of one run`;
    const runs = Math.min(Math.max(0, ...pods), known ?? Infinity);
    return runs < ENOUGH_RUNS
      ? `${nameStep(key)} has ${plural(runs, "good run")} of the ${ENOUGH_RUNS} that it takes`
      : undefined;
  }

  /** By container, sizes that cover the runs of all these steps. Of a container that is held, nothing is lowered. */
  advise(steps: MeasuredStep[], namespace: string, isHeld: (container: string) => boolean): Map<string, StepAdvice> {
    const all = Map.groupBy(
      steps.flatMap(({ containers }) => [...containers]),
      ([name]) => name,
    );
    const rows = [...all].map(([container, own]): KeyedTotals => {
      const totals = own.map(([, each]) => each);
      const merged = totals.reduce(merge);
      const least = (figure: "roomBytes" | "roomCores" | "diskRoomBytes"): number =>
        totals
          .map((each) => each[figure])
          .filter(Boolean)
          .sort((a, b) => a - b)[0] ?? 0;
      // The formula lowers nothing while the need of some run is unknown.
      const unmeasuredRuns = merged.unmeasuredRuns + Number(isHeld(container));
      const shared = {
        roomBytes: least("roomBytes"),
        roomCores: least("roomCores"),
        diskRoomBytes: least("diskRoomBytes"),
      };
      return {
        namespace,
        template: "",
        step: "",
        container,
        totals: { ...merged, ...shared, unmeasuredRuns, lastRunSeconds: 0 },
      };
    });
    const { tightLimits, bounds } = this.usage;
    return new Map(advise(rows, { tightLimits, bounds }).map((advice) => [advice.container, advice]));
  }
}
