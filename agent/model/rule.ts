import type { Action, Config, RuleConfig } from "../../proto/config.ts";
import type { CauseClass, Reason } from "../../proto/findings.ts";
import type { FactName } from "../../proto/observation.ts";
import type { Executors } from "./executors.ts";
import type { PodView } from "./pod-view.ts";
import type { Readings } from "./readings.ts";
import type { Symptom, Wording } from "./symptom.ts";

/**
 * What a finding means for its step's verdict. `blocks-start`: the step cannot begin. `blocks`: it cannot go on or end.
 * `damages`: some of its work was killed, so even a success is in doubt. `lingers`: the step is over, but its pod still
 * holds resources. `advice`: nothing.
 */
export type Effect = "blocks-start" | "blocks" | "damages" | "lingers" | "advice";

/** What the configuration, the metrics, the alerts and the docs are derived from. */
export interface RuleDeclaration {
  reason: Reason;
  /** Where one finding must stand for a pod, it is the one with the highest severity. */
  severity: number;
  effect: Effect;
  class: CauseClass;
  defaultAction: Action;
  /** The actions that the rule allows, each with its default wait. Leave out `end` if ending the pod mends nothing. */
  afterMs: { report: number; end?: number; fail?: number };
  /** It allows the action `raise`, which acts on a symptom at once. */
  raisesMemory?: true;
}

/** A pod as a rule sees it. It can read only the facts that it has declared. */
export interface RuleInput<Needed extends FactName = never> extends Readonly<PodView> {
  facts: Pick<Readings, Needed>;
}

export interface NodeView {
  readonly executors: Executors;
  /** The API server's clock minus that of the times in a symptom. */
  readonly serverOffsetMs: number;
}

/** `unknown` keeps an earlier finding as it is, and is never a reason to end a pod. */
export type Diagnosis = Symptom | Symptom[] | "unknown" | undefined;

export interface Rule<Needed extends FactName = never> extends RuleDeclaration {
  /** `watched`: its source keeps the fact current. `on-request`: read only when a symptom names it as evidence. */
  needs: Record<Needed, "watched" | "on-request">;
  /** Says what is wrong now. Waiting, clearing, reporting and the guards are done for it. */
  check(input: RuleInput<Needed>, node: NodeView, config: Config): Diagnosis;
  /** It is not reported during `limits.nodeWarmup`. */
  waitsForWarmNode?: true;
  /** It may end a pod whose main container has succeeded. */
  endsAfterSuccess?: true;
  /** The finding goes when its container ends, and that is not announced as a recovery. */
  endsWithContainer?: true;
  /** Besides that, it can go while the step runs on. An Event then says so, or the first would pass for current. */
  mayPass?: true;
  /** The finding gets one Event, whatever its cause, and none when it clears. */
  announcedOnce?: true;
  /** The finding still counts as current trouble after the pod has finished. */
  outlastsPod?: true;
  /** The finding says that progress has stopped, so the last progress stays valid across a restart of the agent. */
  findsStall?: true;
}

export type AnyRule = Omit<Rule<FactName>, "needs"> & { needs: Partial<Rule<FactName>["needs"]> };

/** Words the node's own finding, which is raised when the breaker opens. */
export interface NodeRule extends RuleDeclaration {
  describe(cause: string, breaker: Config["breaker"]): Wording;
}

export function settingsOf(config: Config, { reason }: RuleDeclaration): RuleConfig {
  return config.rules[reason] ?? { action: "off", reportAfterMs: 0, endAfterMs: 0 };
}

/** This and `raisesMemory` look at `config.rules` alone. `holdsAnywhere` takes in the policies. */
export function endsPods(config: Config): boolean {
  return Object.values(config.rules).some(({ action }) => action === "end" || action === "fail");
}

export function raisesMemory(config: Config): boolean {
  return Object.values(config.rules).some(({ action }) => action === "raise");
}
