import { readdirSync, readFileSync } from "node:fs";
import { orUndefined } from "../../../base/errors.ts";
import { clean } from "../../../base/text.ts";
import { readTable } from "./table.ts";

/** For one container. Beyond these, nothing is said of its processes. */
const MOST_THREADS = 512;

export interface Process {
  pid: number;
  parent: number;
  userId: number;
  /** The kernel's short name for it, which the process can choose. */
  name: string;
  isStopped: boolean;
  /** How often its threads have left a CPU, which stands still while none of them runs. */
  switches: number;
  /** Each thread that is in an uninterruptible wait, with its count of switches. */
  stalls: string[];
}

/** Reads `status` alone, which needs no right to trace and holds no argument or variable. Zombies are left out. */
export function readProcesses(procDir: string, pids: number[]): Process[] {
  let threadsLeft = MOST_THREADS;
  const processes: Process[] = [];
  for (const pid of pids) {
    const ids = orUndefined(() => readdirSync(`${procDir}/${pid}/task`)) ?? [];
    threadsLeft -= ids.length;
    if (threadsLeft < 0) return [];
    const threads = ids.flatMap((id) => readThread(`${procDir}/${pid}/task/${id}/status`, Number(id)) ?? []);
    const main = threads.find(({ id }) => id === pid);
    if (!main || threads.every(({ state }) => state === "Z")) continue;
    processes.push({
      ...{ pid, parent: main.parent, userId: main.userId, name: main.name, isStopped: main.state === "T" },
      switches: threads.reduce((sum, { switches }) => sum + switches, 0),
      stalls: threads.flatMap(({ id, state, switches }) => (state === "D" ? `${id}/${switches}` : [])),
    });
  }
  return processes;
}

type Thread = Pick<Process, "parent" | "userId" | "name" | "switches"> & { id: number; state: string };

function readThread(file: string, id: number): Thread | undefined {
  const status = orUndefined(() => readFileSync(file, "utf8"));
  if (!status) return undefined;
  // The kernel escapes a newline in the name, and no other character.
  const field = (name: string): string => new RegExp(`(?:^|\n)${name}:\t([^\n]*)`).exec(status)?.[1] ?? "";
  const number = (name: string): number => Number.parseInt(field(name), 10) || 0;
  return {
    ...{ id, parent: number("PPid"), userId: number("Uid"), state: field("State").charAt(0) },
    name: clean(field("Name"), 32).replaceAll('"', "'"),
    switches: number("voluntary_ctxt_switches") + number("nonvoluntary_ctxt_switches"),
  };
}

/** By the PID of each process that waits for a file lock, the PID of the holder. The kernel lists waiters below their lock. */
export function readLockWaits(procDir: string): Map<number, number> {
  const waits = new Map<number, number>();
  let holder = 0;
  for (const row of readTable(`${procDir}/locks`)) {
    const [, arrow, pid] = /^\d+: +(-> +)?\w+ +\S+ +\w+ +(-?\d+) /.exec(row) ?? [];
    if (arrow) waits.set(Number(pid), holder);
    else holder = Number(pid);
  }
  return waits;
}
