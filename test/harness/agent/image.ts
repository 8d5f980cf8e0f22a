import { rm } from "node:fs/promises";
import { join } from "node:path";
import { build } from "../../../scripts/build.ts";
import { buildImage } from "../../../scripts/image.ts";
import type { Cluster } from "../cluster.ts";

const loaded = new WeakMap<Cluster, Promise<void>>();

/** Puts `stepwarden:dev` on the node: the archive that STEPWARDEN_IMAGE names, or one built from the source. */
export function loadAgentImage(cluster: Cluster): Promise<void> {
  const { STEPWARDEN_IMAGE: archive } = process.env;
  const loading = loaded.get(cluster) ?? (archive ? cluster.loadImage(archive) : buildAndLoad(cluster));
  loaded.set(cluster, loading);
  return loading;
}

async function buildAndLoad(cluster: Cluster): Promise<void> {
  const work = join(cluster.dir, crypto.randomUUID());
  try {
    await build(join(work, "stepwarden"));
    await buildImage(join(work, "stepwarden"), join(work, "image.tar"));
    await cluster.loadImage(join(work, "image.tar"));
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}
