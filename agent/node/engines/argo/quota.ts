import type { V1ResourceQuotaList } from "@kubernetes/client-node";
import { RESOURCE_QUOTAS } from "../../../base/resources.ts";
import { TASK_RESULTS } from "../../../engines/argo/resources.ts";
import type { Call } from "../../../kube/call.ts";
import { type Failure, isTransient } from "../../../kube/reply.ts";
import type { WriteQueue } from "../../../kube/write-queue.ts";

const COUNTED = `count/${TASK_RESULTS.plural}.argoproj.io`;

/**
 * A step fails if its executor cannot create its task result, so ours must never take a slot that a quota counts.
 * Returns why ours may not be created now. An agent that may not list quotas creates it, and `doctor` warns of that.
 */
export async function whyQuotaForbids(queue: WriteQueue, namespace: string): Promise<Failure | undefined> {
  const call: Call = { verb: "list", resource: RESOURCE_QUOTAS, namespace };
  const reply = await queue.submit<V1ResourceQuotaList>("finding", () => call);
  if (!reply?.ok) return reply && isTransient(reply) ? reply : undefined;
  const quota = reply.body.items?.find(({ spec }) => spec?.hard?.[COUNTED] !== undefined);
  return (
    quota && {
      ok: false,
      status: 403,
      message: `ResourceQuota "${quota.metadata?.name}" counts task results`,
      causes: [],
    }
  );
}
