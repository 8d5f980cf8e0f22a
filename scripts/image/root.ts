import { chmod, copyFile, mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { $ } from "bun";

export const ENTRYPOINT = "/usr/local/bin/stepwarden";

/** For each path in the image, the file to copy there. */
export type Files = Record<string, string>;

async function librariesOfThisMachine(binary: string): Promise<Files> {
  const paths = (await $`ldd ${binary}`.text()).match(/(?<=\s)\/\S+(?= \(0x)/g) ?? [];
  return Object.fromEntries(paths.map((path) => [path, path]));
}

/** Fills `root` with the image's files: the executable, and the libraries that it links to. */
export async function writeRoot(binary: string, root: string, libraries?: Files): Promise<void> {
  const files = { [ENTRYPOINT]: binary, ...(libraries ?? (await librariesOfThisMachine(binary))) };
  for (const [to, from] of Object.entries(files)) {
    await mkdir(dirname(join(root, to)), { recursive: true });
    await copyFile(from, join(root, to));
  }
  // The builder's umask must not decide whether a user other than root can run the image.
  await $`chmod -R u=rwX,go=rX ${root}`;
  await mkdir(join(root, "tmp"), { recursive: true });
  await chmod(join(root, "tmp"), 0o1777);
}

if (import.meta.main) {
  const [binary, root] = process.argv.slice(2);
  if (!binary || !root) throw new Error("usage: bun scripts/image/root.ts BINARY FOLDER");
  await writeRoot(binary, root);
}
