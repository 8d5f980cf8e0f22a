import { expect, test } from "bun:test";
import { join } from "node:path";
import { fillJournal, WORKLOADS } from "../../bench/fill-journal.ts";
import { commandPeakMiB } from "../../bench/usage.ts";
import { cli, MAIN } from "./cli.ts";
import { scratchFolders } from "./recorder.ts";

const dir = scratchFolders()();

/** The benchmark has the close figures, for the compiled program. */
test("a full journal's bundle is replayed within the chart's memory limit", async () => {
  const bundle = join(dir, "bundle.tar.gz");
  fillJournal(dir, WORKLOADS["many pods"]);
  await cli(["bundle", "--state-dir", dir, "--kubelet-dir", dir, "--cgroup-dir", dir, "-o", bundle]);
  expect(await commandPeakMiB([process.execPath, MAIN, "replay", bundle, "--json"], dir)).toBeLessThan(256);
}, 300_000);
