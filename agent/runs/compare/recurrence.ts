import type { FailureSample, NodeCount, RunSample } from "../../../proto/run-samples.ts";
import { sum } from "../../base/sum.ts";
import { findStep } from "./duration.ts";
import { MOST_RUNS } from "./recent.ts";
import type { Recurrence } from "./types.ts";

const MOST_SHOWN = 3;
const LEAST_ON_A_NODE = 3;
/** How likely it may be that chance put all the failures on that node. */
const MOST_CHANCE = 0.05;

/** Says of each of a run's failures whether it is new. Of a run that has succeeded, only what a retry cured counts. */
export function findRecurrences(own: RunSample, earlier: RunSample[]): Recurrence[] {
  const runs = earlier.slice(-MOST_RUNS);
  const failures = own.failures.filter(({ isCured }) => isCured || own.outcome !== "good");
  return failures.slice(0, runs.length > 0 ? MOST_SHOWN : 0).map((failure) => {
    const alike = runs.filter((run) => findAlike(run, failure));
    const isRetriedByHand = ({ name, started }: RunSample): boolean =>
      runs.some((later) => later.name === name && later.started > started && later.isRetry && later.outcome === "good");
    return {
      step: failure.step,
      exitCode: failure.exitCode,
      isCured: !!failure.isCured,
      runs: runs.length,
      alike: alike.length,
      cured: alike.filter((run) => findAlike(run, failure)?.isCured || isRetriedByHand(run)).length,
      node: findNode([...runs, own], failure),
    };
  });
}

function findAlike({ failures }: RunSample, { step, signature }: FailureSample): FailureSample | undefined {
  return failures.find((each) => each.step === step && each.signature === signature);
}

function findNode(runs: RunSample[], failure: FailureSample): Recurrence["node"] {
  const count = (nodes: NodeCount[]): number => sum(nodes, ([, attempts]) => attempts);
  const listSuccesses = (among: RunSample[]): NodeCount[] =>
    among.flatMap((run) => findStep(run, failure.step ?? "")?.nodes ?? []);
  const failed = runs.flatMap((run) => findAlike(run, failure)?.nodes ?? []);
  const [name] = failed[0] ?? [];
  if (!name || failed.some(([node]) => node !== name) || count(failed) < LEAST_ON_A_NODE) return undefined;
  // If it has succeeded nowhere else since the first failure, the step itself may have broken then.
  const since = runs.slice(runs.findIndex((run) => findAlike(run, failure)));
  if (listSuccesses(since).every(([node]) => node === name)) return undefined;
  const successes = listSuccesses(runs);
  const [failures, successesElsewhere] = [count(failed), count(successes.filter(([node]) => node !== name))];
  const attempts = failures + count(successes);
  let chance = 1;
  for (let drawn = 0; drawn < failures; drawn++) chance *= (attempts - successesElsewhere - drawn) / (attempts - drawn);
  return chance <= MOST_CHANCE + Number.EPSILON ? { name, failures, successesElsewhere } : undefined;
}
