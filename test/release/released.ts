import { mkdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { type Cluster, run, tryRun } from "../harness/index.ts";

export const RELEASED = { version: "0.2.0", commit: "e46ae74" };

const cwd = resolve(import.meta.dir, "../..");

/** Builds the released image from git history, with its own lockfile and scripts. Loads it, and returns its chart. */
export async function loadReleased(cluster: Cluster): Promise<string> {
  const { version, commit } = RELEASED;
  if ((await tryRun(["git", "cat-file", "-e", `${commit}^{commit}`], { cwd })).code !== 0) {
    throw new Error(`this test needs the commit ${commit}; in a shallow clone, run: git fetch --unshallow`);
  }
  const source = join(cluster.dir, "released");
  await mkdir(source);
  await run(["git", "archive", `--output=${source}.tar`, commit], { cwd });
  await run(["tar", "-xf", `${source}.tar`, "-C", source]);
  await run(["node", "scripts/with-bun.mjs", "scripts/image.ts"], { cwd: source });
  await cluster.loadImage(join(source, "dist/stepwarden-image.tar"));
  await tagImage(cluster, version);
  return join(source, "deploy/chart");
}

/** Gives another tag to the image that was loaded last. */
export async function tagImage(cluster: Cluster, tag: string): Promise<void> {
  const repository = "docker.io/library/stepwarden";
  await cluster.node.ctr("images", "tag", `${repository}:dev`, `${repository}:${tag}`);
}
