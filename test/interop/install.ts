import { chmod, copyFile, mkdir, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { parseAllDocuments } from "yaml";
import { ignoring, type Json } from "../harness/api.ts";
import type { Cluster } from "../harness/cluster.ts";
import { eventually } from "../harness/wait.ts";

/** The objects of one kind in the YAML files that `pattern` matches. */
export async function readObjects(dir: string, pattern: string, kind: string): Promise<Json[]> {
  const paths = await Array.fromAsync(new Bun.Glob(pattern).scan({ cwd: dir, absolute: true }));
  const texts = await Promise.all(paths.map((path) => Bun.file(path).text()));
  const objects = texts.flatMap((text) => parseAllDocuments(text).map((document) => document.toJS()));
  const found = objects.filter((object) => object?.kind === kind);
  if (found.length === 0) throw new Error(`${join(dir, pattern)} holds no ${kind}`);
  return found;
}

/** Replaces the harness's stand-ins. No conversion webhook runs, so only the stored version is served. */
export async function installCrds({ api }: Cluster, crds: Json[]) {
  for (const { metadata, spec } of crds) {
    const stored = spec.versions.find((version: Json) => version.storage);
    const crd = { kind: "CustomResourceDefinition", metadata, spec: { ...spec, conversion: null, versions: [stored] } };
    if (!(await api.create(crd).catch(ignoring(409)))) await api.patch(crd, { spec: crd.spec });
    await eventually(() => api.request("GET", `/apis/${spec.group}/${stored.name}/${spec.names.plural}`));
  }
}

/** An image that holds one static program, at `path`. */
export async function loadProgram(cluster: Cluster, tag: string, program: string, path: string) {
  const root = join(cluster.dir, crypto.randomUUID());
  for (const folder of ["tmp", dirname(path)]) await mkdir(join(root, folder), { recursive: true });
  await chmod(join(root, "tmp"), 0o1777);
  await copyFile(program, join(root, path));
  await cluster.loadImage({ tag, root, entrypoint: [path] });
  await rm(root, { recursive: true });
}

/** Controllers listen on every interface, so they run only in the node's network. They end with the cluster. */
export function startController(cluster: Cluster, name: string, command: string[], env: Record<string, string>) {
  const log = join(cluster.dir, `logs/${name}.log`);
  const child = cluster.node.spawn(["sh", "-c", 'exec "$@" >>"$0" 2>&1', log, ...command], { env, cwd: cluster.dir });
  return { name, log, child };
}

export type Controller = ReturnType<typeof startController>;
