// `npm run test:release` checks what `npm run release` has built. It needs Linux on amd64.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { version } from "../../package.json";
import { signatureOffsetOf } from "../../scripts/release/signature.ts";
import { RELEASE } from "../../scripts/release.ts";
import { readyAgent } from "../cluster/chart/release.ts";
import { clusterTest, faults, run, stepwarden } from "../harness/index.ts";
import { debianProgram } from "../harness/node/tools.ts";

const dir = mkdtempSync(join(tmpdir(), "stepwarden-release-"));
afterAll(() => rmSync(dir, { recursive: true }));
beforeAll(() => expect(readdirSync(RELEASE), "run `npm run release` first").toContain(chart));

const chart = `stepwarden-chart-${version}.tgz`;
const commandLine = (os, arch) => `stepwarden-${version}-${os}-${arch}.tar.gz`;
const image = (arch) => `stepwarden-image-${version}-${arch}.tar`;

/** In hex: the file's magic number, and the processor at its offset in an ELF or a Mach-O header. */
const platforms = [
  ["linux", "amd64", "7f454c46", 18, "3e00"],
  ["linux", "arm64", "7f454c46", 18, "b700"],
  ["darwin", "amd64", "cffaedfe", 4, "07000001"],
  ["darwin", "arm64", "cffaedfe", 4, "0c000001"],
];

async function unpack(archive: string): Promise<string> {
  const into = mkdtempSync(join(dir, "files-"));
  await run(["tar", "-xf", resolve(RELEASE, archive), "-C", into]);
  return into;
}

test("every file is there, and has its checksum", async () => {
  const files = [chart, image("amd64"), image("arm64"), "stepwarden.yaml", ...platforms.map((p) => commandLine(...p))];
  expect(readdirSync(RELEASE).sort()).toEqual([...files, "SHA256SUMS"].sort());
  const checked = await run(["env", "LC_ALL=C", "sha256sum", "--check", "SHA256SUMS"], { cwd: RELEASE });
  expect(checked.trim().split("\n")).toEqual(files.sort().map((file) => `${file}: OK`));
}, 120_000);

test.each(platforms)(
  "for %s/%s, the krew manifest names an executable of that platform",
  async (os, arch, magic, offset, cpu) => {
    const { spec } = Bun.YAML.parse(await Bun.file(join(RELEASE, "stepwarden.yaml")).text());
    const { uri, sha256, bin } = spec.platforms.find(({ selector }) =>
      Bun.deepEquals(selector.matchLabels, { os, arch }),
    );
    const file = uri.split("/").at(-1);
    expect(await Bun.file(join(RELEASE, "SHA256SUMS")).text()).toContain(`${sha256}  ${file}\n`);
    const files = await unpack(file);
    expect(readdirSync(files).sort()).toEqual(["LICENSE", "NOTICES", bin]);
    const header = (await Bun.file(join(files, bin)).slice(0, 20).bytes()).toHex();
    expect([header.slice(0, 8), header.slice(2 * offset, 2 * offset + cpu.length)]).toEqual([magic, cpu]);
  },
  120_000,
);

test("no macOS executable has a signature that does not match it", async () => {
  const read = async (arch) => readFileSync(join(await unpack(commandLine("darwin", arch)), "stepwarden"));
  expect(signatureOffsetOf(await read("amd64"))).toBeUndefined();

  // Apple's processors run nothing unsigned. The signature's first blob holds the hash of each page before it.
  const file = await read("arm64");
  const end = signatureOffsetOf(file);
  const directory = file.subarray(end + file.readUInt32BE(end + 16));
  const [hashes, pageSize] = [directory.subarray(directory.readUInt32BE(16)), 2 ** directory[39]];
  const pages = Array.from({ length: Math.ceil(end / pageSize) }, (_, page) => page);
  const hashOf = (page) => Bun.SHA256.hash(file.subarray(page * pageSize, Math.min(end, (page + 1) * pageSize)), "hex");
  expect(pages.length).toBeGreaterThan(1000);
  expect(pages.filter((page) => hashOf(page) !== hashes.toString("hex", page * 32, (page + 1) * 32))).toEqual([]);
}, 120_000);

test("under an emulator, the arm64 image's agent runs on the image's libraries, and replays a journal", async () => {
  const archive = await unpack(image("arm64"));
  const { architecture, config } = await Bun.file(join(archive, "config.json")).json();
  expect(architecture).toBe("arm64");
  const root = await unpack(join(archive, "layer"));
  const state = mkdtempSync(join(dir, "state-"));
  cpSync(join(import.meta.dir, "../fixtures/journal-v1"), join(state, "journal"), { recursive: true });
  // qemu looks on the host for a library that the image lacks, and for this architecture finds none.
  const { command } = await debianProgram("qemu-user", "qemu-aarch64");
  const start = [...command, "-L", root, join(root, config.Entrypoint[0])];
  const agent = (...args) => run(["env", ...config.Env.filter((pair) => !pair.startsWith("PATH=")), ...start, ...args]);
  expect(await agent("--version")).toBe(`stepwarden ${version}\n`);
  const fromSource = await run([...stepwarden, "replay", `--state-dir=${state}`]);
  expect(fromSource).toContain("etl-load-3824621648");
  expect(await agent("replay", `--state-dir=${state}`)).toBe(fromSource);
}, 600_000);

clusterTest(
  "the chart package runs the image with no value naming it, and the command line explains a run",
  async (t) => {
    await t.cluster.loadImage(join(RELEASE, image("amd64")));
    const helm = (...args) => t.node.run(["helm", ...args, `--namespace=${t.namespace}`]);
    await helm("install", "stepwarden", join(RELEASE, chart), `--set=config.namespaces={${t.namespace}}`);
    t.defer(() => helm("uninstall", "stepwarden", "--no-hooks"));
    expect((await readyAgent(t.api)).spec.containers[0].image).toEndWith(`:${version}`);
    await t.waitForFinding(await t.podOf(await t.job({ name: "load", ...faults.mainOom() })), "ContainerOOMKilled");

    const program = join(await unpack(commandLine("linux", "amd64")), "stepwarden");
    const cli = (...args) => t.node.run([program, ...args]);
    expect(await cli("explain", "load", "-n", t.namespace)).toContain('ContainerOOMKilled: container "main"');
    expect(await cli("doctor", "--node=node-1")).toContain(version);
  },
);
