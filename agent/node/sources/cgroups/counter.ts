import { readFileSync } from "node:fs";
import { orUndefined } from "../../../base/errors.ts";

const OOM_KILL = /^oom_kill (\d+)$/m;

/** The `oom_kill` line of `memory.oom_control` or `memory.events`. */
export function readOomKills(file: string): number | undefined {
  return readNumber(file, OOM_KILL);
}

/** By default, the number in a file of one value. `max` is none. */
export function readNumber(file: string, pattern: RegExp = /^(\d+)\s*$/): number | undefined {
  const digits = pattern.exec(readText(file) ?? "")?.[1];
  return Number.isFinite(Number(digits)) ? Number(digits) : undefined;
}

export function readText(file: string): string | undefined {
  return orUndefined(() => readFileSync(file, "latin1"));
}
