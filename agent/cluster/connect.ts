import type { EngineDeclaration } from "../../proto/engines.ts";
import { systemClock } from "../base/clock.ts";
import { checkNamespaceName } from "../base/names.ts";
import { type AccessOptions, findAccess } from "../kube/access.ts";
import { Api } from "../kube/api.ts";
import { ClusterReader } from "./cluster-reader.ts";
import { retrying } from "./retrying.ts";

export type ConnectOptions = AccessOptions & { namespace?: string };

export async function connect(
  flags: ConnectOptions,
  isEverywhere: boolean = false,
  engines?: readonly EngineDeclaration[],
): Promise<ClusterReader> {
  const api = retrying(new Api(await findAccess(flags), systemClock), systemClock);
  if (isEverywhere) return new ClusterReader(api, undefined, engines);
  const namespace = flags.namespace ?? api.access.namespace ?? "default";
  checkNamespaceName(namespace);
  return new ClusterReader(api, namespace, engines);
}
