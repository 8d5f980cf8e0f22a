import type { Cancel } from "../../../base/clock.ts";
import type { Cgroups } from "../cgroups/cgroups.ts";
import { readNumber, readText } from "../cgroups/counter.ts";
import { PolledCounter } from "../cgroups/polled-counter.ts";
import { addTraffic } from "./disk-traffic.ts";
import { readPageBytes } from "./page-size.ts";
import { type Pressure, readPressure } from "./pressure.ts";

const DEFAULT_PERIOD_US = 100_000;

/** One cgroup's counters, which include those of the cgroups that were once inside it. */
export interface Counters {
  cpuMs: number;
  /** How long its CPU limit stopped it. The kernel adds up each CPU's wait, so the throttled periods' length caps that. */
  throttledMs: number;
  /** The whole length of the periods in which it used up its CPU limit. It is read only where there is pressure to correct. */
  cappedMs?: number;
  /** Memory that cannot be reclaimed: that of processes, and `sharedBytes`. */
  heldBytes: number;
  /** Files on tmpfs, and shared memory. */
  sharedBytes: number;
  /** Page cache, without `sharedBytes`. */
  cacheBytes: number;
  /** All its memory, page cache included. */
  chargedBytes: number;
  /** At least as much as its processes have ever allocated. */
  faultedBytes: number;
  /** Pages that were evicted and had to be read again. */
  rereadBytes: number;
  readBytes: number;
  /** It includes what is still waiting in the page cache. */
  writtenBytes: number;
  /** The kernel's peak of `chargedBytes`. cgroup v2 has it from Linux 5.19. */
  peakChargedBytes?: number;
  limitBytes?: number;
  /** The I/O controller is not enabled for it. */
  lacksIo?: boolean;
}

/** Each reads one file of a cgroup, given its path in the memory hierarchy, and returns nothing once it is gone. */
export type MemoryReader = Record<
  "cpuMs" | "chargedBytes" | "heldBytes" | "limitBytes",
  (path: string) => number | undefined
>;

export interface CounterReader extends MemoryReader {
  all(path: string): Counters | undefined;
  /** Makes `cpuMs` cheap for this cgroup, at the cost of a descriptor. */
  keepOpen?(path: string): Cancel;
  pressure?(path: string): Pressure | undefined;
  /** The CPU request that the kubelet has turned into the cgroup's weight. */
  requestedCores(path: string): number | undefined;
  /** cgroup v1 charges buffered writes to no one, and forgets a removed cgroup's I/O. */
  hasExactIo: boolean;
  /** The huge pages that the whole node has allocated, where `faultedBytes` cannot count a cgroup's own. */
  nodeHugeBytes(): number;
}

/** The value on a `name value` line. */
function field(text: string | undefined, name: string): number {
  if (text === undefined) return 0;
  const at = text.startsWith(`${name} `) ? 0 : text.indexOf(`\n${name} `);
  const from = text.indexOf(" ", at) + 1;
  return at < 0 ? 0 : Number.parseInt(text.slice(from, from + 21), 10);
}

function heldIn(stat: string | undefined, anonymous: string, shared: string): number | undefined {
  return stat === undefined ? undefined : field(stat, anonymous) + field(stat, shared);
}

function readCpuTimes(
  open: (path: string) => PolledCounter,
  unitsPerMs: number,
): Pick<CounterReader, "cpuMs" | "keepOpen"> {
  const kept = new Map<string, PolledCounter>();
  return {
    cpuMs(path) {
      const counter = kept.get(path) ?? open(path);
      const units = counter.read();
      if (!kept.has(path)) counter.close();
      return units === undefined ? undefined : units / unitsPerMs;
    },
    keepOpen(path) {
      if (!kept.has(path)) kept.set(path, open(path));
      return () => {
        kept.get(path)?.close();
        kept.delete(path);
      };
    },
  };
}

export function countersOf({ layout, dir }: Cgroups): CounterReader {
  return layout === "v2" ? v2Counters() : v1Counters(dir);
}

/** A huge page is what one page of 8-byte entries maps. */
function hugePageBytes(pageBytes: number): number {
  return pageBytes ** 2 / 8;
}

/** The kubelet gives 1,024 shares for each core, and on cgroup v2 scales those to a weight. */
function sharesToCores(shares: number | undefined): number | undefined {
  return shares && Math.round((shares * 100) / 1024) / 100;
}

