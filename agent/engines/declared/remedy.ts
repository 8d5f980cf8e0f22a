import type { Choice, Situation } from "../../model/engine.ts";
import { evictWithinBudget, failOrLeave } from "../choices.ts";

/** Uses the remedy that the declaration calls safe, and never the other. */
export function chooseDeclared(situation: Situation): Choice {
  const { engine, declared } = situation.pod;
  const refusal = (why: string): Choice => ({ refuse: "engine-cannot-take-it", why });
  if (!declared?.remedy) return refusal(`the configuration names no remedy that is safe for ${engine}`);
  if (declared.remedy === "fail") return failOrLeave(situation);
  const mayEvict = situation.prognosis === "dead" || situation.prognosis === "may-start";
  if (mayEvict && !situation.facts.evictionRecord) return { needs: "evictionRecord" };
  const choice = mayEvict ? evictWithinBudget(situation, engine) : failOrLeave(situation);
  if (!("remedy" in choice)) return choice;
  if (choice.remedy === "evict") return { ...choice, evidence: "evictionRecord" };
  return refusal(`it would have to be failed (${choice.why}), and only eviction is declared safe for ${engine}`);
}
