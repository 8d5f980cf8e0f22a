import { mkdtemp, rm } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { BINARY, build } from "./build.ts";
import { packImage } from "./image/pack.ts";
import { ENTRYPOINT, type Files, writeRoot } from "./image/root.ts";

/** As in the Dockerfile, which says why. */
export const IMAGE_ENV: Record<string, string> = {
  BUN_JSC_useDFGJIT: "0",
  BUN_JSC_thresholdForJITAfterWarmUp: "100000",
  BUN_JSC_thresholdForJITSoon: "100000",
};
export const TAG = "stepwarden:dev";
export const ARCHIVE: string = join(dirname(BINARY), "stepwarden-image.tar");

interface ImageOptions {
  tag?: string;
  architecture?: string;
  libraries?: Files;
}

/** Packs a compiled agent as an image, with no container engine. By default it is for this machine, with its libraries. */
export async function buildImage(
  binary: string = BINARY,
  archive: string = ARCHIVE,
  { tag = TAG, architecture, libraries }: ImageOptions = {},
): Promise<void> {
  const root = await mkdtemp(`${archive}.root.`);
  try {
    await writeRoot(binary, root, libraries);
    const env = Object.entries(IMAGE_ENV).map((pair) => pair.join("="));
    await packImage({ tag, root, architecture, entrypoint: [ENTRYPOINT], command: ["run"], env }, archive);
  } finally {
    await rm(root, { recursive: true, force: true });
  }
}

if (import.meta.main) {
  if (process.platform !== "linux") {
    console.error(`The image takes its C library from this machine, which must run Linux. With Docker, use:
  docker build -f deploy/image/Dockerfile -t ${TAG} .`);
    process.exit(1);
  }
  await build();
  await buildImage();
  console.log(`Built ${relative(process.cwd(), ARCHIVE)}, tagged ${TAG}.`);
}
