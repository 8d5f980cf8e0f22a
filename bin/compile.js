import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

/** Compiles the installed package into the user's cache, where the launcher finds it from then on. It may fail. */
export function compile(root, bunCommand) {
  // A checkout's source changes, and a compiled program would not follow it.
  if (existsSync(join(root, "test"))) return;
  const launcher = join(root, "bin", "stepwarden");
  const { version } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const install = createHash("sha256").update(launcher).digest("hex").slice(0, 12);
  const succeeds = (command, ...args) => spawnSync(command, args, { cwd: root, stdio: "ignore" }).status === 0;
  try {
    const programs = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "stepwarden", "programs");
    if (findOwner(programs) !== process.geteuid()) return;
    const name = `${version}-${install}`;
    mkdirSync(join(programs, name), { recursive: true, mode: 0o700 });
    const [program, link] = [join(programs, name, "stepwarden"), join(programs, name, "launcher")];
    // The launcher takes the link as the sign that the program is whole and runs.
    rmSync(link, { force: true });
    if (!succeeds(...bunCommand, join(root, "scripts", "build.ts"), program) || !succeeds(program, "--version")) {
      rmSync(program, { force: true });
      return;
    }
    symlinkSync(launcher, link);
    for (const other of readdirSync(programs))
      if (other !== name && (other.endsWith(install) || !existsSync(join(programs, other, "launcher"))))
        rmSync(join(programs, other), { recursive: true, force: true });
  } catch {
    // The source still runs, only more slowly.
  }
}

/** Of the folder, or of the nearest above it that exists. */
function findOwner(path) {
  return existsSync(path) ? statSync(path).uid : findOwner(dirname(path));
}
