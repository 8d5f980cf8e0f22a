import type { V1Job } from "@kubernetes/client-node";
import type { EvictionRecord, Facts } from "../../../proto/observation.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import { hasEventFromStart, isNeverEvicted } from "../../engines/job/eviction-history.ts";
import { hasRetryLeft, ignoresDisruption } from "../../engines/job/failure-policy.ts";
import { job } from "../../engines/job/index.ts";
import { JOBS } from "../../engines/job/resources.ts";
import { scopesWhere } from "../../model/policy.ts";
import { endsPods, raisesMemory } from "../../model/rule.ts";
import type { PodState } from "../core/pod-state.ts";
import { EventReader } from "../sources/events/event-reader.ts";
import { readEvictionRecord } from "../sources/evictions/eviction-record.ts";
import type { Probe } from "../sources/probe.ts";
import { OWNER_READS_PER_SECOND, readOwner } from "../sources/read-owner.ts";
import type { Source, SourceContext } from "../sources/source.ts";
import type { NodeEngine } from "./node-engine.ts";

const jobSource: Source<"job"> = {
  facts: {
    job: {
      origin: "its Job's failure policy",
      assumed: [{ ignoresDisruption: false }, "its Job counts an eviction as a failure"],
    },
  },
  rights: (config) => [
    {
      verbs: ["get"],
      resource: JOBS,
      scopes: scopesWhere(config, endsPods),
      lost: "evicting a Job's pod where that costs it no retry",
    },
    {
      verbs: ["get"],
      resource: JOBS,
      scopes: scopesWhere(config, raisesMemory),
      lost: "the check that Kueue does not manage the Job of a pod that is raised",
    },
  ],
  start: (context) => [jobProbe(context)],
};

export const jobOnNode: NodeEngine<"job"> = { engine: job, source: jobSource, queuedOwner: JOBS };

/** A Job that cannot be read is taken for an ordinary one, whose pods are never evicted. */
function jobProbe({ api, config, sinks, observe }: SourceContext): Probe<"job"> {
  const events = new EventReader(api, sinks.clock, config.seekEvents);
  const readRecord = (pod: PodSnapshot, owner: V1Job): Promise<EvictionRecord | undefined> =>
    readEvictionRecord(api, pod, config.limits.evictionsPerStep, async (metadata) => {
      if (isNeverEvicted(owner, metadata)) return true;
      const { name = "", uid = "" } = owner.metadata ?? {};
      const left = await events.read({ namespace: pod.namespace, name, uid });
      return left && hasEventFromStart(owner, left);
    });
  return {
    name: "job",
    perSecond: OWNER_READS_PER_SECOND,
    async read({ pod }: PodState): Promise<Facts["job"] | undefined> {
      const read = await readOwner<V1Job>(api, JOBS, pod);
      if (!read?.owner || !ignoresDisruption(read.owner)) return read && { ignoresDisruption: false };
      const value = await readRecord(pod, read.owner);
      if (!value) return undefined;
      observe({ kind: "fact", uid: pod.uid, name: "evictionRecord", value });
      return { ignoresDisruption: true, hasRetryLeft: hasRetryLeft(read.owner) };
    },
  };
}
