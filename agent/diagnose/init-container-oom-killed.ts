import type { ContainerSnapshot } from "../../proto/snapshot.ts";
import { hasSucceeded, isEnded, withRole } from "../node/pod.ts";
import type { Suspicion } from "../node/pod-state.ts";
import { deathOf } from "./dead.ts";
import { killsIn, shortage, wasOomKilled } from "./oom.ts";
import type { Rule, Subject } from "./rule.ts";

/** The kubelet stops the sandbox on the reason `OOMKilled`, but fails the pod only on the exit code. */
export const initContainerOomKilled: Rule = {
  reason: "InitContainerOOMKilled",
  check(subject: Subject): Suspicion[] {
    const death = deathOf(subject);
    return withRole(subject.pod, "init").flatMap((container) => {
      const run = oomKilledRun(subject, container);
      if (!run) return [];
      const { what, advice } = shortage(container, killsIn(subject, run.id));
      const [cause, sequel] = sequelOf(subject, container, typeof death === "object");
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
export function oomKilledRun(subject: Subject, container: ContainerSnapshot): { id?: string } | undefined {
  if (wasOomKilled(subject, container)) return container;
  return !hasSucceeded(container) && wasOomKilled(subject, container.previous) ? container.previous : undefined;
}

function sequelOf({ pod }: Subject, container: ContainerSnapshot, dead: boolean): [string, string] {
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
