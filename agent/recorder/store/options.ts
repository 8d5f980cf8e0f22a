import type { V1ObjectMeta } from "@kubernetes/client-node";
import type { Config } from "../../../proto/config.ts";
import { type Coverage, type HistoryObject, RECORDER_LABEL } from "../../../proto/history.ts";
import type { Clock } from "../../base/clock.ts";
import { hashText } from "../../base/label-value.ts";
import type { Log } from "../../base/log.ts";
import type { Api } from "../../kube/api.ts";
import { isWatchedNamespace } from "../../model/policy.ts";

export interface StoreOptions {
  api: Pick<Api, "send" | "open" | "serverTime">;
  clock: Clock;
  log: Log;
  config: Config;
  /** The recorder's own Lease, after which the one for logs is named. */
  leaseName: { namespace: string; name: string };
  /** Whether this copy holds the Lease at this moment. It must write and delete nothing otherwise. */
  mayWrite(): boolean;
  /** As it holds in this namespace, or in those whose records are not refused. */
  coverage(namespace?: string): Coverage;
}

/** Marks what this release has written, which it alone may prune once it has stopped watching that namespace. */
export function ownLabel({ leaseName: { namespace, name } }: StoreOptions): Record<typeof RECORDER_LABEL, string> {
  return { [RECORDER_LABEL]: hashText(`${namespace}/${name}`) };
}

/** A namespace that this release does not watch may be another release's. */
export function isOwn(
  options: StoreOptions,
  { namespace = "", labels }: Pick<V1ObjectMeta, "namespace" | "labels">,
): boolean {
  return (
    isWatchedNamespace(options.config, namespace) || labels?.[RECORDER_LABEL] === ownLabel(options)[RECORDER_LABEL]
  );
}

/** What the API server adds to an object, which is mostly `managedFields`. */
const SERVER_BYTES = 1280;

/** The size of a record in JSON, as etcd holds it. */
export function sizeOf({ metadata: { name, namespace, labels, annotations }, spec }: HistoryObject<unknown>): number {
  return SERVER_BYTES + Buffer.byteLength(JSON.stringify([name, namespace, labels, annotations, spec]));
}
