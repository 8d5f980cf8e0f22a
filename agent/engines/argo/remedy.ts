import type { ArgoTraits, PodSnapshot } from "../../../proto/snapshot.ts";
import type { Choice, Situation } from "../../model/engine.ts";
import { hasSucceeded, isRunning, withRole } from "../../model/pod.ts";
import { evictWithinBudget, failOrLeave } from "../choices.ts";
import { failsContainerSetChildren, failsDaemons, failsWithoutWait } from "./version.ts";

/** Argo re-creates a Pending pod without spending a retry. Deleting a running one is an error, and not retried. */
export function chooseRemedy(situation: Situation): Choice {
  const { pod, facts, prognosis } = situation;
  const traits = pod.argo as ArgoTraits;
  if (prognosis === "blocked") {
    const awaitsSidecar = withRole(pod, "native-sidecar").some(({ startGate }) => startGate);
    return whyNotFail(pod, traits) ?? (awaitsSidecar ? pendingStep(traits, "") : undefined) ?? failOrLeave(situation);
  }
  if (prognosis !== "dead" && mayBeDaemon(traits)) {
    return { refuse: "daemon", why: `${daemonSubject(traits)}, and such a step is ended only when it is dead` };
  }
  if (prognosis === "running") return whyNotFail(pod, traits) ?? failOrLeave(situation);
  if (traits.lingers) {
    const why = "a finalizer would keep it after an eviction, so that Argo would not re-create it";
    if (prognosis !== "dead") return { refuse: "not-replaced", why: `it could still start, and ${why}` };
    return whyNotFail(pod, traits, `${why}, and `) ?? { remedy: "fail", why };
  }
  // Argo may see such a pod as Failed before it goes.
  const objection = isPendingAndIdle(pod)
    ? undefined
    : pendingChildren(traits, "its eviction would show it as Failed, and ");
  if (objection) return objection;
  if (!facts.evictions) return { needs: "evictions" };
  const choice: Choice = { ...evictWithinBudget(situation, "Argo"), evidence: "evictions" };
  if (!("remedy" in choice) || choice.remedy === "evict") return choice;
  return whyNotFail(pod, traits, `${choice.why}, and `) ?? choice;
}

export function isPendingAndIdle(pod: PodSnapshot): boolean {
  return pod.phase === "Pending" && !pod.containers.some(isRunning);
}

/** A failed pod that Argo does not record as a failed step is worse than a stuck one: nothing can re-create it. */
function whyNotFail(pod: PodSnapshot, traits: ArgoTraits, preamble: string = ""): Choice | undefined {
  if (mayBeDaemon(traits) && !failsDaemons(traits)) {
    const why = `${preamble}${daemonSubject(traits)}, and Argo before 3.7 counts a failed daemon as a success`;
    return { refuse: "daemon", why };
  }
  if (mayBeContainerSet(traits) && withRole(pod, "main").every((member) => isRunning(member) || hasSucceeded(member))) {
    return cannotTake(
      `${preamble}all of its containerSet may exit 0, and Argo would then skip the later tasks and report success`,
    );
  }
  if (pod.phase !== "Pending") return undefined;
  const objection = pendingChildren(traits, preamble);
  if (objection) return objection;
  // The kubelet marks `wait` as ended only in a pod that got through its init containers.
  const inits = [...withRole(pod, "init"), ...withRole(pod, "native-sidecar")];
  return inits.some(({ state }) => state === "waiting") ? pendingStep(traits, preamble) : undefined;
}

function pendingStep(traits: ArgoTraits, preamble: string): Choice | undefined {
  if (failsWithoutWait(traits) === true) return undefined;
  return cannotTake(
    `${preamble}Argo before 3.5.6 leaves a step Pending if its pod fails with an init container still to run`,
  );
}

function pendingChildren(traits: ArgoTraits, preamble: string): Choice | undefined {
  if (!mayBeContainerSet(traits) || failsContainerSetChildren(traits)) return undefined;
  return cannotTake(`${preamble}Argo before 3.6.5 leaves a failed containerSet's children Pending`);
}

function cannotTake(why: string): Choice {
  return { refuse: "engine-cannot-take-it", why };
}

function mayBeContainerSet({ template }: ArgoTraits): boolean {
  return template === "containerSet" || template === "unknown";
}

function mayBeDaemon({ template }: ArgoTraits): boolean {
  return template === "daemon" || template === "unknown";
}

function daemonSubject({ template }: ArgoTraits): string {
  return template === "daemon" ? "it is a daemon step" : "its template is offloaded, so it may be a daemon step";
}
