import { EVENTS } from "../../../base/resources.ts";
import type { Source } from "../source.ts";
import { eventsProbe } from "./events-probe.ts";

export const events: Source<"events"> = {
  facts: {
    events: {
      origin: "the pod's Events",
      describe({ sandbox, volume }): string {
        const failures = [
          sandbox && `its sandbox fails (${sandbox.cause})`,
          volume && `a volume fails (${volume.obstacle})`,
        ];
        return sandbox || volume ? `its Events show that ${failures.filter(Boolean).join(" and ")}` : "";
      },
      retention: ({ sandbox, volume, eviction }) => (sandbox || volume || eviction ? "trouble" : "evidence"),
      assumed: [{ pulling: false }, "its Events showed no failure"],
    },
  },
  rights: () => [
    {
      verbs: ["list"],
      resource: EVENTS,
      lost: "the causes of failing sandboxes and volumes, blocked hooks, evictions that end in exit code 0, and evicting some engines' pods",
    },
  ],
  start: ({ api, sinks, config }) => [eventsProbe(api, sinks.clock, config.seekEvents)],
};
