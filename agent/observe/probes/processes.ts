import type { Facts } from "../../../proto/observation.ts";
import { doubling } from "../../base/backoff.ts";
import { SECOND } from "../../base/clock.ts";
import { awaitsSandbox, isBecalmed, processesShowSandbox } from "../../node/pod.ts";
import type { PodState } from "../../node/pod-state.ts";
import type { Cgroups } from "../cgroups/cgroups.ts";
import type { Probe } from "./probe.ts";

export function processesProbe(cgroups: Pick<Cgroups, "processes">): Probe<"processes"> {
  const glimpsed = new WeakSet<PodState>();
  return {
    name: "processes",
    schedule: {
      topic({ pod }) {
        if (isBecalmed(pod) && processesShowSandbox(pod)) return "lost";
        return awaitsSandbox(pod) ? "awaited" : undefined;
      },
      gapMs: ({ pod }, reads) => (isBecalmed(pod) ? doubling(reads, SECOND / 2, 5 * SECOND) : 3 * SECOND),
    },
    read(state: PodState): Facts["processes"] {
      const processes = cgroups.processes(state.pod.uid);
      const isFirstGlimpse = processes === "some" && !glimpsed.has(state);
      if (processes === "some") glimpsed.add(state);
      else glimpsed.delete(state);
      // An attempt at a sandbox has processes for a moment, also when it fails.
      return isFirstGlimpse && awaitsSandbox(state.pod) ? (state.facts.processes?.value ?? "unknown") : processes;
    },
  };
}
