import type { EngineDeclaration } from "../../proto/engines.ts";
import { argo } from "./argo/index.ts";
import { engineFrom, withConventions } from "./declared/index.ts";
import { HOSTED, SHIPPED } from "./declared/shipped.ts";
import type { Engine } from "./engine.ts";
import { job } from "./job/index.ts";
import { labelled } from "./labelled/index.ts";
import { tekton } from "./tekton/index.ts";

/** A pod belongs to the first that matches it. */
export const ENGINES = [argo, tekton, job, labelled] as const;

/** The given declarations, and then the built-in ones that they do not replace. */
export function withBuiltIn(given: readonly EngineDeclaration[]): EngineDeclaration[] {
  return [...given, ...[...SHIPPED, ...HOSTED].filter(({ name }) => !given.some((own) => own.name === name))];
}

/** A declared engine comes before `labelled`, so that a label cannot get one of its pods ended. */
export function enginesWith(watched: readonly EngineDeclaration[]): Engine[] {
  const declarations = withBuiltIn(watched);
  const engines: Engine[] = [...ENGINES.filter((engine) => engine !== labelled), ...watched.map(engineFrom), labelled];
  return engines.map((engine) => withConventions(engine, declarations));
}
