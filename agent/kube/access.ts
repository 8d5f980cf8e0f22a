import { readFileSync } from "node:fs";
import { messageOf, UserError } from "../base/errors.ts";

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

export interface Credentials {
  headers: Record<string, string>;
  tls: Pick<Bun.TLSOptions, "ca" | "cert" | "key" | "serverName">;
}

/** Where the API server is, and how to be let in. */
export interface Access {
  server: string;
  /** The context's namespace, or the pod's own. */
  namespace?: string;
  /** Reads them afresh, since tokens rotate. */
  credentials(): Promise<Credentials>;
}

export interface AccessOptions {
  kubeconfig?: string;
  context?: string;
}

/** A kubeconfig that is asked for by name comes first, then the pod's service account, then `~/.kube/config`. */
export async function findAccess(options: AccessOptions = {}, env: NodeJS.ProcessEnv = process.env): Promise<Access> {
  const paths = options.kubeconfig ?? env.KUBECONFIG;
  const host = env.KUBERNETES_SERVICE_HOST;
  if (host && !paths && !options.context) return inCluster(host, env.KUBERNETES_SERVICE_PORT ?? "443");
  const { fromKubeconfig } = await import("./kubeconfig.ts");
  return fromKubeconfig(paths, options.context);
}

/** Three files are all that a pod needs, so the Kubernetes client, and its memory, stay unloaded. */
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
