// Runs Bun with the given arguments, after installing the pinned Bun and the dependencies. It needs only Node and npm.
import { spawn, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const { dependencies, devDependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const version = dependencies.bun ?? devDependencies.bun;
const prefix = join(root, "node_modules", ".cache", `bun-${version}`);
const isWindows = process.platform === "win32";

function fail(message) {
  console.error(message);
  process.exit(1);
}

/** The compiled agent embeds the Bun that builds it, so no other version will do. */
function findBun() {
  const builds = join(prefix, "node_modules", "@oven");
  const fetched = existsSync(builds) ? readdirSync(builds).map((name) => join(builds, name, "bin", "bun")) : [];
  const fits = (path) => spawnSync(path, ["--version"], { encoding: "utf8" }).stdout?.trim() === version;
  return ["bun", ...fetched].find(fits);
}

function fetchBun() {
  console.error(`Installing Bun ${version} into node_modules.`);
  mkdirSync(prefix, { recursive: true });
  // The binary comes as an optional dependency, so the package's install script is not needed.
  const args = ["install", "--prefix=.", "--no-save", "--ignore-scripts", "--include=optional", `bun@${version}`];
  const { status } = spawnSync("npm", args, { cwd: prefix, stdio: ["ignore", 2, 2], shell: isWindows });
  if (status !== 0) fail(`npm could not install Bun ${version}. Put that version on PATH, or fix npm's error.`);
  return findBun() ?? fail(`Bun ${version} does not run on this machine (${process.platform} ${process.arch}).`);
}

const bun = findBun() ?? fetchBun();
const env = { ...process.env };
if (bun !== "bun") env.PATH = dirname(bun) + delimiter + process.env.PATH;

const install = spawnSync(bun, ["install", "--frozen-lockfile"], { cwd: root, env, encoding: "utf8" });
if (install.status !== 0) fail(`The dependencies could not be installed:\n${install.stderr}`);

const child = spawn(bun, process.argv.slice(2), { cwd: root, env, stdio: "inherit" });
// The child cleans up after a signal, and the prompt must not return before it has.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
