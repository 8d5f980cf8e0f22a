import type { Config } from "../../../proto/config.ts";
import type { Decision, RefusalCode, WaitCode } from "../../../proto/decision.ts";
import type { Reason } from "../../../proto/findings.ts";
import type { FactName } from "../../../proto/observation.ts";
import type { AnyRule } from "../../model/rule.ts";
import type { Prognosis, Symptom } from "../../model/symptom.ts";
import type { Catalog } from "./catalog.ts";
import type { NodeState } from "./node-state.ts";
import type { PodState } from "./pod-state.ts";

export interface DecisionContext {
  catalog: Catalog;
  node: Readonly<Pick<NodeState, "budgets" | "ending" | "trustedFrom" | "upSince">>;
  breakerOpen: boolean;
  config: Config;
  dryRun: boolean;
  now: number;
}

/** One finding that might end one pod. */
export interface Candidate extends DecisionContext {
  state: Readonly<PodState>;
  reason: Reason;
  rule: AnyRule;
  endAfterMs: number;
  symptom: Symptom;
  prognosis: Prognosis;
  prognosisSince: number;
}

/** A decision, and what would change it. */
export interface DecisionResult {
  decision: Decision;
  wakeAt?: number;
  needs?: FactName[];
}

export function refuse(reason: Reason, code: RefusalCode, why: string, wakeAt?: number): DecisionResult {
  return { decision: { verdict: "refuse", reason, code, why }, wakeAt };
}

export function wait(reason: Reason, code: WaitCode, why: string, wakeAt?: number): DecisionResult {
  return { decision: { verdict: "wait", reason, code, why }, wakeAt };
}

export function waitToRead({ reason, catalog }: Candidate, needs: FactName[]): DecisionResult {
  const sources = needs.map((name) => catalog.facts[name].origin).join(" and ");
  return { ...wait(reason, "evidence", `${sources} must be read first`), needs };
}
