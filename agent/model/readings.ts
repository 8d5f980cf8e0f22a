import type { FactName, Facts } from "../../proto/observation.ts";

export interface Reading<T> {
  value: T;
  /** When it was last read. */
  at: number;
  /** When it was first read with this value. */
  since: number;
}

export type Readings = { [Name in FactName]?: Reading<Facts[Name]> };
