import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import * as v from "valibot";
import { codeOf, messageOf, UserError } from "../base/errors.ts";
import { cleanError, quoted } from "../base/text.ts";

const text = v.nullish(v.string());
const texts = v.nullish(v.array(v.string()));
const flag = v.nullish(v.boolean());
const name = v.nullish(v.string(), "");

const clusterSchema = v.object({
  server: text,
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": flag,
  "tls-server-name": text,
  "proxy-url": text,
  extensions: v.nullish(v.array(v.object({ name, extension: v.optional(v.unknown()) }))),
});

const execSchema = v.object({
  apiVersion: text,
  command: text,
  args: texts,
  env: v.nullish(v.array(v.object({ name, value: v.nullish(v.string(), "") }))),
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: v.nullish(v.picklist(["Never", "IfAvailable", "Always", ""])),
});

const userSchema = v.object({
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  "auth-provider": v.nullish(v.looseObject({ name })),
  exec: v.nullish(execSchema),
  as: text,
  "as-uid": text,
  "as-groups": texts,
  "as-user-extra": v.nullish(v.record(v.string(), texts)),
});

const contextSchema = v.object({ cluster: name, user: name, namespace: text });

const fileSchema = v.object({
  apiVersion: v.nullish(v.picklist(["v1", ""])),
  kind: v.nullish(v.picklist(["Config", ""])),
  "current-context": name,
  clusters: v.nullish(v.array(v.object({ name, cluster: v.nullish(clusterSchema, {}) })), []),
  users: v.nullish(v.array(v.object({ name, user: v.nullish(userSchema, {}) })), []),
  contexts: v.nullish(v.array(v.object({ name, context: v.nullish(contextSchema, {}) })), []),
});

export type KubeCluster = v.InferOutput<typeof clusterSchema>;
export type KubeUser = v.InferOutput<typeof userSchema>;
export type ExecConfig = v.InferOutput<typeof execSchema>;
export type Kubeconfig = v.InferOutput<typeof fileSchema>;

/**
 * Joins the files that exist, in order. As in kubectl, the first entry with a name is the whole of it: a later one adds
 * no field. The Kubernetes client's loader would skip an incomplete entry, and drops fields such as `tokenFile`.
 */
export function mergeFiles(paths: string[]): Kubeconfig & { files: string[] } {
  const parts = [...new Set(paths)].flatMap((file) => readFile(file) ?? []);
  return {
    files: parts.map(({ file }) => file),
    "current-context": parts.map((part) => part["current-context"]).find(Boolean) ?? "",
    clusters: parts.flatMap(({ clusters }) => clusters),
    users: parts.flatMap(({ users }) => users),
    contexts: parts.flatMap(({ contexts }) => contexts),
  };
}

function readFile(file: string): (Kubeconfig & { file: string }) | undefined {
  try {
    const config = parse(readFileSync(file, "utf8"));
    resolvePaths(config, dirname(file));
    return { ...config, file };
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw new UserError(`the kubeconfig ${file} cannot be read: ${cleanError(messageOf(error))}`);
  }
}

/** No error quotes a value, since it may be a secret. */
function parse(yaml: string): Kubeconfig {
  // kubectl reads only the first of several documents.
  const [document] = [Bun.YAML.parse(yaml)].flat();
  const { success, output, issues } = v.safeParse(fileSchema, document ?? {});
  if (!success) throw new Error(`${v.getDotPath(issues[0]) ?? "its content"} must be ${issues[0].expected}`);
  for (const list of ["clusters", "users", "contexts"] as const) {
    const repeated = output[list].map((entry) => entry.name).filter((one, n, all) => all.indexOf(one) < n);
    if (repeated.length > 0) throw new Error(`it has two ${list} named ${quoted(repeated.slice(0, 1))}`);
  }
  return output;
}

function resolvePaths({ clusters, users }: Kubeconfig, dir: string): void {
  for (const { cluster } of clusters) {
    cluster["certificate-authority"] &&= resolve(dir, cluster["certificate-authority"]);
  }
  for (const { user } of users) {
    for (const key of ["tokenFile", "client-certificate", "client-key"] as const) user[key] &&= resolve(dir, user[key]);
    // A bare name is looked up on PATH.
    if (user.exec?.command?.match(/[/\\]/)) user.exec.command = resolve(dir, user.exec.command);
  }
}
