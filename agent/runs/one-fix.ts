import type { Finding } from "../model/finding.ts";

/** A finding of one of a run's pods, with the name that all the pods of its step share. */
export interface StepFinding {
  step: string;
  finding: Finding;
}

/**
 * The pods of one step share one memory limit, so of their findings about it, the one that asks for most has the fix.
 * Returns a function that gives each of those findings that fix.
 */
export function shareMemoryFixes(all: StepFinding[]): (one: StepFinding) => Finding {
  const idOf = ({ step, finding }: StepFinding): string => JSON.stringify([step, finding.container]);
  const highest = new Map<string, Finding>();
  for (const one of all) {
    if ((one.finding.limitBytes ?? 0) > (highest.get(idOf(one))?.limitBytes ?? 0)) highest.set(idOf(one), one.finding);
  }
  return (one) => {
    const winner = one.finding.limitBytes === undefined ? undefined : highest.get(idOf(one));
    return winner ? { ...one.finding, fix: winner.fix, size: winner.size } : one.finding;
  };
}
