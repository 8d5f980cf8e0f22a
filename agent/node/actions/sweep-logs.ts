import type { V1ObjectMeta } from "@kubernetes/client-node";
import { RECORDER_LABEL, STEP_LOGS } from "../../../proto/history.ts";
import { MINUTE } from "../../base/clock.ts";
import { hashText } from "../../base/label-value.ts";
import type { Api } from "../../kube/api.ts";
import { scopesOf } from "../../kube/call.ts";
import type { Scope } from "./sweep.ts";

/** Deletes the logs that one recorder, named as `NAMESPACE/LEASE`, gave room for, except in the `spared` namespaces. */
export async function sweepLogs(
  api: Pick<Api, "send">,
  recorder: string,
  { namespaces, dryRun }: Scope,
  spared: string[],
): Promise<{ deletedLogs: number; errors: string[] }> {
  const query = { labelSelector: `${RECORDER_LABEL}=${hashText(recorder)}`, ...(dryRun && { dryRun: "All" }) };
  const errors: string[] = [];
  let deletedLogs = 0;
  for (const scope of scopesOf(namespaces)) {
    const call = { resource: STEP_LOGS, query, metadataOnly: true };
    const list = await api.send<{ items?: { metadata: V1ObjectMeta }[] }>({ ...call, verb: "list", namespace: scope });
    if (!list.ok && list.status !== 404) errors.push(`cannot list the kept logs: ${list.message}`);
    const logs = ((list.ok && list.body.items) || []).filter(
      ({ metadata }) => !spared.includes(metadata.namespace ?? ""),
    );
    for (const [namespace, { length }] of Map.groupBy(logs, ({ metadata }) => metadata.namespace)) {
      const reply = await api.send({ resource: STEP_LOGS, query, verb: "delete", namespace, timeoutMs: MINUTE });
      if (reply.ok) deletedLogs += length;
      else if (reply.status !== 404) errors.push(`cannot delete the logs in ${namespace}: ${reply.message}`);
    }
  }
  return { deletedLogs, errors };
}
