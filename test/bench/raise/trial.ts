import { parseSize } from "../../../agent/base/units.ts";
import { WATCH_LABEL } from "../../../proto/names.ts";
import type { Json, Scene } from "../../harness/index.ts";
import { inLanes } from "../../harness/suite.ts";
import type { PodOptions } from "../../harness/workloads/pod.ts";
import { PATIENCE } from "../section.ts";

export interface Result {
  succeeded: boolean;
  wasRaised: boolean;
  /** Its final limit over the peak that the agent measured. */
  overshoot: number;
}

/** Runs steps to their end, so many at a time. A twin is the same step, which the agent does not watch. */
export async function runSteps(t: Scene, steps: PodOptions[], atOnce: number, isTwin = false): Promise<Result[]> {
  const results: Result[] = [];
  await inLanes([...steps.entries()], atOnce, async ([index, step]) => {
    const pod = await t.labelledPod({ ...step, ...(isTwin && { labels: { [WATCH_LABEL]: undefined } }) });
    const hasEnded = ({ status }: Json) => ["Succeeded", "Failed"].includes(status.phase);
    const { metadata, spec, status } = await t.api.waitFor(pod, hasEnded, PATIENCE);
    const limitBytes = parseSize(spec.containers[0].resources.limits.memory) as number;
    const peakBytes = isTwin ? Number.NaN : (await t.usageOf(pod)).peakBytes;
    results[index] = {
      succeeded: status.phase === "Succeeded",
      wasRaised: metadata.generation > 1,
      overshoot: limitBytes / peakBytes,
    };
    await t.api.delete(pod);
  });
  return results;
}

export const lost = (results: Result[]) => results.filter(({ succeeded }) => !succeeded).length;
