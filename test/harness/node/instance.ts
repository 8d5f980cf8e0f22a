import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { eventually } from "../wait.ts";
import { planCgroups, removeCgroups } from "./cgroups.ts";
import { clustersDir } from "./layout.ts";

const keeperScript = join(import.meta.dir, "keeper.ts");
const abandonedAfterMs = 3_600_000;

/** The owner's end of each keeper's input must stay referenced, or the collector would close it. */
const keepers = new Map<string, Bun.Subprocess>();

export function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

export const childOf = (pid: number): number | undefined =>
  Number.parseInt(readOrEmpty(`/proc/${pid}/task/${pid}/children`), 10) || undefined;

export const readCgroups = (dir: string): string[] => readOrEmpty(join(dir, "cgroups")).split("\n").filter(Boolean);

export function joinCgroups(cgroups: string[], command: string[]): string[] {
  const script = 'while [ "$1" != -- ]; do echo 0 >"$1/cgroup.procs"; shift; done; shift; exec "$@"';
  return ["sh", "-ec", script, "join", ...cgroups, "--", ...command];
}

/** Process ids are reused, so the id counts only while that process names this folder. */
export function keeperPid(dir: string): number | undefined {
  const pid = Number(readOrEmpty(join(dir, "keeper.pid")));
  return pid && readOrEmpty(`/proc/${pid}/cmdline`).split("\0").includes(dir) ? pid : undefined;
}

export async function startNode(dir: string, owned: boolean): Promise<void> {
  writeFileSync(join(dir, "cgroups"), planCgroups(basename(dir)).join("\n"));
  const log = openSync(join(dir, "logs/node.log"), "a+");
  const keeper = Bun.spawn([process.execPath, keeperScript, dir, ...(owned ? ["--owned"] : [])], {
    stdio: [owned ? "pipe" : "ignore", log, log],
    detached: true,
  });
  keeper.unref();
  keepers.set(dir, keeper);
  writeFileSync(join(dir, "keeper.pid"), String(keeper.pid));
  try {
    await eventually(() => keeper.exitCode !== null || readOrEmpty(join(dir, "init.pid")), {
      what: "the node's namespaces",
    });
    if (keeper.exitCode !== null) {
      throw new Error(`the node's namespaces could not be set up:\n${readFileSync(`/proc/self/fd/${log}`, "utf8")}`);
    }
  } finally {
    closeSync(log);
  }
}

export async function removeRemains(dir: string): Promise<void> {
  await removeCgroups(readCgroups(dir));
  await rm(dir, { recursive: true, force: true, maxRetries: 5 });
}

export async function stopNode(dir: string): Promise<void> {
  const pid = keeperPid(dir);
  if (pid) {
    process.kill(pid, "SIGTERM");
    await eventually(() => !readOrEmpty(`/proc/${pid}/cmdline`), { what: "the node to stop", timeoutMs: 90_000 });
  }
  keepers.delete(dir);
  await removeRemains(dir);
}

/** A keeper that was itself killed takes its node along, but leaves empty cgroups and a folder. */
export async function sweepAbandoned(): Promise<void> {
  mkdirSync(clustersDir, { recursive: true, mode: 0o700 });
  for (const dir of readdirSync(clustersDir).map((name) => join(clustersDir, name))) {
    const ageMs = Date.now() - (statSync(dir, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());
    const started = existsSync(join(dir, "init.pid")) || ageMs > abandonedAfterMs;
    if (started && !keeperPid(dir)) await removeRemains(dir);
  }
}
