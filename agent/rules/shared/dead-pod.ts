import { processesShowSandbox } from "../../model/pod.ts";
import type { RuleInput } from "../../model/rule.ts";
import type { Symptom } from "../../model/symptom.ts";

export type SignsOfLife = "processes" | "events";

/**
 * The kubelet builds no new sandbox for a `Never` pod whose containers the runtime remembers. CRI-O forgets them at a
 * reboot, and the pod then starts again behind an unchanged status. So a process in its cgroup or a pull under way
 * shows that it is not dead, and any other work by the kubelet restarts the wait.
 * Returns the part of a symptom that says the pod is dead, or `unknown` while the sandbox's state has not been read.
 */
export function deadPodEvidence({
  pod,
  facts,
  stoppedAt,
}: RuleInput<SignsOfLife>): Pick<Symptom, "prognosis" | "evidence" | "recheck" | "aliveAt"> | "unknown" | undefined {
  if (stoppedAt === undefined) return undefined;
  // An earlier reading says nothing about the pod now.
  const read = (["processes", "events"] as const).filter((name) => (facts[name]?.at ?? -Infinity) >= stoppedAt);
  const processes = read.includes("processes") ? facts.processes?.value : undefined;
  const events = read.includes("events") ? facts.events : undefined;
  // CRI-O runs no pause process, so only Events show a pull. Elsewhere, a fact that cannot be read blocks no ending.
  const recheck = pod.runtime === "cri-o" && !events ? [...read, "events" as const] : read;
  if (processes === "some" || events?.value.pulling) return undefined;
  const aliveAt = events && events.at - (events.value.activityAgeMs ?? Infinity);
  if (!processesShowSandbox(pod)) return { prognosis: "dead", recheck, aliveAt };
  if (facts.processes?.value !== "none") return facts.processes?.value === "some" ? undefined : "unknown";
  return { prognosis: "dead", evidence: "processes", recheck, aliveAt };
}
