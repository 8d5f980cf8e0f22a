import { join } from "node:path";
import { $ } from "bun";
import type { Runtime } from "../build.ts";

/** In the words of Go, which krew and image registries use. */
export interface Platform {
  os: "linux" | "darwin";
  arch: "amd64" | "arm64";
}

export const PLATFORMS: Platform[] = [
  { os: "linux", arch: "amd64" },
  { os: "linux", arch: "arm64" },
  { os: "darwin", arch: "amd64" },
  { os: "darwin", arch: "arm64" },
];

const BUN_ARCH = { amd64: "x64", arm64: "aarch64" } as const;

/** Unpacks into `dir` the Bun for this platform that bun.lock pins. Left to itself, Bun would download one unchecked. */
export async function fetchRuntime({ os, arch }: Platform, dir: string): Promise<Runtime> {
  const target = `bun-${os}-${BUN_ARCH[arch]}` as const;
  const lock = Bun.JSONC.parse(await Bun.file(join(import.meta.dir, "../../bun.lock")).text());
  const [spec, , , integrity] = (lock as { packages: Record<string, string[]> }).packages[`@oven/${target}`] ?? [];
  if (!spec) throw new Error(`bun.lock has no @oven/${target}`);
  const archive = join(dir, (await $`npm pack ${spec} --loglevel=error`.cwd(dir).text()).trim());
  if (`sha512-${Bun.SHA512.hash(await Bun.file(archive).bytes(), "base64")}` !== integrity) {
    throw new Error(`${spec} does not match its checksum in bun.lock`);
  }
  await $`tar -xzf ${archive} -C ${dir}`.quiet();
  return { target, executablePath: join(dir, "package/bin/bun") };
}
