import { createPrivateKey, X509Certificate } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import type { Cluster } from "@kubernetes/client-node";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { messageOf, UserError } from "../base/errors.ts";
import { cleanError, quoted } from "../base/text.ts";
import type { Access, Credentials } from "./api.ts";
import { type ExecCredential, ExecPlugin } from "./exec-plugin.ts";

const EXEC_EXTENSION = "client.authentication.k8s.io/exec";

/** The fields that the Kubernetes client drops. */
interface RawKubeconfig {
  users?: { name: string; user?: { tokenFile?: string } }[];
  clusters?: { name: string; cluster?: { extensions?: { name: string; extension: unknown }[] } }[];
}

export async function fromKubeconfig(paths: string | undefined, contextName: string | undefined): Promise<Access> {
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
  const user = config.getCurrentUser();
  // As in kubectl, a token takes the plugin's place.
  const plugin = user?.exec && !user.token && !tokenFile && new ExecPlugin(user.exec, () => describe(cluster, files));
  // The client would run the plugin too.
  config.users = config.users.map((other) => ({ ...other, exec: undefined }));
  return {
    server: cluster.server.replace(/\/$/, ""),
    namespace: context.namespace,
    proxy: await proxyOf(cluster, source),
    async credentials(wasRefused: boolean = false): Promise<Credentials> {
      try {
        return await credentialsOf(config, tokenFile, plugin ? await plugin.credential(wasRefused) : {});
      } catch (error) {
        throw new UserError(`the credentials in ${source} cannot be read: ${cleanError(messageOf(error))}`);
      }
    },
  };
}

async function proxyOf({ proxyUrl, server }: Cluster, source: string): Promise<string | undefined> {
  if (!proxyUrl) return undefined;
  const url = URL.parse(proxyUrl);
  if (url?.protocol === "http:" || url?.protocol === "https:") return url.href;
  if (url?.protocol === "socks5:") return (await import("./socks-bridge.ts")).bridgeToSocks(url, new URL(server));
  // The URL may hold a password, so it is not quoted.
  throw new UserError(`${source} must give a proxy-url that begins with http://, https:// or socks5://`);
}

/** The cluster, in the form in which a credential plugin is told of it. */
function describe(cluster: Cluster, files: string[]): object {
  const raw = files.flatMap((file) => rawOf(file).clusters ?? []).find(({ name }) => name === cluster.name);
  return {
    server: cluster.server,
    "tls-server-name": cluster.tlsServerName,
    "certificate-authority-data": authorityOf(cluster)?.toString("base64"),
    "proxy-url": cluster.proxyUrl,
    config: raw?.cluster?.extensions?.find(({ name }) => name === EXEC_EXTENSION)?.extension ?? null,
  };
}

function rawOf(file: string): RawKubeconfig {
  return (Bun.YAML.parse(readFileSync(file, "utf8")) ?? {}) as RawKubeconfig;
}

function authorityOf({ caFile, caData }: Partial<Cluster>): Buffer | undefined {
  return caFile ? readFileSync(caFile) : caData ? Buffer.from(caData, "base64") : undefined;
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
    // As in kubectl, a plugin's path is relative to its kubeconfig, and a bare name is looked up on PATH.
    for (const { exec } of part.users) {
      if (/[/\\]/.test(exec?.command ?? "")) exec.command = resolve(dirname(file), exec.command);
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

function tokenFileOf(files: string[], userName: string): string | undefined {
  for (const file of files) {
    if (!readFileSync(file, "utf8").includes("tokenFile")) continue;
    const path = rawOf(file).users?.find(({ name }) => name === userName)?.user?.tokenFile;
    if (path) return resolve(dirname(file), path);
  }
  return undefined;
}

/** The Kubernetes client's requests fail TLS verification on Bun, so it is used only to load credentials. */
async function credentialsOf(
  config: KubeConfig,
  tokenFile: string | undefined,
  issued: ExecCredential,
): Promise<Credentials> {
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  const given = Object.entries(options.headers ?? {});
  const headers = Object.fromEntries(given.map(([name, value]) => [name.toLowerCase(), String(value).trim()]));
  const token = tokenFile ? readFileSync(tokenFile, "utf8") : issued.token;
  if (token) headers.authorization = `Bearer ${token.trim()}`;
  const cluster = config.getCurrentCluster();
  const tls = {
    // The client skips the certificate authority where a context has no user.
    ca: authorityOf(cluster ?? {})?.toString(),
    cert: issued.clientCertificateData || options.cert?.toString(),
    key: issued.clientKeyData || options.key?.toString(),
  };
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
