import type { EngineDeclaration } from "../../proto/engines.ts";
import { UserError } from "../base/errors.ts";
import type { ClusterReader } from "../cluster/cluster-reader.ts";
import { type ConnectOptions, connect } from "../cluster/connect.ts";
import { showProgress } from "./output.ts";

/** Connects as the flags say. A long listing shows its progress on a terminal. */
export async function openCluster(
  flags: ConnectOptions & { "all-namespaces"?: boolean },
  engines?: readonly EngineDeclaration[],
): Promise<ClusterReader> {
  const isEverywhere = flags["all-namespaces"];
  if (isEverywhere && flags.namespace !== undefined) throw new UserError("give -n or -A, not both");
  const cluster = await connect(flags, isEverywhere, engines);
  const counts = new Map<string, number>();
  cluster.onListing = ({ plural }, count) => {
    if (count !== undefined) counts.set(plural, count);
    else if (!counts.delete(plural)) return;
    showProgress(counts.size > 0 ? `Listing: ${[...counts].map(([name, read]) => `${read} ${name}`).join(", ")}` : "");
  };
  return cluster;
}
