import type { Config } from "../../proto/config.ts";
import type { Decision, RefusalCode, WaitCode } from "../../proto/decision.ts";
import type { Reason } from "../../proto/findings.ts";
import type { FactName } from "../../proto/observation.ts";
import type { NodeState } from "./node-state.ts";
import type { PodState, Prognosis, Symptom } from "./pod-state.ts";

export interface DecisionContext {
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

const SOURCES: Partial<Record<FactName, string>> = {
  events: "the pod's Events",
  processes: "the pod's cgroup",
  missingExitFiles: "the exit files",
  taskRun: "its TaskRun",
  job: "its Job's failure policy",
  evictions: "the step's earlier evictions",
  progressFault: "its progress file",
};

export function waitToRead(reason: Reason, needs: FactName[]): DecisionResult {
  const sources = needs.map((name) => SOURCES[name] ?? name).join(" and ");
  return { ...wait(reason, "evidence", `${sources} must be read first`), needs };
}
