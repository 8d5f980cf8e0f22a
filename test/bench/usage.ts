import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { IMAGE_ENV } from "../../scripts/image.ts";

/** What a process costs, as the kernel counts it. */

const TICKS_PER_SECOND = 100;

export const uptimeMs = () => Number.parseFloat(readFileSync("/proc/uptime", "utf8")) * 1000;

function statField(pid: number | string, field: number): number {
  const stat = readFileSync(typeof pid === "string" ? `${pid}/stat` : `/proc/${pid}/stat`, "utf8");
  return Number(stat.slice(stat.lastIndexOf(")") + 2).split(" ")[field - 3]);
}

/** `pid` may be the process's folder in another `/proc`. */
export const cpuMs = (pid: number | string) => ((statField(pid, 14) + statField(pid, 15)) * 1000) / TICKS_PER_SECOND;

export const ageMs = (pid: number) => uptimeMs() - (statField(pid, 22) * 1000) / TICKS_PER_SECOND;

export function memoryMiB(pid: number, field: "VmRSS" | "VmHWM" | "RssAnon" = "VmRSS"): number {
  return Number(readFileSync(`/proc/${pid}/status`, "utf8").match(`${field}:\\s+(\\d+)`)?.[1]) / 1024;
}

/** What each is, such as `socket` or `inotify`. */
export function descriptors(pid: number): string[] {
  const kindOf = (target: string) =>
    target.startsWith("/") ? "file" : target.replace(/anon_inode:|:\[\d+]|[[\]]/g, "");
  return readdirSync(`/proc/${pid}/fd`).map((fd) => kindOf(readlinkSync(`/proc/${pid}/fd/${fd}`)));
}

export function inotifyWatches(pid: number): number {
  const read = (fd: string) => {
    try {
      return readFileSync(`/proc/${pid}/fdinfo/${fd}`, "utf8");
    } catch {
      return "";
    }
  };
  return readdirSync(`/proc/${pid}/fdinfo`).flatMap((fd) => read(fd).match(/^inotify /gm) ?? []).length;
}

/** Starts counting, and gives the mean since then. */
export function millicores(...pids: (number | string)[]): () => number {
  const total = () => pids.reduce<number>((sum, pid) => sum + cpuMs(pid), 0);
  const [startedAt, before] = [performance.now(), total()];
  return () => ((total() - before) / (performance.now() - startedAt)) * 1000;
}

/**
 * Runs a command as in the agent's pod, with a reader that is slow to begin, and gives its peak memory. That is polled,
 * since `getrusage` would count the parent's peak too.
 */
export async function commandPeakMiB(command: string[], home: string): Promise<number> {
  const child = Bun.spawn(command, { env: { HOME: home, ...IMAGE_ENV } });
  let peak = Number.NaN;
  const timer = setInterval(() => {
    if (existsSync(`/proc/${child.pid}`)) peak = memoryMiB(child.pid, "VmHWM") || peak;
  }, 10);
  await Bun.sleep(2000);
  await child.stdout.pipeTo(new WritableStream());
  const code = await child.exited;
  clearInterval(timer);
  if (code !== 0) throw new Error(`${command.join(" ")} exited with ${code}`);
  return peak;
}
