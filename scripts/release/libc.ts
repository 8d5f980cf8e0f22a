import { mkdir } from "node:fs/promises";
import { basename, join } from "node:path";
import { $ } from "bun";
import type { Files } from "../image/root.ts";
import type { Platform } from "./platforms.ts";

/** What Bun links to, besides the loader. */
const LIBRARIES = ["libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0"];
const LAYOUTS = {
  amd64: { loader: "/lib64/ld-linux-x86-64.so.2", folder: "/lib/x86_64-linux-gnu" },
  arm64: { loader: "/lib/ld-linux-aarch64.so.1", folder: "/lib/aarch64-linux-gnu" },
};
const COPYRIGHT = "/usr/share/doc/libc6/copyright";

/**
 * Unpacks into `dir` the C library that this machine's apt sources have for `arch`, and names the files that an image
 * needs. Debian's `libc6-*-cross` packages would be simpler to fetch, but they get no security updates.
 */
export async function fetchLibc(arch: Platform["arch"], dir: string): Promise<Files> {
  await mkdir(join(dir, "lists/partial"), { recursive: true });
  // With package lists of its own, apt changes nothing on this machine and needs no root.
  const options = [
    `APT::Architecture=${arch}`,
    `APT::Architectures=${arch}`,
    `Dir::State::Lists=${join(dir, "lists")}`,
    "Dir::State::status=/dev/null",
    `Dir::Cache=${dir}`,
  ].flatMap((option) => ["-o", option]);
  await $`apt-get -qq ${options} update --error-on=any && apt-get -qq ${options} download libc6`.cwd(dir).quiet();
  await $`dpkg-deb --extract libc6_*.deb files`.cwd(dir).quiet();

  const { loader, folder } = LAYOUTS[arch];
  // Debian 13 moved these from /lib to /usr/lib.
  const find = (name: string): string => {
    const [path] = new Bun.Glob(`files/**${folder}/${name}`).scanSync({ cwd: dir, absolute: true });
    if (!path) throw new Error(`libc6 for ${arch} has no ${name}`);
    return path;
  };
  return {
    ...Object.fromEntries(LIBRARIES.map((name) => [join(folder, name), find(name)])),
    [loader]: find(basename(loader)),
    [COPYRIGHT]: join(dir, "files", COPYRIGHT),
  };
}
