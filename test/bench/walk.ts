// `bun test/bench/walk.ts FOLDER` walks FOLDER as a pod's emptyDirs, and prints how long the event loop had to wait.
import { systemClock } from "../../agent/base/clock.ts";
import { DiskMeter } from "../../agent/node/sources/disk/disk-meter.ts";
import { NodeDisk } from "../../agent/node/sources/disk/node-disk.ts";
import { PodWalker } from "../../agent/node/sources/disk/pod-walker.ts";
import { WalkScheduler } from "../../agent/node/sources/disk/walk-scheduler.ts";
import { memoryMiB } from "./usage.ts";

const [, , folder = "."] = process.argv;
const { promise: walked, resolve: onWalked, reject: onFault } = Promise.withResolvers<void>();
const scheduler = new WalkScheduler(systemClock, new NodeDisk([folder]), onFault);
await scheduler.load();
const meter = new DiskMeter(undefined, undefined);
const walker = new PodWalker({ pod: folder, emptyDirs: folder, logs: undefined }, meter, scheduler.disk);

const pauses: number[] = [];
const [startedAt, cpu, beforeMiB] = [performance.now(), process.cpuUsage(), memoryMiB(process.pid)];
let last = startedAt;
setInterval(() => {
  const now = performance.now();
  pauses.push(now - last);
  last = now;
}, 1);
scheduler.hurry({ meter, walker, hasRun: () => true, hasWritten: () => false, onWalk() {}, onWalked, onFault });
await walked;

const { user, system } = process.cpuUsage(cpu);
pauses.sort((a, b) => a - b);
console.log({
  bytes: meter.bytes,
  seconds: (performance.now() - startedAt) / 1000,
  cpuSeconds: (user + system) / 1e6,
  restSeconds: (walker.restsUntil - systemClock.now()) / 1000,
  medianPauseMs: pauses[pauses.length >> 1],
  longestPauseMs: pauses.at(-1),
  moreMiB: memoryMiB(process.pid, "VmHWM") - beforeMiB,
});
process.exit(0);
