import type { Remedy } from "./decision.ts";

/** In `match`, any value of the label will do. */
export const ANY_VALUE = "*";

/**
 * An engine that is known only by its pods' labels and annotations. `run`, `template`, `step` and `index` list keys:
 * each is read from the label, or else from the annotation, and the values are joined with a slash.
 */
export interface EngineDeclaration {
  name: string;
  /** Its pods have all the labels of one of these. */
  match: Record<string, string>[];
  run: string[];
  /** What every run of one workflow shares. */
  template?: string[];
  /** What every run of one step shares. */
  step?: string[];
  /** What tells a step's parallel pods apart. */
  index?: string[];
  /** The containers that do the work, by name or by a prefix with `*`. The others are sidecars. */
  mainContainers?: string[];
  /** The key whose value names the main container. It comes before `mainContainers`. */
  mainContainerKey?: string;
  /** The engine's own containers, which may go on after the work has ended. */
  helperContainers?: string[];
  /** Its pods wait for work by design. */
  mayIdle?: boolean;
  /** The one way of ending a pod that the engine survives. Without it, none is ended. */
  remedy?: Remedy;
}

/** The run that a pod's labels say it is a part of. Such a run has no object that could be read. */
export interface NamedRun {
  engine: string;
  name: string;
  /** The pod's step, with its index. */
  step?: string;
}
