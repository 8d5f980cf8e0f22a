import type { ContainerSnapshot } from "../../proto/snapshot.ts";
import { hasSucceeded, isEnded, withRole } from "../core/pod.ts";
import type { Symptom } from "../core/pod-state.ts";
import type { Rule, RuleInput } from "../core/rule.ts";
import { deadPodEvidence } from "./shared/dead-pod.ts";
import { killsIn, shortage, wasOomKilled } from "./shared/oom.ts";

/** The kubelet stops the sandbox on the reason `OOMKilled`, but fails the pod only on the exit code. */
export const initContainerOomKilled: Rule = {
  reason: "InitContainerOOMKilled",
  check(input: RuleInput): Symptom[] {
    const death = deadPodEvidence(input);
    return withRole(input.pod, "init").flatMap((container) => {
      const run = oomKilledRun(input, container);
      if (!run) return [];
      const { what, advice } = shortage(container, killsIn(input, run.id));
      const [cause, sequel] = sequelOf(input, container, typeof death === "object");
      return {
        container: container.name,
        cause,
        message: `init container "${container.name}" ${what}${sequel}. ${advice}`,
        ...(typeof death === "object" && death),
      };
    });
  },
};

/** A run that was killed, unless a later one has ended well. */
export function oomKilledRun(input: RuleInput, container: ContainerSnapshot): { id?: string } | undefined {
  if (wasOomKilled(input, container)) return container;
  return !hasSucceeded(container) && wasOomKilled(input, container.previous) ? container.previous : undefined;
}

function sequelOf({ pod }: RuleInput, container: ContainerSnapshot, dead: boolean): [string, string] {
  const restarts = pod.restartPolicy !== "Never" || container.restartsAlone;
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
