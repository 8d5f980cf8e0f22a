import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { messageOf, UserError } from "../base/errors.ts";
import { cleanError, quoted } from "../base/text.ts";
import type { Access, Credentials } from "./api.ts";
import { type ExecCredential, ExecPlugin } from "./exec-plugin.ts";
import type { Identity } from "./impersonation.ts";
import { type KubeCluster, type KubeUser, mergeFiles } from "./kubeconfig-files.ts";

const EXEC_EXTENSION = "client.authentication.k8s.io/exec";

/** The access that a context gives, and whom its user impersonates. Undefined if none of the files exists. */
export async function fromKubeconfig(
  paths: string[],
  contextName: string | undefined,
): Promise<{ access: Access; identity: Identity } | undefined> {
  const { files, clusters, users, contexts, "current-context": current } = mergeFiles(paths);
  if (files.length === 0) return undefined;
  const source = `the kubeconfig ${files.join(", ")}`;
  const name = contextName || current;
  const context = contexts.find((entry) => entry.name === name)?.context;
  if (!context) {
    const known = quoted([...new Set(contexts.map((other) => other.name))]) || "none";
    throw new UserError(`${source} has no ${name ? `context "${name}"` : "current context"}; its contexts: ${known}`);
  }
  const cluster = clusters.find((entry) => entry.name === context.cluster)?.cluster;
  if (!cluster?.server) throw new UserError(`${source} has no server for context "${name}"`);
  const user = users.find((entry) => entry.name === context.user)?.user ?? {};
  const fault = whyUnsafe(cluster, name) ?? whyAmbiguous(cluster, user);
  if (fault) throw new UserError(`${source} ${fault}`);
  // As in kubectl, any other credential takes the plugin's place.
  const hasOwn = user.token || user.tokenFile || user.username || user["client-key"] || user["client-key-data"];
  const plugin = user.exec && !hasOwn ? new ExecPlugin(user.exec, () => describe(cluster)) : undefined;
  const access: Access = {
    server: cluster.server.replace(/\/$/, ""),
    namespace: context.namespace || undefined,
    proxy: await proxyOf(cluster["proxy-url"], cluster.server, source),
    runsPlugin: !!(plugin || user["auth-provider"]),
    async credentials(wasRefused: boolean = false): Promise<Credentials> {
      try {
        return await readCredentials(cluster, user, (await plugin?.credential(wasRefused)) ?? {});
      } catch (error) {
        throw new UserError(`the credentials in ${source} cannot be read: ${cleanError(messageOf(error))}`);
      }
    },
  };
  return { access, identity: user };
}

function whyUnsafe(cluster: KubeCluster, context: string): string | undefined {
  const { protocol, username, password } = URL.parse(cluster.server ?? "") ?? {};
  if (protocol !== "https:") return `must give the server of "${context}" as https://HOST[:PORT]`;
  if (username || password) return "has credentials in the server's address; give them as a user";
  if (!cluster["insecure-skip-tls-verify"]) return undefined;
  return "sets insecure-skip-tls-verify, which is refused; give certificate-authority";
}

/** kubectl refuses these too. */
function whyAmbiguous(cluster: KubeCluster, user: KubeUser): string | undefined {
  const fields = { ...cluster, ...user };
  const rivals: (keyof typeof fields)[][] = [
    ["certificate-authority", "certificate-authority-data"],
    ["client-certificate", "client-certificate-data"],
    ["client-key", "client-key-data"],
    ["token", "username"],
    ["tokenFile", "username"],
    ["exec", "auth-provider"],
  ];
  const both = rivals.find((pair) => pair.every((key) => fields[key]));
  return both && `gives both ${both.join(" and ")}; remove one`;
}

async function proxyOf(
  proxyUrl: KubeCluster["proxy-url"],
  server: string,
  source: string,
): Promise<string | undefined> {
  if (!proxyUrl) return undefined;
  const url = URL.parse(proxyUrl);
  if (url?.protocol === "http:" || url?.protocol === "https:") return url.href;
  if (url?.protocol === "socks5:") return (await import("./socks-bridge.ts")).bridgeToSocks(url, new URL(server));
  // The URL may hold a password, so it is not quoted.
  throw new UserError(`${source} must give a proxy-url that begins with http://, https:// or socks5://`);
}

/** The cluster, in the form in which a credential plugin is told of it. */
function describe(cluster: KubeCluster): object {
  return {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"] || undefined,
    "certificate-authority-data": readAuthority(cluster)?.toString("base64"),
    "proxy-url": cluster["proxy-url"] || undefined,
    config: cluster.extensions?.find(({ name }) => name === EXEC_EXTENSION)?.extension ?? null,
  };
}

function readAuthority(cluster: KubeCluster): Buffer | undefined {
  return readPem(cluster["certificate-authority"], cluster["certificate-authority-data"]);
}

function readPem(file?: string | null, base64?: string | null): Buffer | undefined {
  return file ? readFileSync(file) : base64 ? Buffer.from(base64, "base64") : undefined;
}

async function readCredentials(cluster: KubeCluster, user: KubeUser, issued: ExecCredential): Promise<Credentials> {
  const authorization = await authorize(user, issued);
  const headers: Record<string, string> = authorization ? { authorization } : {};
  const tls = {
    ca: readAuthority(cluster)?.toString(),
    cert:
      issued.clientCertificateData || readPem(user["client-certificate"], user["client-certificate-data"])?.toString(),
    key: issued.clientKeyData || readPem(user["client-key"], user["client-key-data"])?.toString(),
  };
  validateCredentials(headers, tls);
  return { headers, tls: { ...tls, serverName: cluster["tls-server-name"] || undefined } };
}

async function authorize(user: KubeUser, issued: ExecCredential): Promise<string | undefined> {
  const token = readToken(user) || issued.token;
  if (token) return `Bearer ${token.trim()}`;
  if (user.username) return `Basic ${Buffer.from(`${user.username}:${user.password ?? ""}`).toString("base64")}`;
  return user["auth-provider"] ? askProvider(user["auth-provider"]) : undefined;
}

/** As in kubectl, the file comes first, and `token` stands in while it cannot be read. */
function readToken({ token, tokenFile }: KubeUser): KubeUser["token"] {
  try {
    return (tokenFile && readFileSync(tokenFile, "utf8").trim()) || token;
  } catch (error) {
    if (token) return token;
    throw error;
  }
}

/** The Kubernetes client renews an `auth-provider`'s token, such as OIDC's, and keeps the new one in that object. */
async function askProvider(authProvider: object): Promise<string | undefined> {
  const { KubeConfig } = await import("@kubernetes/client-node/dist/config.js");
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: "", server: "https://unused.invalid", skipTLSVerify: false },
    { name: "user", authProvider },
  );
  const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
  await config.applyToHTTPSOptions(options);
  return options.headers.Authorization?.trim();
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
