import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { messageOf, UserError } from "../base/errors.ts";
import type { Access } from "./api.ts";
import type { Identity } from "./impersonation.ts";

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/** kubectl's flags of the same names. */
export interface AccessOptions {
  kubeconfig?: string;
  context?: string;
  as?: string;
  "as-group"?: string[];
}

/** A kubeconfig that is asked for by name comes first, then the pod's service account, then `~/.kube/config`. */
export async function findAccess(options: AccessOptions = {}, env: NodeJS.ProcessEnv = process.env): Promise<Access> {
  const { access, identity } = await findOwnAccess(options, env);
  if (!identity && !options.as && !options["as-group"]?.length) return access;
  const { impersonate } = await import("./impersonation.ts");
  const groups = options["as-group"]?.length ? options["as-group"] : identity?.["as-groups"];
  return impersonate(access, { ...identity, as: options.as || identity?.as, "as-groups": groups });
}

async function findOwnAccess(
  { kubeconfig, context }: AccessOptions,
  env: NodeJS.ProcessEnv,
): Promise<{ access: Access; identity?: Identity }> {
  const named = kubeconfig || env.KUBECONFIG;
  const host = env.KUBERNETES_SERVICE_HOST;
  if (host && !named && !context) return { access: inCluster(host, env) };
  // As in kubectl, only the variable is a list.
  const paths = kubeconfig ? [kubeconfig] : (named || join(homedir(), ".kube/config")).split(delimiter);
  const found = await (await import("./kubeconfig.ts")).fromKubeconfig(paths, context);
  if (found) return found;
  const cause = named ? `the kubeconfig ${named} does not exist` : "this is no pod, and there is no ~/.kube/config";
  throw new UserError(`no credentials: ${cause}; point KUBECONFIG at a kubeconfig`);
}

/** For a pod whose proxy variables are there for other hosts than the API server. */
export function bypassProxy(access: Access): Access {
  return access.isInCluster ? { ...access, proxy: false } : access;
}

/** Reads the service account's files directly, since loading the Kubernetes client would cost every agent memory. */
function inCluster(host: string, env: NodeJS.ProcessEnv): Access {
  const read = (name: string): string => {
    try {
      return readFileSync(`${SERVICE_ACCOUNT}/${name}`, "utf8").trim();
    } catch (error) {
      throw new UserError(`the pod's service account is not mounted: ${messageOf(error)}`);
    }
  };
  const guarded = env.STEPWARDEN_GUARDED_ACCOUNT;
  if (guarded) checkGuarded(read("token"), guarded);
  const port = env.KUBERNETES_SERVICE_PORT ?? "443";
  return {
    server: `https://${host.includes(":") ? `[${host}]` : host}:${port}`,
    namespace: read("namespace"),
    isInCluster: true,
    credentials: async () => ({ headers: { authorization: `Bearer ${read("token")}` }, tls: { ca: read("ca.crt") } }),
  };
}

/** The admission policies name the account inside an expression, so a tool that renames it leaves them guarding nobody. */
function checkGuarded(token: string, guarded: string): void {
  const { sub } = JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString() || "{}");
  if (sub === guarded) return;
  throw new UserError(
    `the admission policies guard ${guarded}, but this pod runs as ${sub ?? "another user"}, so nothing would limit its token. ` +
      "Do not change the manifest's namespace or names, as Kustomize's namespace, namePrefix and nameSuffix do; " +
      "render the chart instead: helm template NAME deploy/chart --namespace NAMESPACE --set sweeper.hooks=false",
  );
}