export function v2Counters(pageBytes: number = readPageBytes()): CounterReader {
  return {
    requestedCores(path) {
      const weight = readNumber(`${path}/cpu.weight`);
      return sharesToCores(weight && 2 + ((weight - 1) * 262_142) / 9999);
    },
    hasExactIo: true,
    pressure: readPressure,
    nodeHugeBytes: () => 0,
    chargedBytes: (path) => readNumber(`${path}/memory.current`),
    heldBytes: (path) => heldIn(readText(`${path}/memory.stat`), "anon", "shmem"),
    limitBytes: (path) => readNumber(`${path}/memory.max`),
    ...readCpuTimes((path) => new PolledCounter(`${path}/cpu.stat`, "usage_usec "), 1000),
    all(path) {
      const [cpu, stat, io] = [
        readText(`${path}/cpu.stat`),
        readText(`${path}/memory.stat`),
        readText(`${path}/io.stat`),
      ];
      const [peakChargedBytes, limitBytes] = [readNumber(`${path}/memory.peak`), readNumber(`${path}/memory.max`)];
      // It is read last, so that a cgroup that is removed meanwhile gives nothing, and not a part.
      const chargedBytes = readNumber(`${path}/memory.current`);
      if (cpu === undefined || stat === undefined || chargedBytes === undefined) return undefined;
      const periods = field(cpu, "nr_throttled");
      const periodUs = periods > 0 ? Number(readText(`${path}/cpu.max`)?.split(" ")[1] ?? DEFAULT_PERIOD_US) : 0;
      const rereads = ["workingset_refault", "workingset_refault_file", "workingset_refault_anon"];
      return {
        ...{ chargedBytes, peakChargedBytes, limitBytes, lacksIo: io === undefined },
        cpuMs: field(cpu, "usage_usec") / 1000,
        throttledMs: Math.min(periods * periodUs, field(cpu, "throttled_usec")) / 1000,
        cappedMs: (periods * periodUs) / 1000,
        heldBytes: field(stat, "anon") + field(stat, "shmem"),
        sharedBytes: field(stat, "shmem"),
        cacheBytes: field(stat, "file") - field(stat, "shmem"),
        faultedBytes: field(stat, "pgfault") * pageBytes + field(stat, "thp_fault_alloc") * hugePageBytes(pageBytes),
        rereadBytes: rereads.reduce((sum, name) => sum + field(stat, name), 0) * pageBytes,
        readBytes: addTraffic(io, /(\d+:\d+) rbytes=(\d+)/g),
        writtenBytes: addTraffic(io, /(\d+:\d+) rbytes=\d+ wbytes=(\d+)/g) + field(stat, "file_dirty"),
      };
    },
  };
}

/** A cgroup has the same path in each controller's hierarchy. */
export function v1Counters(cgroupDir: string, pageBytes: number = readPageBytes()): CounterReader {
  const under = (controller: string, path: string): string =>
    `${cgroupDir}/${controller}${path.slice(`${cgroupDir}/memory`.length)}`;
  const times = readCpuTimes((path) => new PolledCounter(`${under("cpuacct", path)}/cpuacct.usage`), 1e6);
  return {
    hasExactIo: false,
    requestedCores: (path) => sharesToCores(readNumber(`${under("cpu", path)}/cpu.shares`)),
    nodeHugeBytes: () => field(readText("/proc/vmstat"), "thp_fault_alloc") * hugePageBytes(pageBytes),
    ...times,
    chargedBytes: (path) => readNumber(`${path}/memory.usage_in_bytes`),
    heldBytes: (path) => heldIn(readText(`${path}/memory.stat`), "total_rss", "total_shmem"),
    limitBytes: (path) => readNumber(`${path}/memory.limit_in_bytes`),
    all(path) {
      const cpu = under("cpu", path);
      const [throttling, io] = [
        readText(`${cpu}/cpu.stat`),
        readText(`${under("blkio", path)}/blkio.throttle.io_service_bytes_recursive`),
      ];
      const [usedMs, stat] = [times.cpuMs(path), readText(`${path}/memory.stat`)];
      const [peakChargedBytes, limit] = [
        readNumber(`${path}/memory.max_usage_in_bytes`),
        readNumber(`${path}/memory.limit_in_bytes`),
      ];
      const chargedBytes = readNumber(`${path}/memory.usage_in_bytes`);
      if (usedMs === undefined || stat === undefined || chargedBytes === undefined) return undefined;
      const periods = field(throttling, "nr_throttled");
      const periodUs = periods > 0 ? (readNumber(`${cpu}/cpu.cfs_period_us`) ?? DEFAULT_PERIOD_US) : 0;
      const rereads = field(stat, "total_workingset_refault_file") + field(stat, "total_workingset_refault_anon");
      return {
        ...{ chargedBytes, peakChargedBytes, limitBytes: limit, lacksIo: io === undefined },
        cpuMs: usedMs,
        throttledMs: Math.min(periods * periodUs, field(throttling, "throttled_time") / 1000) / 1000,
        heldBytes: field(stat, "total_rss") + field(stat, "total_shmem"),
        sharedBytes: field(stat, "total_shmem"),
        cacheBytes: field(stat, "total_cache") - field(stat, "total_shmem"),
        faultedBytes: field(stat, "total_pgfault") * pageBytes,
        rereadBytes: (rereads || field(stat, "total_pgmajfault")) * pageBytes,
        readBytes: addTraffic(io, /(\d+:\d+) Read (\d+)/g),
        writtenBytes: addTraffic(io, /(\d+:\d+) Write (\d+)/g) + field(stat, "total_dirty"),
      };
    },
  };
}
