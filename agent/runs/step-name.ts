import type { RunSummary } from "../../proto/history.ts";
import { KINDS } from "../engines/catalog.ts";

/**
 * The name that a step has in every run of its template. The members of a fan-out differ only in what stands in
 * brackets. A run's only step may be named after the run, and so may its exit handler and hooks.
 */
export function nameAcrossRuns(run: Pick<RunSummary, "kind" | "name" | "template">, step: string): string {
  if (!KINDS.some(({ name, hasNamedSteps }) => name === run.kind && hasNamedSteps)) return run.template;
  const base = step.replace(/\(.*/s, "");
  return `${base}.`.startsWith(`${run.name}.`) ? run.template + base.slice(run.name.length) : base;
}
