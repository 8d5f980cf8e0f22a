import { afterAll, beforeAll, expect, test } from "bun:test";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { build } from "../../scripts/build.ts";
import { linesOf } from "../harness/process.ts";
import { objectStore, serveApi } from "./mock-api.ts";

const root = resolve(import.meta.dir, "../..");
const dir = mkdtempSync(join(tmpdir(), "stepwarden-build-"));
const binary = join(dir, "stepwarden");
beforeAll(() => build(binary), 120_000);
afterAll(() => rmSync(dir, { recursive: true }));

function run(...args) {
  const { exitCode, stdout, stderr } = Bun.spawnSync([binary, ...args], { cwd: dir, env: { HOME: dir } });
  return { exitCode, output: `${stdout}${stderr}` };
}

test("every command is compiled in", () => {
  const commands = run("--help").output.match(/(?<=^ {2})[a-z]+/gm);
  expect(commands).toContain("run");
  for (const name of commands) expect(run(name, "--help")).toMatchObject({ exitCode: 0 });
}, 60_000);

test("the executable takes nothing from a .env or a bunfig.toml beside the user", () => {
  writeFileSync(join(dir, ".env"), "KUBECONFIG=/from-dotenv\n");
  writeFileSync(join(dir, "bunfig.toml"), 'preload = ["./preload.js"]\n');
  writeFileSync(join(dir, "preload.js"), 'console.log("from-bunfig")');
  const { output } = run("sweep");
  expect(output).toContain("no credentials");
  expect(output).not.toContain("from-");
}, 60_000);

const NO_LANDLOCK = [process.execPath, join(import.meta.dir, "landlock/with-seccomp.ts"), "444", `${0x50000 + 38}`];

test.skipIf(process.platform !== "linux" || !Bun.which("openssl")).each([
  ["as it is", []],
  ["without Landlock", NO_LANDLOCK],
])(
  "on this kernel %s, the agent takes the runtime's settings that its environment lacks",
  async (_, wrapper) => {
    const node = mkdtempSync(join(dir, "node-"));
    mkdirSync(join(node, "pods"));
    const api = await serveApi(node, objectStore({ pods: [], nodes: [{ metadata: { name: "n1" } }] }).fetch);
    using _server = { [Symbol.dispose]: () => api.stop() };
    const folders = ["--kubelet-dir", node, "--cgroup-dir", node, "--state-dir", join(node, "state")];
    const env = { KUBECONFIG: api.kubeconfig, NODE_NAME: "n1", BUN_JSC_numberOfGCMarkers: "2" };
    await using agent = Bun.spawn([...wrapper, binary, "run", ...folders, "--listen=127.0.0.1:0"], { env });
    for await (const line of linesOf(agent.stdout)) if (line.includes('"started"')) break;
    expect(readFileSync(`/proc/${agent.pid}/environ`, "utf8").split("\0")).toEqual(
      expect.arrayContaining(["BUN_JSC_useBaselineJIT=0", "BUN_JSC_numberOfGCMarkers=2"]),
    );
  },
  60_000,
);

test.each(["npm", "bun"])(
  "%s run build compiles the agent",
  (runner) => {
    const { exitCode, stdout } = Bun.spawnSync([runner, "run", "build"], { cwd: root });
    expect([exitCode, stdout.toString()]).toEqual([0, expect.stringContaining("Built dist/stepwarden.")]);
  },
  120_000,
);

test("the Dockerfile builds with the Bun that package.json pins", async () => {
  const { dependencies, devDependencies } = await Bun.file(join(root, "package.json")).json();
  const dockerfile = await Bun.file(join(root, "deploy/image/Dockerfile")).text();
  expect(dockerfile).toContain(`FROM oven/bun:${dependencies.bun ?? devDependencies.bun}-`);
});
