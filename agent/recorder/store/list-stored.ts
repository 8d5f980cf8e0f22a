import type { V1ObjectMeta } from "@kubernetes/client-node";
import { RUN_RECORDS, STEP_LOGS, TEMPLATE_RECORDS } from "../../../proto/history.ts";
import type { Resource } from "../../base/resources.ts";
import { scopesOf } from "../../kube/call.ts";
import { type List, listReader } from "../../kube/list-reader.ts";
import { isKindMissing, isTransient, type Reply } from "../../kube/reply.ts";
import { isOwn, type StoreOptions } from "./options.ts";

export const RESOURCES = { run: RUN_RECORDS, template: TEMPLATE_RECORDS, log: STEP_LOGS };

/** Resolves to whether all were listed. A kind that is not installed, or a namespace that is not granted, holds none. */
export async function listStored<T extends { metadata: V1ObjectMeta }>(
  options: StoreOptions,
  resource: Resource,
  metadataOnly: boolean,
  take: (object: T) => void,
): Promise<boolean> {
  const { api, config, log } = options;
  const reader = listReader((object: T) => void (isOwn(options, object.metadata) && take(object)));
  for (const namespace of scopesOf(config.namespaces)) {
    let next: string | undefined = "";
    do {
      const query: Record<string, string> = { limit: "1000", continue: next };
      const reply: Reply<List<unknown>> = await api.send(
        { verb: "list", resource, namespace, query, metadataOnly },
        reader,
      );
      if (!reply.ok)
        log.write(
          isKindMissing(reply) ? "debug" : "warn",
          { namespace, detail: reply.message },
          `${resource.plural} cannot be listed`,
        );
      if (!reply.ok && (isTransient(reply) || reply.status === 410)) return false;
      next = reply.ok ? reply.body.metadata?.continue : undefined;
    } while (next);
  }
  return true;
}
