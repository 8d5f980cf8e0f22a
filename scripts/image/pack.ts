import { createHash } from "node:crypto";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { $ } from "bun";

export interface Image {
  tag: string;
  /** The folder that becomes the image's whole file system. */
  root: string;
  entrypoint?: string[];
  command?: string[];
  env?: string[];
}

const defaultPath = "PATH=/usr/local/bin:/usr/bin:/bin";

/** Writes a one-layer archive that both `ctr images import` and `docker load` read. */
export async function packImage(image: Image, archive: string): Promise<void> {
  await mkdir(dirname(archive), { recursive: true });
  const work = await mkdtemp(`${archive}.`);
  try {
    const layer = join(work, "layer.tar");
    // Fixed order, owners and times give the same digest for the same files.
    await $`tar --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner -C ${image.root} -cf ${layer} .`;
    const config = {
      architecture: process.arch === "x64" ? "amd64" : process.arch,
      os: "linux",
      config: { Entrypoint: image.entrypoint, Cmd: image.command, Env: [defaultPath, ...(image.env ?? [])] },
      rootfs: { type: "layers", diff_ids: [await digest(layer)] },
    };
    const manifest = [{ Config: "config.json", RepoTags: [image.tag], Layers: ["layer.tar"] }];
    await Bun.write(join(work, "config.json"), JSON.stringify(config));
    await Bun.write(join(work, "manifest.json"), JSON.stringify(manifest));
    await $`tar -C ${work} -cf ${join(work, "image.tar")} manifest.json config.json layer.tar`;
    await rename(join(work, "image.tar"), archive);
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}

async function digest(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of Bun.file(path).stream()) hash.update(chunk);
  return `sha256:${hash.digest("hex")}`;
}
