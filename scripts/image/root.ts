import { chmod, copyFile, mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { $ } from "bun";

export const ENTRYPOINT = "/usr/local/bin/stepwarden";

/** Fills `root` with the image's files: the executable, and the libraries of this machine that it links to. */
export async function writeRoot(binary: string, root: string): Promise<void> {
  const libraries = (await $`ldd ${binary}`.text()).match(/(?<=\s)\/\S+(?= \(0x)/g) ?? [];
  const copy = async (from: string, to: string): Promise<void> => {
    await mkdir(dirname(join(root, to)), { recursive: true });
    await copyFile(from, join(root, to));
  };
  await Promise.all([copy(binary, ENTRYPOINT), ...libraries.map((path) => copy(path, path))]);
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
