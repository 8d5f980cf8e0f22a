import type { Json } from "../../../harness/api.ts";
import { cause } from "../../../harness/explainer.ts";
import { shell } from "../workflows.ts";

/** A Workflow with one fault, and what `explain` must say of it. Its spec may name `STORE`, the address of store.ts. */
export interface Sample {
  spec: Json;
  /** The spec once the fix has been followed, which must then succeed. */
  cured?: Json;
  /** The first version of Argo that can finish it. */
  curedFrom?: string;
  /** Merged into its spec once it has a phase, as `argo stop` and the like do. */
  command?: object;
  says: object;
  /** What it says instead on these minor versions, where Argo acts otherwise or records less. */
  on?: Record<string, object>;
  /** Merged into its spec after that, and must end it. */
  cure?: object;
}

export const runs = (script: string, more = {}) => ({ container: shell(script), ...more });

/** A steps template that calls the template `work` once. */
export function inSteps(template: object, step = {}, more = {}) {
  const main = { name: "main", steps: [[{ name: "work", template: "work", ...step }]] };
  return { entrypoint: "main", templates: [main, { name: "work", ...template }], ...more };
}

/** The faulty and the cured spec, from the one value in which they differ. */
export function varying<T>(faulty: T, right: T, make: (value: T) => object) {
  return { spec: make(faulty), cured: make(right) };
}

export function fails(reason: string, causeClass: string, summary?: string | RegExp) {
  return { verdict: "failed", cause: { ...cause(reason, summary), class: causeClass } };
}

export const stuck = (...words: Parameters<typeof cause>) => ({ verdict: "stuck", cause: cause(...words) });
