// `npm run release`: builds every file of a release, and publishes nothing.
import { copyFile, mkdir, mkdtemp, readdir, rename, rm } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import { parseArgs } from "node:util";
import { $ } from "bun";
import { version } from "../package.json";
import { build } from "./build.ts";
import { buildImage } from "./image.ts";
import { packageChart } from "./release/chart.ts";
import { type Download, krewManifest } from "./release/krew.ts";
import { fetchLibc } from "./release/libc.ts";
import { notices } from "./release/notices.ts";
import { fetchRuntime, PLATFORMS, type Platform } from "./release/platforms.ts";
import { removeSignature } from "./release/signature.ts";

const ROOT = resolve(import.meta.dir, "..");
const PROGRAMS = ["apt-get", "dpkg-deb", "gzip", "helm", "npm", "tar"];
/** A registry's host may have a port. A tag or a digest may not follow. */
const REPOSITORY = /^([a-z0-9.-]+(:\d+)?\/)?[a-z0-9]+([._/-]+[a-z0-9]+)*$/;

export const RELEASE: string = join(ROOT, "dist/release");

interface Options {
  /** The images' repository, which becomes the chart's default. */
  image: string;
  /** Where the files will be served from. Without it the krew manifest has bare file names. */
  url?: string;
}

const sha256Of = async (path: string): Promise<string> => Bun.SHA256.hash(await Bun.file(path).bytes(), "hex");

function readOptions(): Options {
  const { values } = parseArgs({
    options: { image: { type: "string", default: "stepwarden" }, url: { type: "string" } },
  });
  const { image, url } = values;
  if (!REPOSITORY.test(image))
    throw new Error(`--image takes a repository in lower case and with no tag, not "${image}"`);
  if (url !== undefined && !/^https?:$/.test(URL.parse(url)?.protocol ?? "")) {
    throw new Error(`--url takes an http or https URL, not "${url}"`);
  }
  return { image, url: url?.replace(/\/+$/, "") };
}

/** Writes the platform's command line, and for Linux its image, to `out`. `dir` is for its work. */
async function buildFor(platform: Platform, { image, url }: Options, out: string, dir: string): Promise<Download> {
  const { os, arch } = platform;
  console.log(`Building for ${os}/${arch}.`);
  await mkdir(dir);
  const binary = join(dir, "stepwarden");
  await build(binary, await fetchRuntime(platform, dir));
  if (os === "darwin" && arch === "amd64") await removeSignature(binary);
  await copyFile(join(ROOT, "LICENSE"), join(dir, "LICENSE"));
  await Bun.write(join(dir, "NOTICES"), await notices(ROOT));
  const name = `stepwarden-${version}-${os}-${arch}.tar.gz`;
  const anonymous = ["--owner=0", "--group=0", "--numeric-owner", "--mode=u=rwX,go=rX"];
  await $`tar -czf ${join(out, name)} ${anonymous} -C ${dir} stepwarden LICENSE NOTICES`.quiet();
  if (os === "linux") {
    const licences = ["LICENSE", "NOTICES"].map((file) => [`/usr/share/doc/stepwarden/${file}`, join(dir, file)]);
    const libraries = { ...(await fetchLibc(arch, dir)), ...Object.fromEntries(licences) };
    const options = { tag: `${image}:${version}`, architecture: arch, libraries };
    await buildImage(binary, join(out, `stepwarden-image-${version}-${arch}.tar`), options);
  }
  return { os, arch, uri: url ? `${url}/${name}` : name, sha256: await sha256Of(join(out, name)) };
}

async function release(options: Options): Promise<void> {
  const absent = PROGRAMS.filter((program) => !Bun.which(program));
  if (absent.length > 0) throw new Error(`it needs Debian, with these programs on PATH: ${absent.join(", ")}`);
  await mkdir(join(ROOT, "dist"), { recursive: true });
  // A build that fails must leave no folder that looks like a whole release.
  const work = await mkdtemp(`${RELEASE}.`);
  const out = join(work, "out");
  try {
    await mkdir(out);
    await packageChart(options.image, join(out, `stepwarden-chart-${version}.tgz`), work);
    const downloads: Download[] = [];
    for (const platform of PLATFORMS) {
      downloads.push(await buildFor(platform, options, out, join(work, `${platform.os}-${platform.arch}`)));
    }
    await Bun.write(join(out, "stepwarden.yaml"), krewManifest(downloads));
    const sumOf = async (name: string): Promise<string> => `${await sha256Of(join(out, name))}  ${name}\n`;
    await Bun.write(join(out, "SHA256SUMS"), (await Promise.all((await readdir(out)).sort().map(sumOf))).join(""));
    await rm(RELEASE, { recursive: true, force: true });
    await rename(out, RELEASE);
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}

if (import.meta.main) {
  try {
    await release(readOptions());
    console.log(`Built version ${version} in ${relative(process.cwd(), RELEASE)}. Nothing was published.`);
  } catch (error) {
    const cause =
      error instanceof $.ShellError ? `a command exited ${error.exitCode}\n${error.stderr}` : (error as Error).message;
    console.error(`The release was not built: ${cause}`);
    process.exit(1);
  }
}
