import { expect, test } from "bun:test";
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { V2_COUNTERS } from "../../../agent/node/sources/usage/counters.ts";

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
  expect(V2_COUNTERS.all(dir.path)).toMatchObject({ throttledMs, heldBytes: 9, peakChargedBytes: undefined });
});
