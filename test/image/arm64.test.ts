import { afterAll, expect, test } from "bun:test";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { version } from "../../package.json";
import { cached, debianProgram, install } from "../harness/node/tools.ts";
import { run } from "../harness/process.ts";

const repo = resolve(import.meta.dir, "../..");
const dir = mkdtempSync(join(tmpdir(), "stepwarden-arm64-"));
afterAll(() => rmSync(dir, { recursive: true }));

const ELF_MACHINE_AARCH64 = 183;

test("Bun for arm64 compiles an agent that starts, and that replays a journal as this machine does", async () => {
  const { command } = await debianProgram("qemu-user", "qemu-aarch64");
  const emulate = [...command, "-L", join(await install("debian", "libc6-arm64-cross"), "usr/aarch64-linux-gnu")];
  const unpack = 'tar -xzf "$(npm pack --silent "$1")" && rm ./*.tgz';
  const bun = await cached(`npm-bun-arm64-${Bun.version}`, unpack, [`@oven/bun-linux-aarch64@${Bun.version}`]);

  const binary = join(dir, "stepwarden");
  const script = `import { build } from "./scripts/build.ts"; await build(${JSON.stringify(binary)})`;
  await run([...emulate, join(bun, "package/bin/bun"), "--eval", script], { cwd: repo });
  expect(Buffer.from(await Bun.file(binary).slice(0, 20).bytes()).readUInt16LE(18)).toBe(ELF_MACHINE_AARCH64);
  expect(await run([...emulate, binary, "--version"])).toBe(`stepwarden ${version}\n`);

  cpSync(join(repo, "test/fixtures/journal-v1"), join(dir, "journal"), { recursive: true });
  const replay = ["replay", `--state-dir=${dir}`];
  const fromSource = await run([process.execPath, "agent/main.ts", ...replay], { cwd: repo });
  expect(fromSource).toContain("etl-load-3824621648");
  expect(await run([...emulate, binary, ...replay])).toBe(fromSource);
}, 900_000);
