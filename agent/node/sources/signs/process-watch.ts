import type { ProcessWait } from "../../../../proto/observation.ts";
import { MINUTE, SECOND } from "../../../base/clock.ts";
import { findLeaves, findWait, type LastingProcess } from "./find-wait.ts";
import { type Connection, readConnections, readTraffic, type Traffic } from "./network.ts";
import { type Process, readProcesses } from "./processes.ts";

/** As for a disk. This much is work, whichever of the pod's containers does it. */
const WORK_BYTES_PER_SECOND = 8 * 1024;
/** Keepalives, and the pings of an engine's helper, stay below this. */
const EXCHANGE_SEGMENTS_PER_MINUTE = 10;
const LEAST_EXCHANGE_SEGMENTS = 2;

export interface Look {
  now: number;
  /** The rule's wait. */
  waitMs: number;
  /** Those of the pod's quiet containers, by container id. */
  pids: Map<string, number[]>;
  lockWaits: ReadonlyMap<number, number>;
  /** False for a pod on the node's network, whose traffic and connections are everyone's. */
  hasOwnNetwork: boolean;
  isOwnPeer(peer: string): boolean;
}

export interface Sight {
  /** Since the look before. `light` is an exchange of data for which the step's own processes have woken. */
  traffic?: "none" | "light" | "heavy";
  /** By container id. */
  waits: Map<string, ProcessWait | undefined>;
}

type Seen = Process & { wokeAt: number; cameAt: number };

/** Compares a quiet pod's processes and network from one look to the next. */
export class ProcessWatch {
  private at: number | undefined;
  private processes = new Map<number, Seen>();
  private traffic: Traffic | undefined;
  private connections: Connection[] = [];

  constructor(private readonly procDir: string) {}

  /** Returns nothing at the first look. */
  look(look: Look): Sight | undefined {
    const { now, pids, lockWaits } = look;
    const [before, elapsedMs] = [this.processes, now - (this.at ?? now)];
    const see = (process: Process): Seen => {
      const known = before.get(process.pid);
      const hasRun = known && known.switches !== process.switches;
      const cameAt = known?.cameAt ?? (this.at === undefined ? -Infinity : now);
      return { ...process, cameAt, wokeAt: hasRun ? now : (known?.wokeAt ?? -Infinity) };
    };
    const containers = [...pids].map(([id, own]) => [id, readProcesses(this.procDir, own).map(see)] as const);
    const all = containers.flatMap(([, processes]) => processes);
    this.processes = new Map(all.map((process) => [process.pid, process]));
    this.at = now;
    const hasWoken = findLeaves(all).some(({ pid, wokeAt }) => wokeAt === now || !before.has(pid));
    const { traffic, connections } = this.lookAtNetwork(look, elapsedMs, hasWoken);
    if (elapsedMs === 0) return undefined;

    const lasting = ({ wokeAt, cameAt, ...process }: Seen): LastingProcess | [] => {
      const known = before.get(process.pid);
      // A loop's pause can outlast several looks. It is the loop that waits.
      if (!known || (process.name === "sleep" && now - cameAt < look.waitMs)) return [];
      const isStalled = process.stalls.some((stall) => known.stalls.includes(stall));
      return { ...process, isStalled, hasWoken: now - wokeAt < look.waitMs };
    };
    const waits = containers.map(
      ([id, processes]) => [id, findWait({ processes: processes.flatMap(lasting), lockWaits, connections })] as const,
    );
    return { traffic, waits: new Map(waits) };
  }

  private lookAtNetwork(
    { hasOwnNetwork, isOwnPeer }: Look,
    elapsedMs: number,
    hasWoken: boolean,
  ): Pick<Sight, "traffic"> & { connections: Connection[] } {
    // A container's first process lasts as long as it does.
    const pid = this.processes.values().find(({ parent }) => !this.processes.has(parent))?.pid;
    const dir = `${this.procDir}/${pid}/net`;
    const [before, earlier] = [this.traffic, this.connections];
    const now = hasOwnNetwork && pid ? readTraffic(dir) : undefined;
    this.traffic = now;
    const mayDiffer = now?.signature !== before?.signature || earlier.some(({ isUnanswered }) => isUnanswered);
    if (mayDiffer) this.connections = now ? readConnections(dir) : [];
    if (!now || !before) return { connections: [] };

    const isHeavy = now.bytes - before.bytes >= (WORK_BYTES_PER_SECOND * elapsedMs) / SECOND;
    const leastSegments = Math.max(LEAST_EXCHANGE_SEGMENTS, (EXCHANGE_SEGMENTS_PER_MINUTE * elapsedMs) / MINUTE);
    const isLight = hasWoken && now.segments - before.segments >= leastSegments;
    const hasLasted = ({ peer, localPort }: Connection): boolean =>
      earlier.some((other) => other.peer === peer && other.localPort === localPort);
    return {
      traffic: isHeavy ? "heavy" : isLight ? "light" : "none",
      connections: this.connections.filter((each) => hasLasted(each) && isOwnPeer(each.peer)),
    };
  }
}
