import { expect, test } from "bun:test";
import { mkdirSync, mkdtempDisposableSync, writeFileSync } from "node:fs";
import { cpus, tmpdir, totalmem } from "node:os";
import { v2Counters } from "../../../agent/node/sources/usage/counters.ts";
import { readNodeSize } from "../../../agent/node/sources/usage/node-size.ts";
import { readPageBytes } from "../../../agent/node/sources/usage/page-size.ts";

test.each([
  ["one thread that loses 5 ms of each period", 500_000, 500],
  ["eight threads that each lose 90 ms", 72_000_000, 10_000],
])("100 throttled periods of %s", (_, waitedUs, throttledMs) => {
  using dir = mkdtempDisposableSync(`${tmpdir()}/cgroup-`);
  const files = {
    "cpu.stat": `usage_usec 1000\nnr_throttled 100\nthrottled_usec ${waitedUs}\n`,
    "cpu.max": "95000 100000\n",
    "memory.stat": "anon 7\nshmem 2\n",
    "memory.current": "20\n",
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(`${dir.path}/${name}`, text);
  expect(v2Counters().all(dir.path)).toMatchObject({ throttledMs, heldBytes: 9, peakChargedBytes: undefined });
});

test("a page fault counts for a page of the kernel's own size", () => {
  using dir = mkdtempDisposableSync(`${tmpdir()}/cgroup-`);
  const files = { "cpu.stat": "", "memory.stat": "pgfault 10\nthp_fault_alloc 1\n", "memory.current": "20\n" };
  for (const [name, text] of Object.entries(files)) writeFileSync(`${dir.path}/${name}`, text);
  writeFileSync(`${dir.path}/auxv`, new BigUint64Array([33n, 6n, 6n, 65_536n, 0n, 0n]));
  expect(v2Counters(readPageBytes(`${dir.path}/auxv`)).all(dir.path).faultedBytes).toBe(10 * 2 ** 16 + 2 ** 29);
});

test("a node's size is what the kubelet gives to pods, and without that the machine's", () => {
  using dir = mkdtempDisposableSync(`${tmpdir()}/cgroup-`);
  const pods = `${dir.path}/kubepods.slice`;
  mkdirSync(pods);
  writeFileSync(`${pods}/memory.max`, "1000000\n");
  writeFileSync(`${pods}/cpu.weight`, "37\n");
  const folder = `${pods}/kubepods-burstable.slice/kubepods-burstable-pod1.slice`;
  expect(readNodeSize(v2Counters(), folder)).toEqual({ memoryBytes: 1e6, cpuCores: 0.92 });
  expect(readNodeSize(v2Counters(), undefined)).toEqual({ memoryBytes: totalmem(), cpuCores: cpus().length });
});
