import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { parseDuration, parseQuantity } from "../../../agent/base/units.ts";
import { containersAround } from "../../../agent/node/sources/cgroups/names.ts";
import { OomLines } from "../../../agent/node/sources/kernel/oom-lines.ts";
import { readConnections, readTraffic } from "../../../agent/node/sources/signs/network.ts";
import { readLockWaits, readProcesses } from "../../../agent/node/sources/signs/processes.ts";
import { readPressure } from "../../../agent/node/sources/usage/pressure.ts";
import { mountedVolumes } from "../../../agent/node/sources/volumes/mounts.ts";
import { assertAmounts, assertPrintable, target } from "./target.ts";
import { mutated } from "./texts.ts";

const UID = "7c9e6679-7425-40de-944b-e07fc1f90ae7";
const CGROUP = `/kubepods/burstable/pod${UID}/${"ab".repeat(32)}`;
const socket = (address: string, state: string) =>
  `  sl  local_address rem_address   st\n   0: ${address}:9C40 ${address}:1538 ${state} 00000000:00000000 00:00000000 00000003  1000        0 4242 1\n`;

const FILES = {
  snmp: ["Tcp: ActiveOpens AttemptFails CurrEstab InSegs RetransSegs\nTcp: 12 1 2 340 0\n"],
  dev: ["Inter-|   Receive\n face |bytes\n  eth0: 1296 16 0 0 0 0 0 0 866 11 0 0 0 0 0 0\n"],
  tcp: ["01", "02", "0A"].map((state) => socket("0403000A", state)),
  tcp6: ["0000000000000000FFFF00000403000A", "B80D0120000000000000000001000000"].map((hex) => socket(hex, "01")),
  locks: ["1: FLOCK  ADVISORY  WRITE 7 08:01:12 0 EOF\n1: -> FLOCK  ADVISORY  WRITE 8 08:01:12 0 EOF\n"],
  "7/task/7/status": ["Name:\tpython3\nState:\tS (sleeping)\nPPid:\t1\nUid:\t0\t0\nvoluntary_ctxt_switches:\t4\n"],
  "cpu.pressure": [
    "some avg10=0.00 avg60=0.00 avg300=0.00 total=9100\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=4200\n",
  ],
};

const KERNEL_LINES = [
  `oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),oom_memcg=${CGROUP},task_memcg=${CGROUP},task=dd,pid=7,uid=0`,
  `Task in ${CGROUP} killed as a result of limit of ${CGROUP}`,
  "Memory cgroup out of memory: Kill process 7 (dd) score 1900 or sacrifice child",
  String.raw`Memory cgroup out of memory: Killed process 7 (d\x1b\xc3\xa9) total-vm:2048kB, anon-rss:1024kB, file-rss:4kB, shmem-rss:0kB`,
];
const MOUNT = `36 35 0:52 / /var/lib/kubelet/pods/${UID}/volumes/kubernetes.io~nfs/data rw - nfs4 a:/b rw\n`;

const dir = mkdtempSync(join(tmpdir(), "stepwarden-fuzz-"));
mkdirSync(join(dir, "7/task/7"), { recursive: true });
process.on("exit", () => rmSync(dir, { recursive: true }));

const files = fc.record(
  Object.fromEntries(Object.entries(FILES).map(([name, samples]) => [name, mutated(samples, 128 * 1024)])),
);

export const NODE_TARGETS = {
  "/proc and pressure files": target(files, (texts) => {
    for (const [name, text] of Object.entries(texts)) writeFileSync(join(dir, name), text);
    assertAmounts([readTraffic(dir)?.bytes, ...Object.values(readPressure(dir) ?? {})]);
    for (const { peer } of readConnections(dir)) assert.match(peer, /^(?:[\d.]{7,15}|\[[\da-f:]+\]):\d{1,5}$/);
    assertPrintable(
      readProcesses(dir, [7]).map(({ name }) => name),
      32,
    );
    readLockWaits(dir);
  }),

  // The kernel cuts a record at 1 KiB.
  "the kernel's log and mounts": target(
    fc.tuple(fc.array(mutated(KERNEL_LINES, 1024)), mutated([MOUNT], 128 * 1024)),
    ([lines, mounts]) => {
      const reader = new OomLines();
      for (const kill of lines.flatMap((line) => reader.read(line) ?? [])) {
        assertPrintable([kill.victim], 64);
        containersAround(kill.cgroup ?? "");
      }
      assertPrintable(mountedVolumes(mounts, UID), 253);
    },
  ),

  "quantities and durations": target(
    mutated(["1.5Gi", "500m", "129e6", " 64 MB ", "1h30m", "0.5 s"], 256 * 1024),
    (text) => assertAmounts([parseQuantity(text), parseDuration(text)]),
  ),
};
