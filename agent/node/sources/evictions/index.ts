import { MINUTE } from "../../../base/clock.ts";
import { msOf } from "../../../base/time.ts";
import type { Probe } from "../probe.ts";
import { OWNER_READS_PER_SECOND } from "../read-owner.ts";
import type { Source, SourceContext } from "../source.ts";
import { readEvictionRecord } from "./eviction-record.ts";

/** Half of the time for which an API server keeps Events by default. */
const YOUNG_POD_MS = 30 * MINUTE;

/** It needs only the rights to list and create Events, which are declared with the other uses of Events. */
export const evictions: Source<"evictionRecord"> = {
  facts: {
    evictionRecord: {
      origin: "the Events that count its step's evictions",
      assumed: [{ uids: [], isComplete: true }, "its step was evicted on no other node"],
    },
  },
  start: (context) => [recordProbe(context)],
};

/** Nothing says when a declared engine's run began. But if a young pod replaces an evicted one, that is still on record. */
function recordProbe({ api, config }: SourceContext): Probe<"evictionRecord"> {
  return {
    name: "evictionRecord",
    perSecond: OWNER_READS_PER_SECOND,
    read: ({ pod }) =>
      readEvictionRecord(
        api,
        pod,
        config.limits.evictionsPerStep,
        ({ creationTimestamp }) => api.serverTime - (msOf(creationTimestamp) ?? 0) < YOUNG_POD_MS,
      ),
  };
}
