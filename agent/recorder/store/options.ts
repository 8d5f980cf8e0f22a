import type { Config } from "../../../proto/config.ts";
import type { Coverage, HistoryObject } from "../../../proto/history.ts";
import type { Clock } from "../../base/clock.ts";
import type { Log } from "../../base/log.ts";
import type { Api } from "../../kube/api.ts";

export interface StoreOptions {
  api: Pick<Api, "send" | "open" | "serverTime">;
  clock: Clock;
  log: Log;
  config: Config;
  /** The recorder's own Lease, after which the one for logs is named. */
  leaseName: { namespace: string; name: string };
  /** Whether this copy holds the Lease at this moment. It must write and delete nothing otherwise. */
  mayWrite(): boolean;
  coverage(): Coverage;
}

/** What the API server adds to an object, which is mostly `managedFields`. */
const SERVER_BYTES = 1280;

/** The size of a record in JSON, as etcd holds it. */
export function sizeOf({ metadata: { name, namespace, labels, annotations }, spec }: HistoryObject<unknown>): number {
  return SERVER_BYTES + Buffer.byteLength(JSON.stringify([name, namespace, labels, annotations, spec]));
}
