import type { V1Job } from "@kubernetes/client-node";
import type { Facts } from "../../../proto/observation.ts";
import { ignoresDisruption } from "../../engines/job/failure-policy.ts";
import { job } from "../../engines/job/index.ts";
import { JOBS } from "../../engines/job/resources.ts";
import type { Api } from "../../kube/api.ts";
import { scopesWhere } from "../../model/policy.ts";
import { endsPods } from "../../model/rule.ts";
import type { PodState } from "../core/pod-state.ts";
import type { Probe } from "../sources/probe.ts";
import { OWNER_READS_PER_SECOND, readOwner } from "../sources/read-owner.ts";
import type { Source } from "../sources/source.ts";
import type { NodeEngine } from "./node-engine.ts";

const jobSource: Source<"job"> = {
  facts: {
    job: {
      origin: "its Job's failure policy",
      describe: () => "",
      retention: () => "evidence",
      assumed: [{ ignoresDisruption: false }, "its Job counts an eviction as a failure"],
    },
  },
  mounts: [],
  rights: (config) => [
    {
      verbs: ["get"],
      resource: JOBS,
      scopes: scopesWhere(config, endsPods),
      lost: "evicting a Job's pod where that costs it no retry",
    },
  ],
  checks: () => [],
  start: ({ api }) => [jobProbe(api)],
};

export const jobOnNode: NodeEngine<"job"> = { engine: job, source: jobSource };

/** A Job that cannot be read is taken for an ordinary one, whose pods are never evicted. */
function jobProbe(api: Api): Probe<"job"> {
  return {
    name: "job",
    perSecond: OWNER_READS_PER_SECOND,
    async read({ pod }: PodState): Promise<Facts["job"] | undefined> {
      const read = await readOwner<V1Job>(api, JOBS, pod);
      return read && { ignoresDisruption: !!read.owner && ignoresDisruption(read.owner) };
    },
  };
}
