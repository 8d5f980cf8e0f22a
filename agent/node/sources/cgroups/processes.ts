import type { Facts } from "../../../../proto/observation.ts";
import { doubling } from "../../../base/backoff.ts";
import { SECOND } from "../../../base/clock.ts";
import { awaitsSandbox, mayBeDead } from "../../../model/pod.ts";
import type { PodState } from "../../core/pod-state.ts";
import type { Probe } from "../probe.ts";
import type { Cgroups } from "./cgroups.ts";

export function processesProbe(cgroups: Pick<Cgroups, "processes">): Probe<"processes"> {
  const seenWithProcesses = new WeakSet<PodState>();
  return {
    name: "processes",
    schedule: {
      topic({ pod }) {
        if (mayBeDead(pod)) return "lost";
        return awaitsSandbox(pod) ? "awaited" : undefined;
      },
      gapMs: ({ pod }, reads) => (mayBeDead(pod) ? doubling(reads, SECOND / 2, 5 * SECOND) : 3 * SECOND),
    },
    read(state: PodState): Facts["processes"] {
      const processes = cgroups.processes(state.pod.uid);
      const isFirstSighting = processes === "some" && !seenWithProcesses.has(state);
      if (processes === "some") seenWithProcesses.add(state);
      else seenWithProcesses.delete(state);
      // Even a failing attempt to create the sandbox has processes for a moment, so they must be seen twice.
      return isFirstSighting && awaitsSandbox(state.pod) ? (state.facts.processes?.value ?? "unknown") : processes;
    },
  };
}
