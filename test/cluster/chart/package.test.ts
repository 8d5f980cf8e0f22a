import { expect } from "bun:test";
import { existsSync } from "node:fs";
import { cp, mkdir, symlink, utimes, writeFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { VERSION } from "../../../agent/base/version.ts";
import { clusterTest, eventually, faults, nodeName, run, type Scene } from "../../harness/index.ts";
import { linesOf, tryRun } from "../../harness/process.ts";

const root = resolve(import.meta.dir, "../../..");
const quiet = ["--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error"];

const sources: Record<string, (dir: string) => Promise<string[]>> = {
  /** With install scripts off, Bun's program stays in its platform's package. */
  async "npm pack, with scripts off"(dir) {
    const name = await run(["npm", "pack", `--pack-destination=${dir}`, ...quiet], { cwd: root });
    return [join(dir, name.trim()), "--ignore-scripts"];
  },
  /** This fails if package.json has a script that makes npm prepare the clone; CONTRIBUTING.md lists them. */
  async "a git URL"(dir) {
    const repo = join(dir, "repo");
    await cp(root, repo, {
      recursive: true,
      filter: (path) => !["node_modules", "dist", ".git"].includes(basename(path)),
    });
    const git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
    for (const args of [["init"], ["add", "."], ["commit", "-m", "test"]]) await run([...git, ...args], { cwd: repo });
    return [`git+file://${repo}`];
  },
};

/** A user's folder, with the package installed and nothing but Node and kubectl beside it on PATH. */
async function install(t: Scene, source: string[]) {
  const cwd = join(t.dir, "user");
  const prefix = join(t.dir, "prefix");
  const bin = join(prefix, "bin");
  await mkdir(cwd);
  await run(["npm", "install", "--global", `--prefix=${prefix}`, ...source, ...quiet], { cwd });
  const path = join(t.dir, "path");
  await mkdir(path);
  const programs = [Bun.which("node") as string, join(t.cluster.dir, "bin/kubectl")];
  for (const program of [...programs, join(bin, "stepwarden"), join(bin, "kubectl-stepwarden")]) {
    await symlink(program, join(path, basename(program)));
  }
  // Bun would obey these if the launcher let it.
  await writeFile(join(cwd, ".env"), "NODE_NAME=from-dotenv\n");
  await writeFile(join(cwd, "bunfig.toml"), 'preload = ["./preload.js"]\n');
  await writeFile(join(cwd, "preload.js"), "process.exit(99);\n");
  return { cwd, env: { PATH: path, XDG_CACHE_HOME: join(t.dir, "cache") } };
}

for (const [name, source] of Object.entries(sources)) {
  clusterTest(`installed from ${name}, it runs on Node alone and passes on signals and exit codes`, async (t) => {
    const user = await install(t, await source(t.dir));
    const cli = (...command: string[]) => t.node.tryRun(command, user);
    expect(await cli("stepwarden", "--version")).toEqual({ code: 0, stdout: `stepwarden ${VERSION}\n`, stderr: "" });
    expect(await cli("stepwarden", "run")).toMatchObject({ code: 2, stderr: expect.stringContaining("--node-name") });

    // From its second run on it is a compiled program, which needs no Node. An install over it is compiled anew.
    const launcher = join(user.env.PATH, "stepwarden");
    const withoutNode = () =>
      tryRun(["env", `PATH=${user.cwd}`, `XDG_CACHE_HOME=${user.env.XDG_CACHE_HOME}`, launcher, "--version"]);
    expect(await withoutNode()).toMatchObject({ code: 0, stdout: `stepwarden ${VERSION}\n` });
    await utimes(launcher, new Date(), new Date());
    expect(await withoutNode()).toMatchObject({ code: 127, stderr: expect.stringContaining("node") });
    await cli("stepwarden", "--version");
    expect((await withoutNode()).code).toBe(0);

    const config = join(t.dir, "config.yaml");
    await writeFile(config, `namespaces: [${t.namespace}]\n`);
    const flags = ["--node-name", nodeName, "--config", config, "--state-dir", join(t.dir, "state")];
    // With a cache that cannot be written, the source runs under Node.
    const uncached = { ...user, env: { ...user.env, XDG_CACHE_HOME: "/dev/null" } };
    const start = async () => {
      const agent = t.node.spawn(["stepwarden", "run", ...flags, "--listen", "127.0.0.1:0"], uncached);
      t.defer(() => agent.kill("SIGKILL"));
      const lines: string[] = [];
      for (const stream of [agent.stdout, agent.stderr]) Array.fromAsync(linesOf(stream), (line) => lines.push(line));
      await eventually(() => lines.some((line) => line.includes('"started"')) || Promise.reject(lines.join("\n")));
      const [bunPid] = (await Bun.file(`/proc/${agent.pid()}/task/${agent.pid()}/children`).text()).split(" ");
      expect(existsSync(`/proc/${bunPid}/exe`)).toBe(true);
      return { ...agent, isGone: () => !existsSync(`/proc/${bunPid}/exe`) };
    };

    const agent = await start();
    const pod = await t.argoPod(faults.initOom());
    await t.waitForFinding(pod, "InitContainerOOMKilled");
    const workflow = pod.metadata.ownerReferences[0].name;
    const explained = await cli("kubectl", "stepwarden", "explain", workflow, "-n", t.namespace);
    expect(explained.stdout + explained.stderr).toContain('init container "prepare"');
    await agent.kill("SIGTERM");
    expect(await agent.exited).toBe(0);

    const second = await start();
    await second.kill("SIGKILL");
    await eventually(second.isGone, { what: "Bun to end with its launcher" });
  });
}
