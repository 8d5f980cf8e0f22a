import { createPrivateKey, X509Certificate } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { messageOf, UserError } from "../base/errors.ts";
import { cleanError, quoted } from "../base/text.ts";
import type { Access, Credentials } from "./api.ts";

export function fromKubeconfig(paths: string | undefined, contextName: string | undefined): Access {
  const files = (paths || join(homedir(), ".kube/config")).split(delimiter).filter((file) => existsSync(file));
  if (files.length === 0) {
    const cause = paths ? `the kubeconfig ${paths} does not exist` : "this is no pod, and there is no ~/.kube/config";
    throw new UserError(`no credentials: ${cause}; point KUBECONFIG at a kubeconfig`);
  }
  const config = merge(files);
  const name = contextName ?? config.currentContext;
  const context = config.getContextObject(name);
  const source = `the kubeconfig ${files.join(delimiter)}`;
  if (!context) {
    const known = quoted(config.contexts.map((other) => other.name)) || "none";
    throw new UserError(`${source} has no ${name ? `context "${name}"` : "current context"}; its contexts: ${known}`);
  }
  config.setCurrentContext(name);
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new UserError(`${source} has no server for context "${name}"`);
  const { protocol, username, password } = URL.parse(cluster.server) ?? {};
  if (protocol !== "https:") throw new UserError(`${source} must give the server of "${name}" as https://HOST[:PORT]`);
  if (username || password)
    throw new UserError(`${source} has credentials in the server's address; give them as a user`);
  if (cluster.skipTLSVerify) {
    throw new UserError(`${source} sets insecure-skip-tls-verify, which is refused; give certificate-authority`);
  }
  const tokenFile = tokenFileOf(files, context.user);
  return {
    server: cluster.server.replace(/\/$/, ""),
    namespace: context.namespace,
    credentials: () =>
      credentialsOf(config, tokenFile).catch((error: unknown) => {
        throw new UserError(`the credentials in ${source} cannot be read: ${cleanError(messageOf(error))}`);
      }),
  };
}

/** As in kubectl, the first file that defines a name wins. The client's own merge refuses a name that repeats. */
function merge(files: string[]): KubeConfig {
  const parts = files.map((file) => {
    const part = new KubeConfig();
    try {
      part.loadFromFile(file, { onInvalidEntry: "filter" });
    } catch (error) {
      // The rest of a YAML error quotes the file, keys and all.
      const cause = cleanError(messageOf(error).split("\n")[0] ?? "");
      throw new UserError(`the kubeconfig ${file} cannot be read: ${cause}`);
    }
    return part;
  });
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext: parts.find((part) => part.currentContext)?.currentContext ?? "",
  });
  return config;
}

/** The Kubernetes client ignores a user's `tokenFile`. */
function tokenFileOf(files: string[], userName: string): string | undefined {
  for (const file of files) {
    const text = readFileSync(file, "utf8");
    if (!text.includes("tokenFile")) continue;
    const { users } = Bun.YAML.parse(text) as { users?: { name: string; user?: { tokenFile?: string } }[] };
    const path = users?.find(({ name }) => name === userName)?.user?.tokenFile;
    if (path) return resolve(dirname(file), path);
  }
  return undefined;
}

/** The Kubernetes client's requests fail TLS verification on Bun, so it is used only to load credentials. */
async function credentialsOf(config: KubeConfig, tokenFile: string | undefined): Promise<Credentials> {
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  const given = Object.entries(options.headers ?? {});
  const headers = Object.fromEntries(given.map(([name, value]) => [name.toLowerCase(), String(value).trim()]));
  if (tokenFile) headers.authorization = `Bearer ${readFileSync(tokenFile, "utf8").trim()}`;
  const cluster = config.getCurrentCluster();
  // The client skips the certificate authority where a context has no user.
  const ca = cluster?.caFile ? readFileSync(cluster.caFile) : cluster?.caData && Buffer.from(cluster.caData, "base64");
  const tls = { ca: ca?.toString(), cert: options.cert?.toString(), key: options.key?.toString() };
  validateCredentials(headers, tls);
  return { headers, tls: { ...tls, serverName: cluster?.tlsServerName } };
}

/** `fetch` reports malformed credentials like a network error, so the agent would retry them forever. */
function validateCredentials(
  headers: Record<string, string>,
  { ca, cert, key }: Record<string, string | undefined>,
): void {
  const parsed = <T>(field: string, pem: string | undefined, parse: (pem: string) => T): T | undefined => {
    try {
      return pem ? parse(pem) : undefined;
    } catch {
      throw new Error(`${field} holds no usable PEM`);
    }
  };
  parsed("certificate-authority", ca, (pem) => new X509Certificate(pem));
  const certificate = parsed("client-certificate", cert, (pem) => new X509Certificate(pem));
  const privateKey = parsed("client-key", key, createPrivateKey);
  if (certificate && !(privateKey && certificate.checkPrivateKey(privateKey))) {
    throw new Error("client-key is missing, or is not that of client-certificate");
  }
  if (/[^ -~]/.test(headers.authorization ?? "")) throw new Error("the token is not one line of ASCII");
}
