import type { ProcessWait } from "../../../../proto/observation.ts";
import type { Connection } from "./network.ts";
import type { Process } from "./processes.ts";

const MOST_NAMED = 3;

/** A process that has been seen at two looks in a row, so that the short-lived ones of a loop are left out. */
export interface LastingProcess extends Process {
  /** One of its threads was in the same uninterruptible wait at both. */
  isStalled: boolean;
  /** It has run within the rule's wait. */
  hasWoken: boolean;
}

export interface WaitEvidence {
  processes: LastingProcess[];
  /** By the PID of each waiter, the PID of the holder. */
  lockWaits: ReadonlyMap<number, number>;
  /** The pod's lasting connections. Without the right to trace, only their user ties them to a process. */
  connections: Connection[];
}

/** A shell or an engine's wrapper only waits for its child. */
export function findLeaves<One extends Process>(processes: One[]): One[] {
  const parents = new Set(processes.map(({ parent }) => parent));
  return processes.filter(({ pid }) => !parents.has(pid));
}

/** What a container's processes wait for, the most certain evidence first. */
export function findWait({ processes, lockWaits, connections }: WaitEvidence): ProcessWait | undefined {
  const wait = (kind: ProcessWait["kind"], some: Process[]): ProcessWait | undefined =>
    some.length > 0 ? { kind, processes: few(some.map(({ name }) => name)) } : undefined;
  const stopped = processes.filter(({ isStopped }) => isStopped);
  const stalled = processes.filter(({ isStalled }) => isStalled);

  const locked = processes.filter(({ pid }) => lockWaits.has(pid));
  const holder = processes.find(({ pid }) => pid === lockWaits.get(locked[0]?.pid ?? 0))?.name;
  const lock = wait("lock", locked);
  const certain = wait("stopped", stopped) ?? wait("disk", stalled) ?? (lock && { ...lock, ...(holder && { holder }) });
  if (certain) return certain;

  const leaves = findLeaves(processes);
  const waiters = leaves.filter(({ name }) => name !== "sleep");
  if (waiters.length === 0) return wait("sleep", leaves);
  const own = connections.filter(({ userId }) => waiters.some((process) => process.userId === userId));
  const unanswered = own.filter(({ isUnanswered }) => isUnanswered);
  const peers = few((unanswered.length > 0 ? unanswered : own).map(({ peer }) => peer));
  const woken = waiters.filter(({ hasWoken }) => hasWoken);
  const connected = wait(unanswered.length > 0 ? "unanswered" : "connection", waiters);
  return connected && peers.length > 0 ? { ...connected, peers } : (wait("polling", woken) ?? wait("blocked", waiters));
}

function few(names: string[]): string[] {
  return [...new Set(names)].sort().slice(0, MOST_NAMED);
}
