import { cpus, totalmem } from "node:os";
import type { Resources } from "../../../../proto/usage.ts";
import type { CounterReader } from "./counters.ts";

const KUBEPODS = /^.*[/-]kubepods(?:\.slice)?(?=\/)/;

let machine: Required<Resources> | undefined;

/** What the node offers to pods. The kubelet writes that to their common cgroup, so it takes no right to read Nodes. */
export function readNodeSize(reader: CounterReader, podFolder: string | undefined): Required<Resources> {
  machine ??= { memoryBytes: totalmem(), cpuCores: cpus().length };
  const folder = KUBEPODS.exec(podFolder ?? "")?.[0];
  return {
    memoryBytes: Math.min(machine.memoryBytes, (folder && reader.limitBytes(folder)) || Infinity),
    cpuCores: Math.min(machine.cpuCores, (folder && reader.requestedCores(folder)) || Infinity),
  };
}
