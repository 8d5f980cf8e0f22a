import type { V1Pod } from "@kubernetes/client-node";
import type { ArgoTraits, Owner, PodSnapshot } from "../../proto/snapshot.ts";
import { isEnded, isRunning, withRole } from "../node/pod.ts";
import { describeArgoPod } from "./argo-pod.ts";
import { failsContainerSetChildren } from "./argo-version.ts";
import { evictWithinBudget, failOrLeave } from "./choices.ts";
import { type AwaitedExit, type Choice, type Engine, isOwnedBy, type Situation } from "./engine.ts";

export const argo: Engine = {
  name: "argo",
  claims: (_pod: V1Pod, owner: Owner | undefined): boolean => isOwnedBy(owner, "argoproj.io", "Workflow"),
  describe: describeArgoPod,

  /** Argo re-creates a Pending pod without spending a retry. Deleting a running one gives an error that is not retried. */
  choose(situation: Situation): Choice {
    const { pod, facts, standing } = situation;
    const traits = pod.argo as ArgoTraits;
    if (standing !== "dead" && mayBeDaemon(traits)) return daemonRefusal(traits);
    if (standing === "running") return failOrLeave(situation);
    if (!facts.evictions) return { needs: "evictions" };
    const choice: Choice = { ...evictWithinBudget(situation, "Argo"), evidence: "evictions" };
    if (!("remedy" in choice) || choice.remedy === "evict") return choice;
    if (mayBeDaemon(traits)) return daemonRefusal(traits);
    if (traits.template === "containerSet" && !failsContainerSetChildren(traits)) {
      const why = `${choice.why}, and Argo before 3.6.5 leaves a failed containerSet's children Pending`;
      return { refuse: "engine-cannot-take-it", why };
    }
    return choice;
  },

  awaitedExits(pod: PodSnapshot): AwaitedExit[] {
    if (!withRole(pod, "helper").some(isRunning)) return [];
    return withRole(pod, "main")
      .filter(isEnded)
      .map(({ name }) => ({ container: name, files: [{ volume: "var-run-argo", path: ["ctr", name, "exitcode"] }] }));
  },
};

function mayBeDaemon({ template }: ArgoTraits): boolean {
  return template === "daemon" || template === "unknown";
}

function daemonRefusal({ template }: ArgoTraits): Choice {
  const subject =
    template === "daemon" ? "it is a daemon step" : "its template is offloaded, so it may be a daemon step";
  return { refuse: "daemon", why: `${subject}, and Argo before 3.7 counts a failed daemon as a success` };
}
