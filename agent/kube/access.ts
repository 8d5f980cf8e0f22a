import { readFileSync } from "node:fs";
import { messageOf, UserError } from "../base/errors.ts";
import type { Access } from "./api.ts";

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

type AccessOptions = { kubeconfig?: string; context?: string };

/** A kubeconfig that is asked for by name comes first, then the pod's service account, then `~/.kube/config`. */
export async function findAccess(options: AccessOptions = {}, env: NodeJS.ProcessEnv = process.env): Promise<Access> {
  const paths = options.kubeconfig ?? env.KUBECONFIG;
  const host = env.KUBERNETES_SERVICE_HOST;
  if (host && !paths && !options.context) return inCluster(host, env.KUBERNETES_SERVICE_PORT ?? "443");
  const { fromKubeconfig } = await import("./kubeconfig.ts");
  return fromKubeconfig(paths, options.context);
}

/** Reads the service account's files directly, since loading the Kubernetes client would cost every agent memory. */
function inCluster(host: string, port: string): Access {
  const read = (name: string): string => {
    try {
      return readFileSync(`${SERVICE_ACCOUNT}/${name}`, "utf8").trim();
    } catch (error) {
      throw new UserError(`the pod's service account is not mounted: ${messageOf(error)}`);
    }
  };
  return {
    server: `https://${host.includes(":") ? `[${host}]` : host}:${port}`,
    namespace: read("namespace"),
    credentials: async () => ({ headers: { authorization: `Bearer ${read("token")}` }, tls: { ca: read("ca.crt") } }),
  };
}
