import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { eventually } from "../wait.ts";
import { cgroupDir } from "./layout.ts";

export const isCgroupV2 = (): boolean => existsSync(join(cgroupDir, "cgroup.controllers"));

const neededControllers = ["cpu", "cpuset", "memory", "pids"];
const words = (path: string): string[] => readFileSync(path, "utf8").trim().split(/\s+/);

function ownCgroups(): { controllers: string; path: string }[] {
  return readFileSync("/proc/self/cgroup", "utf8")
    .trim()
    .split("\n")
    .map((line) => {
      const [, controllers = "", ...path] = line.split(":");
      return { controllers, path: path.join(":") };
    });
}

/** A v2 cgroup that holds processes hands no controller down, so the node goes below the nearest one that does. */
function delegatingParent(): string {
  const lacks = (dir: string): string[] =>
    neededControllers.filter((name) => !words(join(dir, "cgroup.subtree_control")).includes(name));
  let dir = join(cgroupDir, ownCgroups().find(({ controllers }) => !controllers)?.path ?? "").replace(/\/$/, "");
  while (dir !== cgroupDir && lacks(dir).length > 0) dir = dirname(dir);
  const absent = lacks(dir).map((name) => `+${name}`);
  if (absent.length > 0) {
    throw new Error(
      `the test cluster needs more cgroup controllers: echo ${absent.join(" ")} >${dir}/cgroup.subtree_control`,
    );
  }
  return dir;
}

/** The node's cgroups, one in each hierarchy. On v1 they lie below the caller's, whose limits still apply. */
export function planCgroups(name: string): string[] {
  const leaf = `stepwarden-${name}`;
  if (isCgroupV2()) return [join(delegatingParent(), leaf)];
  return ownCgroups()
    .map(({ controllers, path }) => ({ mount: join(cgroupDir, controllers.replace("name=", "") || "unified"), path }))
    .filter(({ mount }) => existsSync(mount))
    .map(({ mount, path }) => join(mount, existsSync(join(mount, path)) ? path : "", leaf));
}

export function makeCgroups(dirs: string[]): void {
  for (const dir of dirs) {
    mkdirSync(dir, { recursive: true });
    if (isCgroupV2() || !existsSync(join(dir, "cpuset.cpus"))) continue;
    // A new v1 cpuset is empty and takes no process.
    for (const file of ["cpuset.cpus", "cpuset.mems"]) {
      writeFileSync(join(dir, file), readFileSync(join(dirname(dir), file)));
    }
  }
}

function removeTree(dir: string): void {
  if (!existsSync(dir)) return;
  // A frozen process outlives SIGKILL, and runc freezes a container while it updates it.
  if (existsSync(join(dir, "freezer.state"))) writeFileSync(join(dir, "freezer.state"), "THAWED");
  for (const entry of readdirSync(dir, { withFileTypes: true })) {
    if (entry.isDirectory()) removeTree(join(dir, entry.name));
  }
  rmdirSync(dir);
}

export async function removeCgroups(dirs: string[]): Promise<void> {
  const removed = (dir: string): boolean => {
    removeTree(dir);
    return true;
  };
  await Promise.all(dirs.map((dir) => eventually(() => removed(dir), { what: `${dir} to empty` })));
}
