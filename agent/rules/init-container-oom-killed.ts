import type { ContainerSnapshot } from "../../proto/snapshot.ts";
import { SECOND } from "../base/clock.ts";
import { isEnded, withRole } from "../model/pod.ts";
import type { Rule, RuleInput } from "../model/rule.ts";
import type { Symptom } from "../model/symptom.ts";
import { deadPodEvidence, type SignsOfLife } from "./shared/dead-pod.ts";
import { OOM_NEEDS, type OomFacts, oomKilledRun, shortage } from "./shared/oom.ts";

/** The kubelet stops the sandbox on the reason `OOMKilled`, but fails the pod only on the exit code. */
export const initContainerOomKilled: Rule<OomFacts | SignsOfLife> = {
  reason: "InitContainerOOMKilled",
  severity: 180,
  effect: "damages",
  class: "resources",
  defaultAction: "end",
  afterMs: { report: 0, end: 5 * SECOND },
  needs: { ...OOM_NEEDS, processes: "watched", events: "watched" },
  check(input): Symptom[] {
    const death = deadPodEvidence(input);
    return withRole(input.pod, "init").flatMap((container) => {
      const run = oomKilledRun(input, container);
      if (!run) return [];
      const { what, measured, ...remedy } = shortage(input, container, run.id);
      const [cause, consequence] = consequenceOf(input, container, typeof death === "object");
      return {
        container: container.name,
        cause,
        subject: container.memoryLimit,
        summary: `init container "${container.name}" ${what}${consequence}.${measured}`,
        ...remedy,
        ...(typeof death === "object" && death),
      };
    });
  },
};

function consequenceOf({ pod }: RuleInput, container: ContainerSnapshot, dead: boolean): [string, string] {
  // A container's own restart rule does not bring back a sandbox that has gone.
  const restarts =
    pod.restartPolicy !== "Never" || pod.restartsAll || (container.restartsAlone && pod.sandboxReady !== false);
  if (restarts && (container.previous || container.reason === "OOMKilled")) {
    return ["restarted", "; the kubelet runs it again"];
  }
  if (!isEnded(container)) return ["process", " and lost a process"];
  const exited = ` and exited ${container.exitCode}`;
  if (container.exitCode !== 0) return ["exited", exited];
  const hasGoneOn = pod.containers.slice(pod.containers.indexOf(container) + 1).some((later) => later.id);
  return dead || (container.reason === "OOMKilled" && !hasGoneOn)
    ? ["exited", `${exited}; the kubelet will never start this pod`]
    : ["process", `${exited}, so its work may be incomplete`];
}
