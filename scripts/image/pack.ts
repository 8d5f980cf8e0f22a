import { createWriteStream, lstatSync, mkdirSync, readFileSync, readlinkSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { type TarEntry, writeTar } from "../../agent/base/tar.ts";

export interface Image {
  tag: string;
  /** The folder that becomes the image's whole file system. */
  root: string;
  /** `amd64` or `arm64`. The default is this machine's. */
  architecture?: string;
  entrypoint?: string[];
  command?: string[];
  env?: string[];
}

const DEFAULT_PATH = "PATH=/usr/local/bin:/usr/bin:/bin";

/** Writes a one-layer archive that both `ctr images import` and `docker load` read. */
export async function packImage(image: Image, archive: string): Promise<void> {
  const names = [...new Bun.Glob("**").scanSync({ cwd: image.root, dot: true, onlyFiles: false })].sort();
  const layer = await buffer(writeTar(names.map((name) => entryOf(image.root, name))));
  const config = {
    architecture: image.architecture ?? (process.arch === "x64" ? "amd64" : process.arch),
    os: "linux",
    config: { Entrypoint: image.entrypoint, Cmd: image.command, Env: [DEFAULT_PATH, ...(image.env ?? [])] },
    // Some registries refuse an image with no history.
    history: [{ created: new Date(0), created_by: "stepwarden" }],
    rootfs: { type: "layers", diff_ids: [`sha256:${Bun.SHA256.hash(layer, "hex")}`] },
  };
  const manifest = [{ Config: "config.json", RepoTags: [image.tag], Layers: ["layer"] }];
  const json = (name: string, value: object): TarEntry => ({ name, read: () => Buffer.from(JSON.stringify(value)) });
  const entries = [json("manifest.json", manifest), json("config.json", config), { name: "layer", read: () => layer }];
  mkdirSync(dirname(archive), { recursive: true });
  // Another process may be reading the archive that this replaces.
  const draft = `${archive}.${crypto.randomUUID()}`;
  await pipeline(writeTar(entries), createWriteStream(draft));
  renameSync(draft, archive);
}

/** With no owner and no time, the same files give the same digest. */
function entryOf(root: string, name: string): TarEntry {
  const path = join(root, name);
  const stats = lstatSync(path);
  const header = { name, mode: stats.mode & 0o7777, mtime: new Date(0) };
  if (stats.isSymbolicLink()) return { ...header, type: "symlink", linkname: readlinkSync(path) };
  return stats.isDirectory() ? { ...header, type: "directory" } : { ...header, read: () => readFileSync(path) };
}
