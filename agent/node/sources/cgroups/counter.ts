import { readFileSync } from "node:fs";

const OOM_KILL = /^oom_kill (\d+)$/m;

/** The `oom_kill` line of `/proc/vmstat`, `memory.oom_control` or `memory.events`. */
export function readOomKills(file: string): number | undefined {
  return readNumber(file, OOM_KILL);
}

export function readNumber(file: string, pattern: RegExp = /^(\d+)\s*$/): number | undefined {
  try {
    const digits = pattern.exec(readFileSync(file, "latin1"))?.[1];
    return digits === undefined ? undefined : Number(digits);
  } catch {
    return undefined;
  }
}
