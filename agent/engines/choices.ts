import { plural } from "../base/text.ts";
import type { Choice, Situation } from "../model/engine.ts";
import { isEnded, withRole } from "../model/pod.ts";

/** For a pod that nothing replaces for free. */
export function failOrLeave({ prognosis }: Situation): Choice {
  if (prognosis === "may-start")
    return { refuse: "not-replaced", why: "it could still start, and ending it would fail the step or use up a retry" };
  if (prognosis === "blocked") return { remedy: "fail", why: "it cannot start, and its rule says to fail it" };
  return { remedy: "fail", why: prognosis === "dead" ? "it can never start" : "its rule says to end it" };
}

/** For a pod that its engine re-creates at no cost, and without limit. */
export function evictWithinBudget(situation: Situation, engine: string): Choice {
  const { pod, prognosis, evicted, budget } = situation;
  if (prognosis === "blocked") return failOrLeave(situation);
  if (prognosis === "dead" && withRole(pod, "main").some(isEnded)) {
    return { remedy: "fail", why: "a main container has run, and an eviction would run it again and lose its logs" };
  }
  if (evicted < budget && situation.facts.evictionRecord?.value.isComplete === false) {
    const why = "the Events that count the step's evictions may have expired, or cannot be read";
    return { refuse: "budget-unknown", why };
  }
  if (evicted < budget) {
    return {
      remedy: "evict",
      why: `${engine} replaces it without using a retry (eviction ${evicted + 1} of ${budget})`,
    };
  }
  const spent = `the step's budget of ${plural(budget, "eviction")} is spent`;
  return prognosis === "dead" ? { remedy: "fail", why: spent } : { refuse: "budget-spent", why: spent };
}
