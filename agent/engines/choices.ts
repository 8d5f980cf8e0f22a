import { plural } from "../base/text.ts";
import { isEnded, withRole } from "../node/pod.ts";
import type { Choice, Situation } from "./engine.ts";

/** For a pod that nothing replaces for free. */
export function failOrLeave({ standing }: Situation): Choice {
  if (standing === "may-heal") return { refuse: "not-replaced", why: "it may heal, and nothing replaces it for free" };
  return { remedy: "fail", why: standing === "dead" ? "it can never start" : "its rule says to end it" };
}

/** For a pod that its engine re-creates at no cost, and without limit. */
export function evictWithinBudget({ pod, standing, evicted, budget }: Situation, engine: string): Choice {
  if (standing === "dead" && withRole(pod, "main").some(isEnded)) {
    return { remedy: "fail", why: "a main container has run, and an eviction would run it again and lose its logs" };
  }
  if (evicted < budget) {
    return { remedy: "evict", why: `${engine} replaces it for free (eviction ${evicted + 1} of ${budget})` };
  }
  const spent = `the step's budget of ${plural(budget, "eviction")} is spent`;
  return standing === "dead" ? { remedy: "fail", why: spent } : { refuse: "budget-spent", why: spent };
}
