import { WAITS, type Wait } from "../../../../proto/usage.ts";
import { readNumber } from "../cgroups/counter.ts";

/** How long a cgroup has waited since it was made. */
export type Pressure = Partial<Record<Wait, number>>;

const FILES: Record<Wait, string> = {
  cpuWaitSeconds: "cpu.pressure",
  diskWaitSeconds: "io.pressure",
  memoryWaitSeconds: "memory.pressure",
};
/** `some` also counts the time in which a pod's own threads wait for each other. In `full`, none of them runs. */
const FULL = /^full .* total=(\d+)$/m;

/** Returns nothing where the kernel keeps no such figures. Before Linux 5.13 it has none for CPU. */
export function readPressure(path: string): Pressure | undefined {
  const pressure: Pressure = {};
  for (const wait of WAITS) {
    const us = readNumber(`${path}/${FILES[wait]}`, FULL);
    if (us !== undefined) pressure[wait] = us / 1e6;
  }
  return Object.keys(pressure).length > 0 ? pressure : undefined;
}
